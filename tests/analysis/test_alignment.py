"""Alignment and the records that come of it, read back through pysam."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pysam
import pytest

from edged.analysis.alignment import Aligner, shared_aligner
from edged.analysis.analyser import Analyser
from edged.analysis.header import ReadGroup, sam_header, with_barcodes
from edged.analysis.kits import find_kit, reverse_complement
from edged.analysis.plan import Plan
from edged.core.errors import UsageError
from edged.core.types import Call, Modifications
from edged.output.bam import write_bam
from edged.output.fastq import fastq_with_keys, fastq_with_tags
from edged.output.sam import sam_record
from tests.support import need, simulated

GENOME = "".join(random.Random(1).choices("ACGT", k=9000))
CONTIGS = {"one": GENOME[:6000], "two": GENOME[6000:]}
KIT = find_kit("SQK-NBD114-24")
(READ,) = simulated(1)


@pytest.fixture
def reference(tmp_path):
    need("mappy")
    path = tmp_path / "reference.fa"
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in CONTIGS.items()))
    return path


def call_of(sequence, **changes):
    qualities = "".join(chr(45 + index % 23) for index in range(len(sequence)))
    moves = np.tile(np.array([1, 0], np.uint8), len(sequence))
    call = Call(
        READ, "model", sequence, qualities, moves, 5, 20, 10, 10 + 5 * len(moves), "pa", 0, 1
    )
    return replace(call, **changes)


def methylated(call):
    """The likelihood at each CG is told by the two bases after it."""
    sites = [index for index in range(len(call.sequence) - 3) if call.sequence[index:][:2] == "CG"]
    likelihoods = np.array([[likelihood(call.sequence[at + 2 : at + 4])] for at in sites], np.uint8)
    found = Modifications("model_5mCG", "C", ("m",), True, np.array(sites, np.int32), likelihoods)
    return replace(call, modifications=(found,))


def likelihood(bases):
    return 60 * "ACGT".index(bases[0]) + 10 * "ACGT".index(bases[1])


def through_bam(folder, plan, *calls):
    analyser = Analyser(plan, READ.run)
    groups = with_barcodes(
        ReadGroup(READ.run, "model", 5, ("model_5mCG",)), analyser.kit, analyser.samples
    )
    header = sam_header(groups, "edged", analyser.contigs)
    with (folder / "calls.bam").open("wb") as file:
        write_bam(file, header, [sam_record(analyser.analyse(call), True) for call in calls])
    with pysam.AlignmentFile(folder / "calls.bam", check_sq=False) as bam:
        return bam.header.to_dict(), list(bam)


def differences(record):
    bases, pairs = CONTIGS[record.reference_name], record.get_aligned_pairs(matches_only=True)
    return sum(record.query_sequence[query] != bases[target] for query, target in pairs)


def test_minimap2_sees_what_was_checked(reference):
    expected = Aligner(reference).align(GENOME[6100:7000])
    assert [(each.contig, each.start, each.end) for each in expected] == [("two", 100, 1000)]
    lines = (
        f"> {name} é\r" + "".join(f"{bases[at : at + 50].lower()} \r" for at in range(0, 6000, 50))
        for name, bases in CONTIGS.items()
    )
    reference.write_bytes("".join(lines).encode("utf-16"))
    assert Aligner(reference).align(GENOME[6100:7000]) == expected


def test_one_index_serves_every_thread_until_the_file_changes(reference):
    aligner, starts = shared_aligner(reference, False), range(0, 5000, 100)
    assert shared_aligner(reference, False) is aligner
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(aligner.align, (GENOME[start : start + 600] for start in starts))
        assert [alignments[0].start for alignments in found] == list(starts)
    reference.write_text(f">other\n{GENOME}\n")
    assert list(shared_aligner(reference, False).contigs) == ["other"]


def test_rna_is_aligned_across_introns(reference):
    start, end = GENOME.index("GT", 1500), GENOME.index("AG", 3000) + 2
    call = call_of(GENOME[1000:start] + GENOME[end:3600], is_rna=True)
    run = replace(READ.run, sequencing_kit="sqk-rna004")
    (alignment,) = Analyser(Plan(reference=reference), run).analyse(call).alignments
    assert f"M{end - start}N" in alignment.cigar
    assert alignment.matches == alignment.columns == len(call.sequence)


def test_a_chimeric_read_has_a_record_for_each_part(reference, tmp_path):
    (tmp_path / "a.bed").write_text(
        "one\t0\t1000\none\t1500\t1600\tx\t0\t+\none\t1500\t1600\ty\t0\t-"
    )
    changed = GENOME[1000:1400] + reverse_complement(GENOME[1400]) + GENOME[1401:2000]
    call = call_of(changed + "A" * 20 + reverse_complement(GENOME[7000:7600]))
    plan = Plan(reference=reference, regions=tmp_path / "a.bed")
    header, (first, second, lost) = through_bam(tmp_path, plan, call, call_of("ACGGT" * 99))
    assert header["SQ"] == [{"SN": "one", "LN": 6000}, {"SN": "two", "LN": 3000}]
    assert (first.flag, second.flag, lost.flag) == (0, 2064, 4)
    assert (first.reference_start, second.reference_start) == (1000, 1000)
    assert [(differences(r), r.get_tag("NM"), r.get_tag("bh")) for r in (first, second)] == [
        (1, 1, 1),
        (0, 0, 0),
    ]
    assert first.get_tag("SA").startswith("two,1001,-,")
    assert second.get_tag("SA") == f"one,1001,+,{first.cigarstring},60,1;"
    assert second.infer_read_length() == len(call.sequence) > second.query_length
    assert second.qual == call.qualities[::-1][: second.query_length]


def test_modified_bases_stay_right_after_trimming_and_on_every_alignment(reference, tmp_path):
    before, after = KIT.ends("barcode07")
    insert = reverse_complement(GENOME[1000:2000]) + GENOME[7000:7600]
    calls = [methylated(call_of(before + s + after)) for s in (insert, reverse_complement(insert))]
    _, records = through_bam(tmp_path, Plan(kit=KIT.name, reference=reference), *calls)
    assert [record.flag for record in records] == [16, 2048, 0, 2064]
    for record in records:
        assert record.get_tag("MN") == record.query_length == len(insert)
        (listed,) = record.modified_bases.values()
        listed, bases = dict(listed), CONTIGS[record.reference_name]
        found, expected = {}, {}
        for query, at in record.get_aligned_pairs(matches_only=True)[20:-20]:
            strand = reverse_complement(bases[at - 3 : at + 1]) if record.is_reverse else bases[at:]
            found[at] = listed.get(query)
            expected[at] = likelihood(strand[2:4]) if strand[:2] == "CG" else None
        assert found == expected
        assert len(set(found.values())) > 10


def test_barcodes_and_parents_have_dorados_tags(tmp_path):
    (tmp_path / "sheet.csv").write_text(f"kit,barcode,alias\n{KIT.name},barcode07,goat\n")
    named, plain = (call_of(GENOME[:500].join(KIT.ends(f"barcode0{n}"))) for n in (7, 8))
    named = replace(named, parent_id="parent", parent_offset_samples=123, primer_strand="-")
    header, (first, second) = through_bam(tmp_path, Plan(kit=KIT.name), named, plain)
    groups = {group["ID"]: group for group in header["RG"]}
    assert len(groups) == 25
    assert second.get_tag("BC") == "SQK-NBD114-24_barcode08"
    group = groups[second.get_tag("RG")]
    assert (group["SM"], group["al"], group["bk"]) == ("barcode08", "barcode08", KIT.name)
    assert group["BC"] in plain.sequence
    assert "modbase_models=model_5mCG " in group["DS"]
    assert (first.get_tag("pi"), first.get_tag("sp"), len(first.get_tag("bi"))) == (
        "parent",
        123,
        7,
    )

    plan = Plan(sample_sheet=tmp_path / "sheet.csv")
    header, (first, second) = through_bam(tmp_path, plan, named, plain)
    assert [group["ID"] for group in header["RG"]] == [second.get_tag("RG"), first.get_tag("RG")]
    assert (first.get_tag("BC"), second.has_tag("BC")) == ("goat", False)
    call = Analyser(plan, READ.run).analyse(named)
    keys = set(fastq_with_keys(call).split())
    assert {"barcode=barcode07", "barcode_alias=goat", "parent_read_id=parent"} <= keys
    assert {"SM:Z:barcode07", "al:Z:goat"} <= set(fastq_with_tags(call).split())
    assert "\tTS:A:-" in sam_record(named)


def test_a_missing_mappy_gets_the_remedy(reference, monkeypatch):
    monkeypatch.setitem(sys.modules, "mappy", None)
    with pytest.raises(UsageError, match=r"pip install 'edged\[align\]'"):
        Plan(reference=reference).check()
