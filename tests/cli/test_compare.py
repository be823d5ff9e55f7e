import gzip
import json
import random

import numpy as np
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.analysis.call_files import read_records
from edged.analysis.comparison import child_id, compare_calls
from edged.analysis.pairwise import pair_bases
from edged.cli.compare import compare
from edged.core.errors import UsageError
from tests.support import arrive, edged, need, read_all


def bases(count, seed=0):
    return "".join(random.Random(seed).choices("ACGT", k=count))


def fastq(path, *records):
    path.write_text("".join(f"@{name}\n{text}\n+\n{'5' * len(text)}\n" for name, text in records))
    return path


@pytest.fixture(scope="module")
def methylated(data):
    return data / "dorado-output" / "HAC_5mCG_5hmCG.out.bam"


@given(st.integers(0, 3000), st.floats(0, 0.15), st.integers(0, 99))
def test_the_alignment_is_valid_and_close_to_the_best(length, error_rate, seed):
    chance, ends = random.Random(seed), bases(40, -1 - seed)
    first = bases(length, seed + 1000)
    spoilt = (
        chance.choice(["", "A", "C" + b]) if chance.random() < error_rate else b for b in first
    )
    first, second = (ends[:20] + text + ends[20:] for text in (first, "".join(spoilt)))
    pairing = pair_bases(first, second)
    assert [first[i] for i in pairing.first] == [second[j] for j in pairing.second]
    assert min(np.diff(pairing.first).min(), np.diff(pairing.second).min()) > 0
    best = need("edlib").align(first, second)["editDistance"]
    assert best <= pairing.columns - len(pairing.first) + pairing.unshared <= 1.05 * best + 2


def test_trimming_repeats_and_unrelated_calls():
    read = bases(300_000)
    trimmed = pair_bases(read[70:], read[:-30])
    assert (len(trimmed.first), trimmed.columns, trimmed.unshared) == (299_900, 299_900, 100)
    assert len(pair_bases("ACG" * 2000, "ACG" * 2000).first) == 6000
    unrelated = pair_bases(bases(3000, 1), bases(3000, 2))
    assert len(unrelated.first) < 0.6 * unrelated.columns
    assert pair_bases("", "ACGT").columns == 4


def test_modifications_are_read_as_pysam_reads_them(methylated):
    sites = 0
    with pysam.AlignmentFile(methylated, check_sq=False) as file:
        for read, record in zip(file, read_records(methylated), strict=True):
            for (base, _, code), expected in (read.modified_bases or {}).items():
                found = record.modifications()[f"{base}+{code}"]
                places = np.flatnonzero(~np.isnan(found))
                assert [(place, int(found[place] * 256)) for place in places] == expected
                sites += len(expected)
    assert sites > 100


def test_dorados_bam_equals_its_sam_on_the_other_strand(methylated, tmp_path):
    lines = ["@HD\tVN:1.6"]
    with pysam.AlignmentFile(methylated, check_sq=False) as file:
        for name, _, *fields in (read.to_string().split("\t") for read in file):
            fields[7:9] = fields[7].translate(str.maketrans("ACGT", "TGCA"))[::-1], fields[8][::-1]
            lines += ["\t".join([name, "16", *fields]), f"{name}\t2048" + "\t*" * 9]
    (tmp_path / "calls.sam").write_text("\n".join(lines))
    result = compare_calls(tmp_path, methylated, 1000)
    assert result["edged"] == result["dorado"]
    assert (result["edged"]["calls"], result["identity"]["overall"]) == (324, 1)
    assert result["reads"]["compared"] < 324  # some were split
    assert result["modified_bases"]["C+m"]["mean_difference"] == 0
    assert result["barcodes"] is None


def test_the_ids_of_parts_are_dorados(methylated):
    parts = [record for record in read_records(methylated) if "pi" in record.tags]
    assert len(parts) == 6
    assert all(part.read_id in [child_id(part.parent_id, n) for n in range(4)] for part in parts)


