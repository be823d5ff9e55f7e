"""A barcoded run that starts with the wrong kit and no sheet, put right from the touchscreen."""

import json
import signal
from collections import Counter

import pysam

from edged.simulate.amplicons import KIT, SAMPLES, AmpliconLibrary
from tests.server.screen import SIZES, audit, tap
from tests.support import arrive, need
from tools.rig import audit as audit_output
from tools.rig import published_ids, summary_rows, wait_for


def test_a_late_sheet_and_reference_are_applied_without_basecalling_again(field, open_page, expect):
    need("mappy")
    library = AmpliconLibrary(0)
    reads, run_folder = list(library.reads(130)), field.watch / "run"
    early = arrive(run_folder / "pod5/a.pod5", reads[:110])
    inputs = library.write_inputs(field.drive)
    inputs["sample_sheet"].rename(run_folder / "sheet.csv")
    (field.drive / "broken.fa").write_text(">a\nACGT\n>a\nACGT\n")
    flags = ("--kit-name", "SQK-RBK114-24", "--modified-bases", "5mCG")
    page = open_page(f"{(url := field.start(*flags).url)}/#/samples")
    called = field.wait(lambda status: status["published_reads"] == 110)["devices"][0]["samples"]
    assert {path.name for path in (field.output / "run/fastq_pass").iterdir()} == {"unclassified"}

    tap(page, "Set up", "Barcoding kit", KIT, "Sample sheet", "The run's folder", "sheet.csv")
    tap(page, "Reference", "USB drive", "broken.fa", "Apply", "Analyse again")
    expect(page.locator("dialog .toasts")).to_contain_text("broken.fa, line 3")
    page.locator("dialog .toasts button").tap()
    tap(page, "Reference", "USB drive", "simulated.fasta", "Regions", "USB drive", "simulated_amp")
    tap(page, "Goal: depth", "9", "0", "0", "0", "0", "Save")
    audit(page, SIZES)
    tap(page, "Apply", "Analyse again")
    status = field.wait(lambda s: s["runs"][0]["generation"] == 2 and s["published_reads"] == 110)
    assert status["devices"][0]["samples"] == called
    tap(page, "Home")
    expect(page.locator("#goal")).to_contain_text("Will not get there")
    audit(page, SIZES)

    # The run keeps its own analysis, though its files are unplugged and the flags have changed.
    for path in field.drive.glob("simulated*"):
        path.unlink()
    field.stop(signal.SIGKILL)
    everything = early | arrive(run_folder / "pod5/b.pod5", reads[110:])
    field.start("--port", url.rpartition(":")[2], "--kit-name", "none")
    status = field.wait(
        lambda status: status["published_reads"] == 130 and status["state"] == "idle"
    )
    audit_output(second := field.output / "run/analysis_2", everything, status)
    assert set(published_ids(field.output / "run/fastq_pass")) == early

    tap(page, "Samples", "Set up", "Goal: depth", "0", "Save", "Goal: bases", ".", "0", "0", "5")
    tap(page, "Save", "Apply")
    expect(page.locator("#goal")).to_contain_text("You can stop now4 of 4 samples at 5 kb")
    audit(page, SIZES)
    tap(page, "river-2")
    expect(page.locator(".parts li", has_text="amplicon_8")).to_contain_text("amplicon_80.0")
    audit(page, SIZES)

    found = {sample["name"]: sample for sample in field.get("runs/1/samples")["samples"]}
    assert Counter(row["alias"] for row in summary_rows(second)) == +Counter(
        {name: sample["reads"] for name, sample in found.items()}
    )
    for invented in SAMPLES[:4]:
        sample, records = found[invented.alias], []
        for path in second.glob(f"bam_pass/{invented.alias}/*.bam"):
            with pysam.AlignmentFile(str(path)) as bam:
                records += [record for record in bam if record.is_mapped]
        assert sample["identity"] > 0.95
        assert abs(sample["modified_shares"]["C"] - invented.methylated_share) < 0.1
        assert sample["mean_depth"] == round(
            sum(each.reference_length for each in records) / 6070, 2
        )
        assert all(record.modified_bases for record in records)

    field.stop()
    assert field.run_until_idle() == 0
    report = wait_for(lambda: next(second.glob("edged_report_*.json"), None))
    assert json.loads(report.read_text())["goal"]["met"] == 4
    assert "river-2" in report.with_suffix(".html").read_text()
