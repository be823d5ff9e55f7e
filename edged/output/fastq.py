"""Calls as FASTQ, with either of the header styles that downstream programs parse."""

from edged.core.text import header_word
from edged.core.types import UNCLASSIFIED, Call, iso_time
from edged.output.modification_tags import modification_tags
from edged.output.sam import description, moves_tag, read_group_id


def fastq_with_keys(call: Call) -> str:
    """MinKNOW's `key=value` style, which RAMPART and artic need."""
    read, run, barcode = call.read, call.read.run, call.barcode
    sample = f" barcode={barcode.name} barcode_alias={barcode.alias}" if barcode else ""
    return (
        f"@{read.read_id} runid={run.run_id} read={read.read_number} ch={read.channel} "
        f"start_time={read.start_time} flow_cell_id={header_word(run.flow_cell_id)} "
        f"protocol_group_id={header_word(run.experiment_name)} "
        f"sample_id={header_word(run.sample_id)}{sample} "
        f"parent_read_id={call.parent_id or read.read_id} "
        f"basecall_model_version_id={call.model_name}\n{call.sequence}\n+\n{call.qualities}\n"
    )


def fastq_with_tags(call: Call, emit_moves: bool = False) -> str:
    """Dorado's style, which `minimap2 -y` and `samtools import -T` copy into SAM."""
    read, run, barcode = call.read, call.read.run, call.barcode
    more = f"\t{moves_tag(call)}" if emit_moves else ""
    if barcode and barcode.name != UNCLASSIFIED:
        more += f"\tSM:Z:{barcode.name}\tal:Z:{barcode.alias}"
    if call.parent_id:
        more += f"\tpi:Z:{call.parent_id}"
    if call.modifications:
        more += f"\t{modification_tags(call)}"
    modification_model_names = [each.model_name for each in call.modifications]
    return (
        f"@{read.read_id}\tqs:f:{call.mean_quality:.6g}\tch:i:{read.channel}\t"
        f"st:Z:{read.start_time}\tRG:Z:{read_group_id(run, call.model_name, barcode)}\t"
        f"DS:Z:{description(run, call.model_name, call.stride, modification_model_names)}\t"
        f"PU:Z:{header_word(run.flow_cell_id)}\tDT:Z:{iso_time(run.protocol_start_milliseconds)}"
        f"{more}\n{call.sequence}\n+\n{call.qualities}\n"
    )
