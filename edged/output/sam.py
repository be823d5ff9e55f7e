"""Calls as unaligned SAM text, with Dorado's read groups and tags."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edged import __version__
from edged.core.text import header_word, printable
from edged.core.types import Call, RunInfo, iso_time


class ReadGroup(NamedTuple):
    run: RunInfo
    model_name: str
    stride: int


def read_group_id(run: RunInfo, model_name: str) -> str:
    return f"{header_word(run.protocol_run_id or run.run_id)}_{model_name}"


def description(run: RunInfo, model_name: str, stride: int) -> str:
    return (
        f"runid={header_word(run.protocol_run_id or run.run_id)} basecall_model={model_name} "
        f"experiment_id={header_word(run.experiment_name)} "
        f"acquisition_start_time={iso_time(run.acquisition_start_milliseconds)} "
        f"model_stride={stride}"
    )


def sam_header(groups: Iterable[ReadGroup], command_line: str) -> str:
    command = printable(command_line).encode("ascii", "replace").decode()
    lines = {
        "@HD": "@HD\tVN:1.6\tSO:unknown",
        "@PG": f"@PG\tID:basecaller\tPN:edged\tVN:{__version__}\tCL:{command}",
    }
    for run, model_name, stride in groups:
        group = read_group_id(run, model_name)
        lines.setdefault(
            group,
            f"@RG\tID:{group}\tPU:{header_word(run.flow_cell_id)}\tPM:{header_word(run.host)}\t"
            f"DT:{iso_time(run.protocol_start_milliseconds)}\tPL:ONT\t"
            f"DS:{description(run, model_name, stride)}\tLB:{header_word(run.sample_id)}",
        )
    return "\n".join(lines.values()) + "\n"


def moves_tag(call: Call) -> str:
    text = np.full((len(call.moves), 2), ord(","), np.uint8)
    text[:, 1] = call.moves + ord("0")
    return f"mv:B:c,{call.stride}{text.tobytes().decode()}"


def sam_record(call: Call, emit_moves: bool = False) -> str:
    read = call.read
    moves = f"\t{moves_tag(call)}" if emit_moves else ""
    return (
        f"{read.read_id}\t4\t*\t0\t0\t*\t*\t0\t0\t{call.sequence}\t{call.qualities}\t"
        f"qs:f:{call.mean_quality:.6g}\tdu:f:{call.samples / read.run.sample_rate_hertz:.6g}\t"
        f"ns:i:{call.samples}\tts:i:{call.trimmed_samples}\t"
        f"mx:i:{_in_32_bits(read.well)}\tch:i:{_in_32_bits(read.channel)}\t"
        f"st:Z:{read.start_time}\trn:i:{_in_32_bits(read.read_number)}\t"
        f"fn:Z:{header_word(read.file_name)}\t"
        f"sm:f:{call.shift_picoamps:.6g}\tsd:f:{call.scale_picoamps:.6g}\t"
        f"sv:Z:{call.scaling_strategy}\tdx:i:0\tRG:Z:{read_group_id(read.run, call.model_name)}\t"
        f"po:Z:{header_word(read.pore_type)}\ter:Z:{header_word(read.end_reason)}\t"
        f"me:i:{_in_32_bits(read.minknow_events)}{moves}\n"
    )


def _in_32_bits(value: int) -> int:
    """BAM has no wider integer, and one wild value must not cost the whole file."""
    return value if -(1 << 31) <= value < 1 << 32 else 0
