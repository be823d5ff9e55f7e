"""The first-start screen: what is being watched, and what is missing."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edged.core.text import counted, printable
from edged.networks.catalogue import TIERS, tier_of
from edged.report.units import scaled

_EARLIEST_CLOCK = 1_767_225_600  # 2026, before which edged did not exist
_RUN_BYTES = 100e9  # a modest MinION run's signal


class Check(NamedTuple):
    name: str
    level: str
    text: str


def checks(status: Mapping[str, Any], installed: Sequence[str]) -> Iterator[Check]:
    for folder in status["watching"]:
        if status["watched"] is None or folder in map(printable, status["watched"]):
            yield Check("Watching", "good", folder)
        else:
            yield Check("Watching", "error", f"{folder} is not there. Connect its disk.")
    yield _output(status)
    yield _model(status["choices"]["model"], installed)
    if (provider := status["provider"]) is None:
        yield Check("Device", "neutral", "It is being tested.")
    elif provider.startswith("CPU"):
        yield Check("Device", "warning", "The CPU, which may be too slow for a full flow cell.")
    else:
        yield Check(
            "Device", "good", f"The GPU, through {provider.removesuffix('ExecutionProvider')}."
        )
    board = status["board"]
    if board["battery"]:
        yield Check("Battery", "good", f"{board['battery']['percent']:.0f}% full.")
    elif board["watts"] is None:
        yield Check("Battery", "neutral", "No battery or power sensor was found.")
    else:
        yield Check("Battery", "warning", "For a forecast, enter its capacity under Controls.")
    if status["clock"] < _EARLIEST_CLOCK:
        yield Check("Clock", "warning", "It is wrong. Set it under Controls.")


def _output(status: Mapping[str, Any]) -> Check:
    if status["state"] == "paused" and status["output"] in status["progress"]["reason"]:
        return Check("Calls go to", "error", status["progress"]["reason"])
    disk = status["disk"]
    if disk and disk["free_bytes"] < _RUN_BYTES:
        room = f"Only {scaled(disk['free_bytes'], 'B')} is free, and a long run needs more."
        return Check("Calls go to", "warning", f"{status['output']}. {room}")
    return Check("Calls go to", "good", status["output"])


def _model(request: str, installed: Sequence[str]) -> Check:
    wanted = request.lower()
    if wanted not in ("auto", *TIERS):
        return Check("Model", "good", Path(request).name)
    if suitable := [
        name for name in installed if tier_of(name) and wanted in ("auto", tier_of(name))
    ]:
        return Check(
            "Model", "good", f"{wanted}, from {counted(len(suitable), 'installed model')}."
        )
    kind = "" if wanted == "auto" else f"{wanted} "
    return Check("Model", "error", f"No {kind}model is installed. Import one from a USB drive.")
