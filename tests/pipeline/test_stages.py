"""The stages' order and bookkeeping, and the files that a job resumes."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.options import EngineOptions
from edged.core.types import Skip
from edged.pipeline.journal import Journal
from edged.pipeline.ordered import in_order
from edged.pipeline.pieces import Outcome
from edged.pipeline.stages import call_reads
from tests.support import simulated


def test_each_read_gives_one_item_however_it_is_split(store, demo_folder):
    engine = open_engine(store.add(demo_folder), store, EngineOptions("cpu:1"))
    engine.model = replace(engine.model, config=replace(engine.model.config, sample_type="rna004"))
    first, second, flat, whole = simulated(4, bases=600)
    empty_pore = np.full(300, 1800, np.int16)
    joined = replace(first, signal=np.concatenate([first.signal, empty_pore, second.signal]))
    reads, heard = [joined, replace(flat, signal=np.full(900, 400, np.int16)), whole], []
    with closing(Basecaller(engine)) as basecaller:
        parts, skip, (single,) = call_reads(basecaller, reads, None, heard.append)
    assert [(call.parent_id, call.parent_offset_samples) for call in parts] == [
        (first.read_id, 0),
        (first.read_id, len(first.signal) + 300),
    ]
    assert isinstance(skip, Skip)
    assert (skip.read, skip.reason, single.read, single.parent_id) == (reads[1], "flat", whole, "")
    assert sum(heard) == sum(len(read.signal) for read in reads)


def test_threads_keep_the_order_read_little_ahead_and_pass_failures_on():
    items = iter(range(100))
    results = in_order(lambda number: 12 // (4 - number), items, threads=2)
    assert [next(results) for _ in range(4)] == [3, 4, 6, 12]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert next(items) < 10


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_barcodes_files_resume_after_a_torn_piece_and_between_renames(tmp_path, monkeypatch):
    with closing(Journal(tmp_path, "job", b"[")) as journal:
        journal.append(Outcome(records_by_alias={"a": b"1", "b": b"2"}))
    for alias in "acd":
        with (tmp_path / f".calls.job.{alias}.part").open("ab") as file:
            file.write(b"torn")

    def failing(path, target, rename=Path.rename):
        if target.parent.name == "b":
            raise OSError
        rename(path, target)

    with closing(Journal(tmp_path, "job", b"[")) as journal, monkeypatch.context() as patch:
        journal.append(Outcome(records_by_alias={"b": b"3", "c": b"4"}))
        journal.finish(b"]")
        patch.setattr(Path, "rename", failing)
        with pytest.raises(OSError):  # noqa: PT011
            journal.publish("first", "x")
    with closing(Journal(tmp_path, "job", b"[")) as journal:
        assert journal.pieces == 2
        journal.finish(b"]")
        journal.publish("second", "x")
    assert contents(tmp_path) == {"a/first.x": b"[1]", "b/first.x": b"[23]", "c/first.x": b"[4]"}


def test_a_job_starts_anew_if_a_barcodes_file_is_lost(tmp_path, caplog):
    with closing(Journal(tmp_path, "job", b"[")) as journal:
        journal.append(Outcome(records_by_alias={"a": b"1", "b": b"2"}))
    (tmp_path / ".calls.job.b.part").unlink()
    with closing(Journal(tmp_path, "job", b"[")) as journal:
        assert journal.pieces == 0
        journal.finish(b"]")
        journal.publish("calls", "x")
    assert "starts anew" in caplog.text
    assert contents(tmp_path) == {"calls.x": b"[]"}
