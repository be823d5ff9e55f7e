import gzip
import random
import re
from types import SimpleNamespace

import psutil
import pytest

from edged.analysis.reference import read_contigs
from edged.analysis.regions import Region, read_regions
from edged.core.errors import UsageError

FASTA = ">one the first\nACGTACGT\nacgun\n>two|2\nGGCC\n"
CONTIGS = {"one": 1000, "two": 500}
BED = "one\t10\t200\tgene, first\t0\t-\ntwo\t0\t500\n"
REGIONS = [Region("one", 10, 200, "gene, first", "-"), Region("two", 0, 500, "two:1-500")]
SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "loose": lambda text: ("\n# made by hand\n" + text.replace("\n", " \n\n").strip()).encode(),
}


def saved(folder, content):
    path = folder / f"file{len(list(folder.iterdir()))}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("how", SAVED)
def test_files_read_the_same_however_they_were_saved(tmp_path, how):
    assert read_contigs(saved(tmp_path, SAVED[how](FASTA))) == {"one": 13, "two|2": 4}
    assert read_regions(saved(tmp_path, SAVED[how](BED)), CONTIGS) == REGIONS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: the file has no sequence"),
        ("\n@read\nACGT\n+\n!!!!\n", "line 2: FASTA begins"),
        (">a\nACGT\nAC-T\n", "line 3: '-' is not a base"),
        (">a\nACGT>b\nACGT\n", "line 2: '>' is not a base"),
        (">a\n>b\nACGT\n", "line 1: a has no sequence"),
        (">a\nACGT\n>b\n", "line 3: b has no sequence"),
        (">a 1\nACGT\n>a 2\nACGT\n", "line 3: a is there twice"),
        (">\nACGT\n", "line 1: the sequence has no name"),
        (">*\nACGT\n", "line 1: BAM cannot hold"),
        (">a\n" + "A" * 1_500_000 + "\nMEF\n", "line 3: 'E' is not a base"),
        (gzip.compress(FASTA.encode())[:-9], "cannot be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_reference_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        read_contigs(saved(tmp_path, content))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_reference_too_large_for_the_memory_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2_000_000))
    assert read_contigs(saved(tmp_path, pack(b">a\n" + b"ACGT\n" * 10_000))) == {"a": 40_000}
    with pytest.raises(UsageError, match="too large for this machine's memory"):
        read_contigs(saved(tmp_path, pack(b">a\n" + b"ACGT\n" * 50_000 + b"never read")))


@pytest.mark.parametrize(
    "content",
    [
        'chrom,start,end,name\none,10,200,"gene, first",0,-\n,,,\ntwo,0,500,,,\n',
        "track name=x\none;10;200;gene, first;0;-\ntwo 0  500\n",
    ],
)
def test_regions_from_a_spreadsheet(tmp_path, content):
    assert read_regions(saved(tmp_path, content), CONTIGS) == REGIONS


def test_a_primer_scheme_becomes_its_amplicons(tmp_path):
    scheme = (
        "one\t0\t20\tv_1_LEFT\t1\t+\none\t5\t28\tv_1_LEFT_alt1\t1\t+\none\t400\t420\tv_1_RIGHT\t1\t-\n"
        "two\t430\t450\tv_2_LEFT_1\t2\t+\ntwo\t100\t120\tv_2_RIGHT_1\t2\t-\n"
    )
    assert read_regions(saved(tmp_path, scheme), CONTIGS) == [
        Region("one", 28, 400, "v_1"),
        Region("two", 450, 500, "v_2_a"),
        Region("two", 0, 100, "v_2_b"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "line 1: the file has no region"),
        ("one\t1\t5\none\t7\n", "line 2: a region needs"),
        ("one\tx\ty\none\t1\t5\n", "line 1: 'x' is not a position"),
        ("\none\t-1\t5\n", "line 2: '-1' is not a position"),
        ("one\t9\t9\n", "line 1: the start, 9, is not before"),
        ("two\t9\t501\n", "line 1: the end, 501, is beyond"),
        ("One\t1\t5\n", "line 1: the reference has no sequence 'One'. Use its names, such as one"),
        ("one\t\t5\t9\n", "line 1: '' is not a position"),
        ("one 1 5 a_LEFT\none 8 9 a_RIGHT\none 9 12 b_LFT", "line 3: this is a primer scheme"),
        ("one\t1\t5\ta_LEFT\n", "line 1: a has no RIGHT primer"),
        ("one\t1\t5\ta_LEFT\none\t3\t9\ta_RIGHT\n", "line 1: the primers of a overlap"),
    ],
)
def test_a_malformed_bed_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        read_regions(saved(tmp_path, content), CONTIGS)


def test_damage_is_refused_or_gives_something_sound(tmp_path):
    chance, accepted = random.Random(1), 0

    def damaged(text):
        content = bytearray(text.encode())
        for _ in range(chance.randint(1, 3)):
            content[chance.randrange(len(content))] = chance.choice(b'\0\t\n\r ">,;-19A\xff')
        return saved(tmp_path, bytes(content))

    for trial in range(200):
        try:
            if trial % 2:
                assert min(read_contigs(damaged(FASTA)).values()) > 0
            else:
                regions = read_regions(damaged(BED), CONTIGS)
                assert all(0 <= each.start < each.end <= CONTIGS[each.contig] for each in regions)
            accepted += 1
        except UsageError as error:
            assert ", line " in str(error)  # noqa: PT017
    assert 0 < accepted < 200
