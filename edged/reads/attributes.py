"""FAST5 and BLOW5 describe runs and reads with the same loose attributes."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edged.core.text import identifier
from edged.core.types import Read, RunInfo


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value).encode(errors="replace").decode()


def run_from_attributes(attributes: Mapping[str, Any], sample_rate_hertz: float) -> RunInfo:
    def text(*names: str) -> str:
        values = (as_text(attributes.get(name)) for name in names)
        return next((value for value in values if value not in ("", ".")), "")

    return RunInfo(
        sample_rate_hertz=round(float(sample_rate_hertz)),
        acquisition_id=text("run_id", "acquisition_id"),
        protocol_run_id=text("protocol_run_id"),
        flow_cell_id=text("flow_cell_id"),
        flow_cell_product_code=text("flow_cell_product_code", "flowcell_type"),
        sequencing_kit=text("sequencing_kit"),
        experiment_name=text("protocol_group_id", "experiment_name"),
        sample_id=text("sample_id"),
        position=text("device_id", "sequencer_position"),
        host=text("hostname", "system_name"),
        acquisition_start_milliseconds=_milliseconds(
            text("exp_start_time", "acquisition_start_time")
        ),
        protocol_start_milliseconds=_milliseconds(text("protocol_start_time", "exp_start_time")),
    )


def read_from_attributes(
    attributes: Mapping[str, Any], signal: NDArray[np.int16], run: RunInfo, file_name: str
) -> Read:
    def whole(name: str) -> int:
        return int(attributes.get(name) or 0)

    return Read(
        read_id=identifier(as_text(attributes["read_id"])),
        signal=signal,
        run=run,
        calibration_offset=float(attributes["offset"]),
        calibration_scale=float(attributes["range"]) / float(attributes["digitisation"]),
        file_name=file_name,
        channel=whole("channel_number"),
        well=whole("start_mux"),
        read_number=whole("read_number"),
        start_sample=whole("start_time"),
        minknow_events=whole("num_minknow_events"),
        pore_type=as_text(attributes.get("pore_type")) or "not_set",
        end_reason=as_text(attributes.get("end_reason")) or "unknown",
        open_pore_picoamps=float(attributes.get("open_pore_level") or math.nan),
    )


def _milliseconds(text: str) -> int:
    """Old files give seconds since 1970, newer ones ISO 8601. 0 stands for unknown."""
    if re.fullmatch("[0-9]{1,11}", text):
        return 1000 * int(text)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        return int(1000 * moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp())
    return 0
