import dataclasses
import shutil
import time
from unittest.mock import Mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.analysis.plan import Plan
from edged.core.types import Modifications
from edged.live import analyst, stored_calls
from edged.live.messages import Reanalyse
from edged.live.run_analysis import RunAnalysis
from edged.live.run_files import stored_calls_path
from edged.live.tracked import packing_for
from edged.output.sam import sam_record
from edged.simulate.amplicons import AmpliconLibrary
from tests.live.desk import Desk, calls
from tests.support import alerts, arrive, edged
from tools.rig import audit, published_ids, summary_rows

CALLS = calls(12)


def test_a_stored_call_comes_back_whole():
    sites = np.array([n for n, base in enumerate(CALLS[0].sequence) if base == "C"], np.int32)
    likelihoods = np.arange(2 * len(sites), dtype=np.uint8).reshape(-1, 2)
    modifications = (Modifications("model", "C", ("h", "m"), True, sites, likelihoods),)
    call = dataclasses.replace(
        CALLS[0], modifications=modifications, parent_id="p", parent_offset_samples=7
    )
    (again,) = stored_calls.decode(stored_calls.encode([call]))
    assert sam_record(again, emit_moves=True) == sam_record(call, emit_moves=True)
    assert (again.read.run, len(again.read.signal)) == (call.read.run, len(call.read.signal))


def redo_a_piece(desk):
    if (run := desk.part.run).record.is_redoing:
        path, record = stored_calls_path(desk.settings.output, run.record), run.record
        packing = packing_for(run, desk.settings.publishing)
        request = Reanalyse(path, record.redone_bytes, record.redone_bytes + 1, packing)
        desk.inventory.book.commit_redone(run, analyst.reanalyse(request, Mock()), time.monotonic())
    return run.record.is_redoing


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["call", "publish", "change", "redo", "restart", "lose"]), max_size=14)
)
def test_whatever_happens_the_latest_analysis_holds_each_read_once(tmp_path_factory, actions):
    desk = Desk(root := tmp_path_factory.mktemp("redo"), CALLS)
    for action in ("call", *actions):
        run = desk.part.run
        if action == "call":
            desk.call(3)
        elif action == "publish":
            desk.publish()
        elif action == "change":
            run.analysis = run.analysis or RunAnalysis()
            plan = Plan(kit="none", trim=not run.analysis.plan.trim)
            desk.session.reanalyse(run, RunAnalysis(plan=plan), time.monotonic())
        elif action == "redo":
            redo_a_piece(desk)
        else:
            desk.storage.close()
            if action == "lose":
                shutil.rmtree(root / "state")
            desk = Desk(root, CALLS)
    while redo_a_piece(desk):
        pass
    totals = desk.finish()
    audit(
        root / "output" / totals["runs"][0]["folder"], {call.read.read_id for call in CALLS}, totals
    )


def test_a_split_read_keeps_all_its_parts_when_the_ledger_is_lost(rig):
    library, open_pore = AmpliconLibrary(0), np.full(40, 1100, np.int16)
    first, second = library.reads(2)
    fused = dataclasses.replace(first, signal=np.hstack([first.signal, open_pore, second.signal]))
    arrive(rig.watch / "a.pod5", [fused])
    inputs = library.write_inputs(rig.watch)
    inputs["sample_sheet"].write_text(
        inputs["sample_sheet"].read_text().replace("SIMULATED", "FAX1")
    )
    flags = ("--kit-name", "SQK-NBD114-24", "--sample-sheet", inputs["sample_sheet"])
    status = rig.start(*flags).wait(lambda status: status["published_reads"] == 2)
    assert "sample sheet is not used" in alerts(status)
    assert "FAX1" in alerts(status)
    rig.stop()
    rows = summary_rows(rig.output)
    assert [row["parent_read_id"] for row in rows] == [fused.read_id] * 2

    # As if the second part had still been staged.
    summary = next(rig.output.glob("sequencing_summary*"))
    summary.write_text("".join(summary.read_text().splitlines(keepends=True)[:2]))
    next(rig.output.rglob(rows[1]["filename_fastq"])).unlink()
    shutil.rmtree(rig.state)
    assert rig.run_until_idle() == 0
    assert sorted(published_ids(rig.output)) == sorted(row["read_id"] for row in rows)
    assert summary_rows(rig.output)[1]["alias"] == rows[1]["alias"]


def test_a_malformed_file_is_refused_at_the_start_with_its_line(rig):
    (bed := rig.watch / "a.bed").write_text("a\t0\t2\na\tx\t3\n")
    (reference := rig.watch / "a.fa").write_text(">a\nACGT\n")
    rig.config.write_text('[analysis]\nbed_file = "watch/a.bed"')
    folders = ("--watch", rig.watch, "--output", rig.output, "--state", rig.state)
    refusal = edged("run", *folders, "--config", rig.config, "--reference", reference, expect=2)
    assert f"{bed}, line 2" in refusal.stderr
