"""The sequencing summary: a tab-separated row for each published read."""

from edged.core.text import table_cell
from edged.core.types import Call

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
NO_FILE = "-"


def summary_row(call: Call, passed: bool) -> str:
    """The READ_COLUMNS. The publisher puts the file names in front, once it knows them."""
    read, run = call.read, call.read.run
    trimmed_seconds = call.trimmed_samples / run.sample_rate_hertz
    return (
        f"{table_cell(read.file_name)}\t{read.read_id}\t{read.read_id}\t{run.run_id}\t"
        f"{read.channel}\t{read.well}\t{read.minknow_events}\t"
        f"{read.start_seconds:.6f}\t{read.duration_seconds:.6f}\t{'TRUE' if passed else 'FALSE'}\t"
        f"{read.start_seconds + trimmed_seconds:.6f}\t{len(call.moves)}\t"
        f"{call.samples / run.sample_rate_hertz - trimmed_seconds:.6f}\t{len(call.sequence)}\t"
        f"{call.mean_quality:.6f}\t{table_cell(read.pore_type)}\t"
        f"{table_cell(run.experiment_name)}\t{table_cell(run.sample_id)}\t"
        f"{table_cell(read.end_reason)}\t{table_cell(call.model_name)}\n"
    )
