"""`basecaller` with barcodes, a reference and modified bases, on simulated signal."""

import gzip
import re
from dataclasses import replace

import numpy as np
import pysam
import pytest

from edged.analysis.kits import find_kit, reverse_complement
from edged.cli.main import app
from edged.core.errors import UsageError
from edged.networks.catalogue import DEMO_MODEL
from edged.simulate import signal
from edged.simulate.pod5_writer import write_pod5
from tests.devices import with_gpus
from tests.support import edged, need, simulated

KIT = find_kit("SQK-NBD114-24")
ALIASES = {"barcode01": "goat", "barcode02": "sheep", "barcode03": "unclassified"}
INSERT_BASES = 400


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """Twelve reads of a kit that the run names. The goat's CGs are methylated."""
    folder, random = tmp_path_factory.mktemp("farm"), np.random.default_rng(3)
    genome, reads, truth = signal.spell(signal.random_bases(3000, random)), [], {}
    for number, read in enumerate(simulated(12, sequencing_kit=KIT.name)):
        barcode, start, is_reverse = f"barcode0{number % 3 + 1}", 200 * number, number % 2 == 1
        insert = genome[start : start + INSERT_BASES]
        strand = (reverse_complement(insert) if is_reverse else insert).join(KIT.ends(barcode))
        codes = np.array(["ACGT".index(base) for base in f"ACGTTGCATG{strand}ACGTT"], np.uint8)
        methylated = (codes == 1) & (np.roll(codes, -1) == 2) & (barcode == "barcode01")
        picoamps = signal.squiggle(codes, random, methylated).picoamps
        raw = np.rint(picoamps / read.calibration_scale - read.calibration_offset)
        reads.append(replace(read, signal=raw.astype(np.int16)))
        truth[read.read_id] = ALIASES[barcode], start, is_reverse
    write_pod5(folder / "reads.pod5", reads)
    (folder / "genome.fa.gz").write_bytes(gzip.compress(f">genome\n{genome}\n".encode()))
    (folder / "a.bed").write_text("genome\t0\t3000\n")
    (folder / "sheet.csv").write_text("barcode,alias\nbarcode01,goat\nbarcode02,sheep\n")
    (folder / "other.csv").write_text("flow_cell_id,barcode,alias\nFAX1,barcode01,goat\n")
    return folder, truth


def here(*arguments):
    app(["basecaller", *map(str, arguments)], standalone_mode=False)


def by_folder(output):
    found = {}
    for path in sorted(output.glob("*/*")):
        with pysam.AlignmentFile(path) as file:
            found[path.parent.name] = list(file)
    assert sorted(path.name for path in output.iterdir()) == list(found)
    return found


def test_everything_at_once_is_the_same_on_one_device_and_on_two(
    farm, tmp_path, monkeypatch, caplog
):
    need("mappy")
    caplog.set_level("INFO", "edged")
    monkeypatch.chdir(farm[0])
    truth, outputs = farm[1], (tmp_path / "one", tmp_path / "two")
    flags = "--sample-sheet sheet.csv --reference genome.fa.gz --bed-file a.bed --precision float32"
    command = (f"{DEMO_MODEL},5mCG", "reads.pod5", *flags.split())
    here(*command, "-x", "cpu:1", "-o", outputs[0])
    found = by_folder(outputs[0])
    assert {
        record.query_name: (alias, round(record.reference_start, -2), record.is_reverse)
        for alias, records in found.items()
        for record in records
    } == truth
    for alias, is_methylated in (("goat", True), ("sheep", False)):
        assert all(abs(record.query_length - INSERT_BASES) < 25 for record in found[alias])
        assert {(r.get_tag("BC"), r.get_tag("bh")) for r in found[alias]} == {(alias, 1)}
        sites = [
            site for r in found[alias] for sites in r.modified_bases.values() for site in sites
        ]
        assert np.mean([(likelihood > 127) == is_methylated for _, likelihood in sites]) > 0.85
    table = re.findall(r"(?:goat|sheep) +4 reads.*100% mapped.*depth 0\.5.*", caplog.text)
    assert len(table) == 2

    environment = with_gpus(tmp_path, "sound", "sound")
    flags = ("-x", "cuda:all", "-b", 4, "--chunksize", 2000, "-o", outputs[1])
    result = edged("basecaller", *command, *flags, env=environment)
    assert {
        record.query_name: (alias, round(record.reference_start, -2), record.is_reverse)
        for alias, records in by_folder(outputs[1]).items()
        for record in records
        if record.has_tag("MM")
    } == truth
    assert len(re.findall(r"(?:goat|sheep) +4 reads.*100% mapped", result.stderr)) == 2


def test_standard_output_is_one_stream_and_trimming_and_the_kit_can_be_refused(
    farm, tmp_path, capfd
):
    command = (DEMO_MODEL, farm[0] / "reads.pod5", "--emit-fastq", "-x", "cpu:1")
    here(*command, "--no-trim", "--modified-bases", "5mCG", "5mcg")
    lines = capfd.readouterr().out.splitlines()
    assert [re.search(r"SM:Z:(\w+).*MM:Z:C\+m", line)[1] for line in lines[::4]] == [*ALIASES] * 4
    assert min(map(len, lines[1::4])) > INSERT_BASES + 100
    here(*command, "--kit-name", "none", "-o", tmp_path)
    (calls,) = tmp_path.iterdir()
    assert calls.read_text().count("\n") == 4 * 12
    assert "SM:Z" not in calls.read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--reference sheet.csv", "sheet.csv, line 1: FASTA begins"),
        ("--reference absent.fa", "absent.fa cannot be read"),
        ("--reference genome.fa.gz --bed-file other.csv", "other.csv, line 1: 'barcode' is not"),
        ("--reference genome.fa.gz --emit-fastq", "FASTQ cannot hold alignments"),
        ("--bed-file a.bed", "Give the reference too"),
        ("--barcode-sequences a.bed", "Give a barcode arrangement too"),
        ("--kit-name SQK-NBD114-25", "Did you mean SQK-NBD114-24"),
        ("--sample-sheet other.csv", "the sheet is for flow cell 'FAX1'"),
        ("more.pod5", "one argument too many"),
    ],
)
def test_bad_usage_is_refused_before_any_output(farm, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(farm[0])
    with pytest.raises(UsageError, match=message):
        here(DEMO_MODEL, "reads.pod5", *flags.split(), "-o", tmp_path / "output")
    assert not (tmp_path / "output").exists()