def test_known_differences_are_counted(tmp_path, capsys):
    one, two, three = "CGCC" + bases(96, 1), bases(400, 2), bases(100, 3)
    changed = one[:50] + "AC"[one[50] == "A"] + one[51:]
    ours = fastq(
        tmp_path / "ours.fastq",
        ("a barcode=barcode01\tMM:Z:C+m?,0,0;\tML:B:C,255,255", one),
        ("b barcode=barcode02", two),
        ("c1 parent_read_id=c barcode=unclassified", three[:50]),
        ("c2 parent_read_id=c barcode=barcode03", three[50:]),
        ("only-ours", one),
    )
    theirs = fastq(
        tmp_path / "theirs.fastq",
        ("a\tBC:Z:SQK-NBD114-24_barcode01\tMM:Z:C+m.,0;\tML:B:C,255", changed),
        (f"{child_id('b', 0)}\tSM:Z:barcode02", two[:190]),
        (f"{child_id('b', 1)}\tSM:Z:barcode07", two[200:]),
        ("c", three),
        ("duplex\tdx:i:1", one),
        *((f"only-theirs-{index}", one) for index in range(2)),
    )
    result = compare_calls(ours, theirs, 10)
    reads = {"only_edged": 1, "only_dorado": 2, "compared": 3, "split_differently": 2}
    assert result["reads"] == reads
    assert result["identity"]["overall"] == 589 / 590
    assert result["identity"]["lowest"] == [{"read_id": "a", "identity": 0.99}]
    barcodes = {"same": 2, "different": 1, "only_edged": 1, "only_dorado": 0, "neither": 1}
    assert result["barcodes"] == barcodes
    assert result["modified_bases"]["C+m"] == pytest.approx(
        {"sites": 2, "same_verdict": 0.5, "mean_difference": 0.5}
        | {"modified_edged": 1, "modified_dorado": 0.5},
        abs=0.002,
    )
    assert compare_calls(ours, theirs, 1)["reads"] == reads | {
        "compared": 1,
        "split_differently": 0,
    }
    compare(theirs, ours)
    table = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"Identity between the calls 99.83%", "with the same verdict 50.00%"} < set(table)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    clean, saved = fastq(tmp_path / "clean.fq", ("a", "ACGT"), ("b", "TT")), tmp_path / "saved"
    text = clean.read_text().replace("ACGT", "acgu").replace("@", "\n@").replace("\n", "\r\n")
    saved.write_bytes(gzip.compress(text.encode(encoding)))
    assert [r[:4] for r in read_records(saved)] == [r[:4] for r in read_records(clean)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no calls"),
        (b"@a\nACGT\n+\n5555\n@b\nACGT\n+\n55", "line 5: no whole FASTQ record"),
        (b"\x8bPOD\r\n\x1a\n", "line 1: .* add --model"),
        (gzip.compress(b"BAM\1 and no more", mtime=0), "is damaged"),
        (b"@z\nACGT\n+\n5555\n", "has none of the 1 reads"),
        (b"@a\tMM:Z:C+m?,5;\tML:B:C,9\nACGT\n+\n5555\n", "tags of a do not fit"),
    ],
)
def test_bad_input_is_named(tmp_path, content, message):
    (tmp_path / "theirs").write_bytes(content)
    ours = fastq(tmp_path / "ours", ("a\tMM:Z:C+m?;", "ACGT"))
    with pytest.raises(UsageError, match=f"theirs.*{message}"):
        compare(tmp_path / "theirs", ours)


def test_one_command_from_real_signal_to_another_callers_reads(data, real_model, tmp_path):
    folder = data / "r9-sarscov2"
    arrive(tmp_path / "some.pod5", read_all(folder / "reads.pod5")[:20])
    paths = folder / "slorado_calls.fastq", tmp_path
    command = "compare", *paths, "--model", real_model, "--json", "--", "-x", "cpu:1", "--no-trim"
    result = json.loads(edged(*command).stdout)
    assert (result["reads"]["compared"], result["reads"]["only_dorado"]) == (20, 80)
    assert 0.94 < result["identity"]["median"] < 1
