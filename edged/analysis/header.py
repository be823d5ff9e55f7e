"""How a SAM header describes the runs, their samples and the reference, in Dorado's terms."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from edged import __version__
from edged.analysis.kits import Kit
from edged.analysis.sample_sheet import Sample
from edged.core.text import header_word, printable
from edged.core.types import UNCLASSIFIED, Barcode, RunInfo, iso_time


class ReadGroup(NamedTuple):
    run: RunInfo
    model_name: str
    stride: int
    modification_model_names: tuple[str, ...] = ()
    barcode: Barcode | None = None


def with_barcodes(
    group: ReadGroup, kit: Kit | None, samples: Mapping[str, Sample] | None
) -> list[ReadGroup]:
    """The group itself, which unclassified reads belong to, and one for each barcode in use."""
    if kit is None:
        return [group]
    barcodes = (
        Barcode(kit.name, name, samples[name].alias if samples else name, sequence=sequence)
        for name, sequence in zip(kit.barcode_names, kit.masks[0].barcodes, strict=True)
        if not samples or name in samples
    )
    return [group, *(group._replace(barcode=barcode) for barcode in barcodes)]


def barcode_label(barcode: Barcode) -> str:
    return f"{barcode.kit}_{barcode.name}" if barcode.alias == barcode.name else barcode.alias


def read_group_id(run: RunInfo, model_name: str, barcode: Barcode | None = None) -> str:
    label = f"_{barcode_label(barcode)}" if barcode and barcode.name != UNCLASSIFIED else ""
    return f"{header_word(run.protocol_run_id or run.run_id)}_{model_name}{label}"


def description(
    run: RunInfo, model_name: str, stride: int, modification_model_names: Sequence[str] = ()
) -> str:
    names = modification_model_names
    modification_models = f" modbase_models={','.join(names)}" if names else ""
    return (
        f"runid={header_word(run.protocol_run_id or run.run_id)} basecall_model={model_name}"
        f"{modification_models} experiment_id={header_word(run.experiment_name)} "
        f"acquisition_start_time={iso_time(run.acquisition_start_milliseconds)} "
        f"model_stride={stride}"
    )


def contig_lines(contigs: Mapping[str, int]) -> list[str]:
    return [f"@SQ\tSN:{name}\tLN:{bases}" for name, bases in contigs.items()]


def sam_header(
    groups: Iterable[ReadGroup], command_line: str, contigs: Mapping[str, int] | None = None
) -> str:
    command = printable(command_line).encode("ascii", "replace").decode()
    by_id: dict[str, str] = {}
    for run, model_name, stride, modification_model_names, barcode in groups:
        group = read_group_id(run, model_name, barcode)
        line = (
            f"@RG\tID:{group}\tPU:{header_word(run.flow_cell_id)}\tPM:{header_word(run.host)}\t"
            f"DT:{iso_time(run.protocol_start_milliseconds)}\tPL:ONT\t"
            f"DS:{description(run, model_name, stride, modification_model_names)}\t"
            f"LB:{header_word(run.sample_id)}"
        )
        if barcode:
            line += f"\tBC:{barcode.sequence}\tbk:{barcode.kit}"
            line += f"\tSM:{barcode.name}\tal:{barcode.alias}"
        by_id.setdefault(group, line)
    lines = (
        "@HD\tVN:1.6\tSO:unknown",
        *contig_lines(contigs or {}),
        f"@PG\tID:basecaller\tPN:edged\tVN:{__version__}\tCL:{command}",
        *by_id.values(),
    )
    return "\n".join(lines) + "\n"
