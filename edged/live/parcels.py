"""Encodes calls for publishing. Runs in the worker, which keeps the main process light."""

from isal import igzip

from edged.core.settings import Publishing
from edged.core.types import Call
from edged.live.messages import Parcel
from edged.output.fastq import fastq_with_keys, fastq_with_tags
from edged.output.layout import pass_quality
from edged.output.sam import ReadGroup, sam_header, sam_record
from edged.output.summary import summary_row


def pack(calls: list[Call], settings: Publishing) -> list[Parcel]:
    """The calls share a run and a model."""
    streams: dict[str, list[Call]] = {}
    for call in calls:
        least = settings.pass_quality
        passed = call.mean_quality >= (pass_quality(call.model_name) if least is None else least)
        streams.setdefault("pass" if passed else "fail", []).append(call)
    return [_parcel(stream, members, settings) for stream, members in streams.items()]


def _parcel(stream: str, calls: list[Call], settings: Publishing) -> Parcel:
    first = calls[0]
    fastq, header, sam = b"", "", b""
    if "fastq" in settings.formats:
        if settings.fastq_header == "keys":
            fastq = _gzip([fastq_with_keys(call) for call in calls])
        else:
            fastq = _gzip([fastq_with_tags(call, settings.emit_moves) for call in calls])
    if "bam" in settings.formats:
        header = sam_header(
            [ReadGroup(first.read.run, first.model_name, first.stride)], "edged run"
        )
        sam = _gzip([sam_record(call, settings.emit_moves) for call in calls])
    summary = _gzip([summary_row(call, stream == "pass") for call in calls])
    bases = sum(len(call.sequence) for call in calls)
    return Parcel(stream, first.model_name, len(calls), bases, summary, fastq, header, sam)


def _gzip(records: list[str]) -> bytes:
    return bytes(igzip.compress("".join(records).encode(), mtime=0))
