"""Calls as FASTQ, with either of the header styles that downstream programs parse."""

from edged.core.text import header_word
from edged.core.types import Call, iso_time
from edged.output.sam import description, moves_tag, read_group_id


def fastq_with_keys(call: Call) -> str:
    """MinKNOW's `key=value` style, which RAMPART and artic need."""
    read, run = call.read, call.read.run
    return (
        f"@{read.read_id} runid={run.run_id} read={read.read_number} ch={read.channel} "
        f"start_time={read.start_time} flow_cell_id={header_word(run.flow_cell_id)} "
        f"protocol_group_id={header_word(run.experiment_name)} "
        f"sample_id={header_word(run.sample_id)} parent_read_id={read.read_id} "
        f"basecall_model_version_id={call.model_name}\n{call.sequence}\n+\n{call.qualities}\n"
    )


def fastq_with_tags(call: Call, emit_moves: bool = False) -> str:
    """Dorado's style, which `minimap2 -y` and `samtools import -T` copy into SAM."""
    read, run = call.read, call.read.run
    moves = f"\t{moves_tag(call)}" if emit_moves else ""
    return (
        f"@{read.read_id}\tqs:f:{call.mean_quality:.6g}\tch:i:{read.channel}\t"
        f"st:Z:{read.start_time}\tRG:Z:{read_group_id(run, call.model_name)}\t"
        f"DS:Z:{description(run, call.model_name, call.stride)}\t"
        f"PU:Z:{header_word(run.flow_cell_id)}\tDT:Z:{iso_time(run.protocol_start_milliseconds)}"
        f"{moves}\n{call.sequence}\n+\n{call.qualities}\n"
    )
