import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pysam
import pytest

from edged.basecall.providers import find_gpus
from edged.networks.catalogue import DEMO_MODEL
from edged.simulate.pod5_writer import write_pod5
from tests.board.trees import make_board
from tests.support import corrupt_signal, edged, need, simulated
from tools.rig import EDGED


def fastq_ids(result):
    return [line[1:].split()[0] for line in result.stdout.decode().splitlines()[::4]]


def alignments(path):
    with pysam.AlignmentFile(path, check_sq=False) as file:
        return file.header.to_dict(), list(file)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return write_pod5(tmp_path_factory.mktemp("small") / "small.pod5", simulated(5))


@pytest.mark.parametrize(
    ("name", "reference", "least"),
    [
        ("r9-sarscov2", "reference.fasta", {"mean_identity": 0.895, "mapped": 98}),
        ("r9-na12878", "guppy_sup_calls.fasta", {"mean_identity": 0.888, "matched_bases": 400_000}),
    ],
)
def test_identity_and_qualities_on_real_reads(data, real_model, tmp_path, name, reference, least):
    need("mappy")
    from tools.accuracy import quality_table

    flags = ("--emit-fastq", "--chunksize", 6000, "--overlap", 600, "-x", "cpu", "-o", tmp_path)
    edged("basecaller", real_model, data / name / "reads.pod5", *flags)
    (calls,) = tmp_path.iterdir()
    command = [
        sys.executable,
        data.parent / "tools" / "identity.py",
        calls,
        data / name / reference,
    ]
    measured = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert all(measured[key] >= value for key, value in least.items()), measured
    if name == "r9-na12878":  # aligning its long reads once more would double the time
        return
    *rows, overall = quality_table(calls, data / name / reference)
    assert abs(overall.predicted - overall.observed) < 2
    observed = [row.observed for row in rows if row.bases > 2000]
    assert len(observed) >= 3
    assert observed == sorted(observed)


def test_bam_has_dorados_tags_and_consistent_moves(data, real_model, tmp_path):
    reads = data / "r10" / "NBD114_96_duplexReads.pod5"
    result = edged("basecaller", real_model, reads, "--emit-moves")
    assert "is for R9.4.1 DNA" in result.stderr
    (tmp_path / "calls.bam").write_bytes(result.stdout)
    header, records = alignments(tmp_path / "calls.bam")
    their_header, theirs = alignments(data / "dorado-output" / "Kit14_hac.out.bam")
    assert header["RG"][0].keys() == their_header["RG"][0].keys()
    assert len(records) == 4
    for record in records:
        tags = dict(record.tags)
        stride, *moves = tags.pop("mv")
        assert [(key, type(v)) for key, v in tags.items()] == [
            (k, type(v)) for k, v in theirs[0].tags
        ]
        assert (record.flag, tags["RG"]) == (4, header["RG"][0]["ID"])
        assert sum(moves) == len(record.query_sequence) == len(record.query_qualities)
        assert len(moves) == (tags["ns"] - tags["ts"]) // stride
    # Guppy's call of this read says ch=2 start_time=2024-03-05T18:10:16Z, from a whole second.
    known = dict(next(r for r in records if r.query_name.startswith("2f5c2fc1")).tags)
    assert (known["ch"], known["rn"], known["st"]) == (2, 5141, "2024-03-05T18:10:17.003000+00:00")


def test_the_formats_hold_the_same_calls(small, tmp_path):
    for flags in ((), ("--emit-sam",), ("--emit-fastq",)):
        edged("basecaller", "auto", small, "-o", tmp_path, *flags)
    _, bam = alignments(next(tmp_path.glob("*.bam")))
    sam = [line for line in next(tmp_path.glob("*.sam")).read_text().splitlines() if line[0] != "@"]
    assert [record.to_string() for record in bam] == sam
    with pysam.FastxFile(next(tmp_path.glob("*.fastq"))) as fastq:
        assert [(r.name, r.sequence) for r in fastq] == [
            (r.query_name, r.query_sequence) for r in bam
        ]

    least = sorted(record.get_tag("qs") for record in bam)[2] + 0.001
    result = edged("basecaller", "auto", small, "--emit-fastq", "--min-qscore", least)
    assert fastq_ids(result) == [r.query_name for r in bam if r.get_tag("qs") > least]
    assert "Dropped 3 reads" in result.stderr
    assert "100%" in result.stderr
    assert not set(result.stderr) & set("\r\x1b")  # it reads well in a log


