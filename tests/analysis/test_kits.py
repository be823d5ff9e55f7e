import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.analysis.kits import find_kit, kit_of, load_custom_kit
from edged.core.errors import UsageError
from edged.core.types import RunInfo

ARRANGEMENT = """[arrangement]
name = "own"
kit = "BC"
mask1_front = "CCGTGAC"
mask1_rear = "cgtttttcgtgcgccgcttc"
barcode1_pattern = "OWN%02i"
first_index = 1
last_index = 2

[scoring]
max_barcode_penalty = 4
"""
FASTA = ">OWN01 the first\nACGTACGT\nAAAA\n\n>own02\nttttgggg cccc\n"


def load(folder, arrangement=ARRANGEMENT, fasta=FASTA, encoding="utf-8"):
    (folder / "kit.toml").write_bytes(arrangement.encode(encoding))
    (folder / "kit.fasta").write_bytes(fasta.encode(encoding))
    return load_custom_kit(folder / "kit.toml", folder / "kit.fasta")


@pytest.mark.parametrize(
    ("text", "name", "first", "last"),
    [
        ("sqk-nbd114-96-260", "SQK-NBD114-96", 1, 96),
        (" SQK_RBK114_24", "SQK-RBK114-24", 1, 24),
        ("SQK-LSK109 EXP-NBD114", "EXP-NBD114", 13, 24),
        ("SQK-LSK109 EXP-NBD104 EXP-NBD114", "EXP-NBD104-NBD114", 1, 24),
    ],
)
def test_a_kit_is_found_however_it_is_written(text, name, first, last):
    kit = find_kit(text)
    assert kit == kit_of(RunInfo(5000, sequencing_kit=text)) == find_kit(name)
    assert kit.barcode_names == tuple(f"barcode{n:02}" for n in range(first, last + 1))


def test_an_unknown_kit_gets_suggestions():
    assert kit_of(RunInfo(5000, sequencing_kit="sqk-lsk114")) is None
    with pytest.raises(UsageError, match="Did you mean SQK-NBD114-24"):
        find_kit("NBD114.24")


def test_the_kit_14_barcodes_are_the_published_ones(data):
    table = (data.parent / "reference" / "barcodes.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in table if line.startswith("barcode\t")]
    assert len(rows) >= 192
    for _, kits, name, _, bases in rows:
        for kit in map(find_kit, kits.split(",")):
            assert kit.masks[0].barcodes[kit.barcode_names.index(name)] == bases


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_custom_kit_is_read_however_it_was_saved(tmp_path, encoding):
    kit = load(tmp_path, ARRANGEMENT.replace("\n", "\r\n"), FASTA.replace("\n", "\r"), encoding)
    assert (kit.name, kit.scoring.max_barcode_penalty) == ("own", 4)
    assert kit.ends("barcode01") == ("CCGTGACACGTACGTAAAACGTTTTTCGTGCGCCGCTTC", "")
    assert kit.masks[0].barcodes[1] == "TTTTGGGGCCCC"


def test_an_arrangement_may_use_built_in_barcodes_at_both_ends(tmp_path):
    mask = 'mask{0}_front = "GGTGCTG"\nmask{0}_rear = "TTAACC{1}"\nbarcode{0}_pattern = "BC%02i"\n'
    (tmp_path / "kit.toml").write_text(
        '[arrangement]\nname = "own"\nfirst_index = 1\nlast_index = 12\n'
        + mask.format(1, "TTTCTGTTGGTGCTGATATTGC")
        + mask.format(2, "TACTTGCCTGTCGCTCTATCTTC")
    )
    assert load_custom_kit(tmp_path / "kit.toml", None) == replace(
        find_kit("EXP-PBC001"), name="own"
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"own"', '"../own"', "toml, line 2: 'name' must"),
        ('"own"', "own", "not valid TOML.*line 2"),
        ("[arrangement]", "[other]", r"needs an \[arrangement\]"),
        ("CCGTGAC", "CCGXGAC", "line 4: 'mask1_front' must"),
        ("%02i", "%s", "line 6: 'barcode1_pattern' must"),
        ("last_index = 2", "last_index = 3", "line 6: .* names OWN03"),
        ("last_index = 2", "last_index = 99999", "line 8: .* from 1 to 2000"),
        ('kit = "BC"', 'mask2_front = "AC"', "'mask2_rear' must be given"),
        ('kit = "BC"', "rna_barcodes = true", "line 3: .* not supported"),
        ("penalty = 4", "penalty = 0.5", "line 11: .* whole number"),
        ("penalty = 4", "cost = 4", "line 11: .* not a key"),
        ("AAAA", "AANA", "fasta, line 3: expected only A, C, G and T"),
        ("AAAA", "AAA", "equally long"),
        ("AAAA", "A" * 60, "fasta, line 1: .* 68 bases"),
        ("own02", "own01", "fasta, line 5: .* name of its own"),
        (">OWN01 the first\n", "", "fasta, line 1: expected a name"),
        ("ttttgggg cccc", "ACGTACGTAAAA", "1 and 2 the same bases"),
    ],
)
def test_a_faulty_custom_kit_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, ARRANGEMENT.replace(old, new), FASTA.replace(old, new))


@given(st.integers(0, len(ARRANGEMENT)), st.text('[]=."%\n>0-1aT', max_size=4), st.booleans())
def test_no_slip_of_the_hand_crashes_the_reader(tmp_path_factory, place, typed, in_fasta):
    texts = [ARRANGEMENT, FASTA]
    place %= len(texts[in_fasta])
    texts[in_fasta] = texts[in_fasta][:place] + typed + texts[in_fasta][place + 1 :]
    with suppress(UsageError):
        kit = load(tmp_path_factory.getbasetemp(), *texts)
        assert not "".join(kit.ends(kit.barcode_names[0])).strip("ACGT")


def test_kits_and_sheets_need_no_compiler():
    code = "import sys, edged.analysis.sample_sheet; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
