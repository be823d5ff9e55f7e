"""Encodes calls for publishing. Runs in the worker, which keeps the main process light."""

import re
from collections.abc import Mapping

from isal import igzip

from edged.core.settings import Publishing
from edged.core.types import Call
from edged.live import stored_calls
from edged.live.messages import Parcel
from edged.output.fastq import fastq_with_keys, fastq_with_tags
from edged.output.layout import pass_quality
from edged.output.sam import ReadGroup, sam_header, sam_record
from edged.output.summary import summary_row


def pack(
    calls: list[Call],
    settings: Publishing,
    analysed: bool = False,
    header: str = "",
    untrimmed: Mapping[Call, Call] | None = None,
) -> list[Parcel]:
    """The calls share a run and a model. With `untrimmed`, those are stored beside them."""
    streams: dict[str, list[Call]] = {}
    for call in calls:
        least = settings.pass_quality
        passed = call.mean_quality >= (pass_quality(call.model_name) if least is None else least)
        alias = f"/{call.barcode.alias}" if call.barcode else ""
        streams.setdefault(("pass" if passed else "fail") + alias, []).append(call)
    return [
        _parcel(stream, members, settings, analysed, header, untrimmed)
        for stream, members in streams.items()
    ]


def _parcel(
    stream: str,
    calls: list[Call],
    settings: Publishing,
    analysed: bool,
    header: str,
    untrimmed: Mapping[Call, Call] | None,
) -> Parcel:
    first = calls[0]
    fastq, own_header, sam = b"", "", b""
    if "fastq" in settings.formats:
        if settings.fastq_header == "keys":
            fastq = _gzip([fastq_with_keys(call) for call in calls])
        else:
            fastq = _gzip([fastq_with_tags(call, settings.emit_moves) for call in calls])
    if "bam" in settings.formats:
        records = [sam_record(call, settings.emit_moves) for call in calls]
        group = ReadGroup(first.read.run, first.model_name, first.stride)
        own_header = _with_own_groups(header or sam_header([group], "edged run"), records)
        sam = _gzip(records)
    summary = _gzip([summary_row(call, stream.startswith("pass"), analysed) for call in calls])
    bases = sum(len(call.sequence) for call in calls)
    stored = stored_calls.encode([untrimmed[call] for call in calls]) if untrimmed else b""
    return Parcel(
        stream, first.model_name, len(calls), bases, summary, fastq, own_header, sam, stored
    )


def _with_own_groups(header: str, records: list[str]) -> str:
    """A barcode's file names only its own read groups."""
    used = {f"ID:{found[1]}" for record in records if (found := re.search(r"\tRG:Z:(\S+)", record))}
    lines = header.splitlines(keepends=True)
    return "".join(line for line in lines if line[:3] != "@RG" or line.split("\t")[1] in used)


def _gzip(records: list[str]) -> bytes:
    return bytes(igzip.compress("".join(records).encode(), mtime=0))