def test_reads_with_nothing_to_call_are_counted_skips(tmp_path):
    good, *others = simulated(6)
    signals = [np.arange(0), np.arange(1), np.arange(11), np.full(9000, 500), np.zeros(50)]
    odd = [replace(r, signal=s.astype(np.int16)) for r, s in zip(others, signals, strict=True)]
    result = edged(
        "basecaller", DEMO_MODEL, write_pod5(tmp_path / "a.pod5", [*odd, good]), "--emit-fastq"
    )
    assert fastq_ids(result) == [good.read_id]
    assert "Skipped 3 reads: too short" in result.stderr
    assert "Skipped 2 reads: flat" in result.stderr


def test_damage_is_reported_once_and_the_rest_is_called(tmp_path):
    reads = simulated(3)
    (tmp_path / "sub").mkdir()
    corrupt_signal(write_pod5(tmp_path / "sub" / "A.POD5", reads), reads[1])
    (tmp_path / "notes.pod5").write_text("not signal")
    write_pod5(tmp_path / "empty.pod5", [])
    result = edged("basecaller", DEMO_MODEL, tmp_path, "-r", "--emit-fastq", expect=1)
    assert fastq_ids(result) == [reads[0].read_id, reads[2].read_id]
    first, second = (line for line in result.stderr.splitlines() if line.startswith("error"))
    assert "notes.pod5 is not a POD5" in first
    assert f"A.POD5: read {reads[1].read_id} is corrupt" in second


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((DEMO_MODEL, "absent.pod5"), "absent.pod5 cannot be listed: No such file"),
        ((DEMO_MODEL, "."), "Add --recursive"),
        (("absent/model", "SMALL"), "neither a path that exists nor an installed name"),
        ((DEMO_MODEL, "SMALL", "-x", "gpu"), "Unknown device"),
        ((DEMO_MODEL, "SMALL", "--chunksize", 100), "must exceed the overlap"),
        ((DEMO_MODEL, "SMALL", "--emit-sam", "--emit-fastq"), "exclude each other"),
    ],
)
def test_bad_usage(small, tmp_path, arguments, message):
    arguments = [small if argument == "SMALL" else argument for argument in arguments]
    result = edged("basecaller", *arguments, cwd=tmp_path, expect=2)
    assert message in result.stderr
    assert result.stdout == b""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.toml", None),
        ("config.toml", b"[oops"),
        ("9.linear.weight.tensor", None),
        ("0.conv.bias.tensor", b"PK"),
    ],
)
def test_a_broken_model_is_named(demo_folder, small, tmp_path, name, content):
    model = shutil.copytree(demo_folder, tmp_path / "model")
    (model / name).unlink()
    if content:
        (model / name).write_bytes(content)
    (message,) = edged("basecaller", model, small, expect=1).stderr.splitlines()
    assert name in message


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_an_absent_device_is_an_error(small, device):
    result = edged("basecaller", DEMO_MODEL, small, "-x", f"{device}:{len(find_gpus())}", expect=1)
    assert f"device {device}:" in result.stderr
    assert result.stdout == b""


@pytest.mark.parametrize("flags", [(), ("--emit-fastq",)])
def test_a_full_output_gets_a_message(small, flags):
    descriptor = os.open("/dev/full", os.O_WRONLY)
    command = [*EDGED, "basecaller", DEMO_MODEL, small, *flags]
    result = subprocess.run(command, stdout=descriptor, stderr=subprocess.PIPE, text=True)
    os.close(descriptor)
    assert result.returncode == 1
    assert "Standard output cannot be written" in result.stderr
    assert "Traceback" not in result.stderr


def test_bench_reports_speed_shares_energy_and_cost(tmp_path):
    flags = ("--seconds", 0.5, "--warm-up", 0.2, "--price", 2, "--price-per-kwh", 100, "--json")
    printed = edged("bench", "--board-root", make_board(tmp_path), *flags).stdout.decode()
    result = json.loads(printed)
    assert result["simulated"]
    assert result["minions"] == pytest.approx(result["samples_per_second"] / 2_560_000, abs=0.001)
    assert sum(result["stage_shares"].values()) == pytest.approx(1, abs=0.01)
    assert min(result["stage_shares"].values()) > 0
    assert (result["board"], result["power_mode"]) == ("NVIDIA Jetson Orin Nano", "25W")
    assert result["warm_up_seconds"] >= 0.2
    rate = result["samples"] / result["seconds"]
    assert result["samples_per_second"] == pytest.approx(rate, rel=0.01)
    assert result["joules_per_gigabase"] == pytest.approx(12 * 12.5e9 / rate, rel=0.01)
    assert result["hours_per_genome"] == pytest.approx(93e9 * 12.5 / rate / 3600, rel=0.01)
    assert result["cost_per_genome"] == pytest.approx(3.2 * result["hours_per_genome"], rel=0.01)
    assert ".pod5" not in printed
