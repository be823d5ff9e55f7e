"""The sequencing summary: a tab-separated row for each published read."""

import re

from edged.core.text import table_cell
from edged.core.types import Call, Modifications

# ToulligQC needs the first column to begin with `filename`. NanoPlot renames channel,
# start_time, duration, sequence_length_template and mean_qscore_template by their order.
FILE_COLUMNS = ("filename_fastq", "filename_bam")
READ_COLUMNS = (
    *("filename_pod5", "parent_read_id", "read_id", "run_id", "channel", "mux", "minknow_events"),
    *("start_time", "duration", "passes_filtering", "template_start", "num_events_template"),
    *("template_duration", "sequence_length_template", "mean_qscore_template", "pore_type"),
    *("experiment_id", "sample_id", "end_reason", "basecall_model"),
)
COLUMNS = FILE_COLUMNS + READ_COLUMNS
HEADER = ("\t".join(COLUMNS) + "\n").encode()
NO_FILE = NOTHING = "-"
# A run with barcodes, a reference or modified bases has these as well.
ANALYSIS_COLUMNS = (
    *("alias", "type", "barcode_arrangement", "barcode_kit", "barcode_score"),
    *("alignment_genome", "alignment_genome_start", "alignment_genome_end", "alignment_direction"),
    *("alignment_num_correct", "alignment_length", "alignment_mapq", "modified_bases"),
)
ANALYSED_HEADER = ("\t".join(COLUMNS + ANALYSIS_COLUMNS) + "\n").encode()
_MODIFIED_LIKELIHOOD = 128  # of 256, over all of a base's modifications


def summary_row(call: Call, passed: bool, analysed: bool = False) -> str:
    """The READ_COLUMNS. The publisher puts the file names in front, once it knows them."""
    read, run = call.read, call.read.run
    trimmed_seconds = call.trimmed_samples / run.sample_rate_hertz
    return (
        f"{table_cell(read.file_name)}\t{call.parent_id or read.read_id}\t{read.read_id}\t"
        f"{run.run_id}\t{read.channel}\t{read.well}\t{read.minknow_events}\t"
        f"{read.start_seconds:.6f}\t{read.duration_seconds:.6f}\t{'TRUE' if passed else 'FALSE'}\t"
        f"{read.start_seconds + trimmed_seconds:.6f}\t{len(call.moves)}\t"
        f"{call.samples / run.sample_rate_hertz - trimmed_seconds:.6f}\t{len(call.sequence)}\t"
        f"{call.mean_quality:.6f}\t{table_cell(read.pore_type)}\t"
        f"{table_cell(run.experiment_name)}\t{table_cell(run.sample_id)}\t"
        f"{table_cell(read.end_reason)}\t{table_cell(call.model_name)}"
        f"{_analysis_cells(call) if analysed else ''}\n"
    )


def parse_modified_bases(cell: str) -> list[tuple[str, int, int]]:
    """`C:12/40` says that 12 of the read's 40 sites of C are more likely modified than not."""
    return [(m[1], int(m[2]), int(m[3])) for m in re.finditer("([ACGT]):([0-9]+)/([0-9]+)", cell)]


def _analysis_cells(call: Call) -> str:
    barcode_cells: tuple[object, ...] = (NOTHING,) * 5
    if barcode := call.barcode:
        score = f"{barcode.evidence[0]:.4f}" if barcode.evidence else NOTHING
        kit = table_cell(barcode.kit)
        barcode_cells = (barcode.alias, barcode.sample_type, barcode.name, kit, score)
    alignment_cells: tuple[object, ...] = ("*", -1, -1, "*", 0, 0, 0)
    if call.alignments:
        best = call.alignments[0]
        alignment_cells = (
            *(table_cell(best.contig), best.start, best.end, "+-"[best.is_reverse]),
            *(best.matches, best.columns, best.mapping_quality),
        )
    modified = ",".join(_modified_sites(call, each) for each in call.modifications) or NOTHING
    return "".join(f"\t{cell}" for cell in (*barcode_cells, *alignment_cells, modified))


def _modified_sites(call: Call, found: Modifications) -> str:
    sites = len(found.positions) if found.lists_every_site else call.sequence.count(found.base)
    modified = int((found.likelihoods.sum(axis=1) >= _MODIFIED_LIKELIHOOD).sum())
    return f"{found.base}:{modified}/{sites}"
