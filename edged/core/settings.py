"""The daemon's settings: one TOML file, with the command line on top."""

import difflib
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from edged.core.devices import parse_device
from edged.core.errors import UsageError, cause
from edged.core.locations import (
    PRIVILEGED_SOCKET,
    default_models_directory,
    default_state_directory,
)

DEFAULT_PORT = 8790
_MOST_FILE_BYTES = 1 << 20
_PATH_KEYS = ("watch", "output", "state", "models_directory", "board_root")
_MODEL_KEYS = {"model", "second_pass_model", "modified_bases"}
_TABLE_PATH_KEYS = {
    *("barcode_arrangement", "barcode_sequences", "sample_sheet", "reference", "bed_file"),
    *("ca_certificate", "client_certificate", "client_key"),
}


def _known_device(text: str) -> str:
    try:
        parse_device(text)
    except UsageError as error:
        raise ValueError(str(error)) from None
    return text


def _absolute(path: Path) -> Path:
    try:
        return path.expanduser().resolve()
    except (OSError, RuntimeError) as error:  # an unknown user after ~, or a loop of links
        raise ValueError(f"{path} is not a usable path: {cause(error)}.") from None


_AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Words = BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)
_Folder = Annotated[Path, AfterValidator(_absolute)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Basecalling(_Table):
    precision: Annotated[Literal["auto", "int8", "float16", "float32"], _AnyCase] = "auto"
    chunk_samples: int | None = Field(default=None, ge=100, le=100_000)
    overlap_samples: int | None = Field(default=None, ge=0)
    batch_chunks: int | None = Field(default=None, ge=1, le=8192)
    worker_timeout_seconds: float = Field(default=120, ge=1)


class Publishing(_Table):
    formats: Annotated[tuple[Annotated[Literal["fastq", "bam"], _AnyCase], ...], _OneOrMany] = (
        "fastq",
    )
    fastq_header: Annotated[Literal["keys", "tags"], _AnyCase] = "keys"
    emit_moves: bool = False
    pass_quality: float | None = Field(default=None, ge=0, le=50)
    always_live: bool = False
    disk_reserve_gigabytes: float | None = Field(default=None, ge=0)


class Analysis(_Table):
    kit_name: str = "auto"
    barcode_both_ends: bool = False
    barcode_arrangement: _Folder | None = None
    barcode_sequences: _Folder | None = None
    sample_sheet: _Folder | None = None
    reference: _Folder | None = None
    bed_file: _Folder | None = None
    trim: bool = True
    modified_bases: Annotated[tuple[str, ...], _OneOrMany] = ()
    goal_depth: float | None = Field(default=None, gt=0, le=1e6)
    goal_breadth_percent: float = Field(default=90, gt=0, le=100)
    goal_megabases: float | None = Field(default=None, gt=0, le=1e6)
    run_hours: float = Field(default=72, gt=0, le=1000)
    keep_calls: bool = True


class Watching(_Table):
    rescan_seconds: float = Field(default=2, ge=0.1)
    abandoned_after_seconds: float = Field(default=900, ge=1)


Profile = Literal["performance", "balanced", "battery"]
_Profile = Annotated[Profile, _AnyCase]


class Power(_Table):
    profile: _Profile = "balanced"
    cap_watts: float | None = Field(default=None, gt=0)
    throttle_celsius: float | None = Field(default=None, ge=40, le=125)
    switch_modes: bool = False
    modes: dict[_Profile, str] = {}
    privileged_socket: Path = PRIVILEGED_SOCKET


class Battery(_Table):
    capacity_watt_hours: float | None = Field(default=None, gt=0)
    efficiency: float = Field(default=0.88, gt=0, le=1)
    other_watts: float = Field(default=0, ge=0)
    reserve_percent: float = Field(default=20, ge=0, le=90)
    critical_percent: float = Field(default=5, ge=0, le=90)
    shutdown_command: Annotated[tuple[str, ...], _Words] = ()


Switch = Literal["off", "dry_run", "eject"]
Mode = Literal["enrich", "deplete"]
_AnyJoiner = BeforeValidator(
    lambda value: re.sub("[- ]", "_", value) if isinstance(value, str) else value
)


class Adaptive(_Table):
    reference: _Folder | None = None
    bed_file: _Folder | None = None
    mode: Annotated[Mode, _AnyCase] = "enrich"
    switch: Annotated[Switch, _AnyJoiner, _AnyCase] = "dry_run"
    control_percent: float = Field(default=10, ge=0, le=50)
    reach_bases: int = Field(default=10_000, ge=0, le=10_000_000)
    goal_depth: float | None = Field(default=None, gt=0, le=1e6)
    goal_breadth_percent: float = Field(default=90, gt=0, le=100)
    model: str = "fast"
    device: Annotated[str, AfterValidator(_known_device)] | None = None
    latest_seconds: float = Field(default=3, ge=1, le=30)
    most_lag_seconds: float = Field(default=1.5, ge=0.1, le=30)
    unblock_seconds: float = Field(default=0.1, gt=0, le=5)
    minknow_host: str = "127.0.0.1"
    minknow_port: int | None = Field(default=None, ge=1, le=65535)
    position: str | None = None
    ca_certificate: _Folder | None = None
    client_certificate: _Folder | None = None
    client_key: _Folder | None = None


class Settings(_Table):
    format: Literal[1] = 1
    watch: Annotated[tuple[_Folder, ...], _OneOrMany]
    output: _Folder
    state: _Folder = Field(default_factory=lambda: _absolute(default_state_directory()))
    models_directory: _Folder = Field(default_factory=lambda: _absolute(default_models_directory()))
    model: str = "auto"
    device: Annotated[str, AfterValidator(_known_device)] = "auto"
    second_pass_model: str | None = None
    board_root: _Folder = Path("/")
    host: str = "127.0.0.1"
    host_names: Annotated[tuple[str, ...], _OneOrMany] = ()
    port: int | None = Field(default=None, ge=0, le=65535)
    basecalling: Basecalling = Basecalling()
    publishing: Publishing = Publishing()
    analysis: Analysis = Analysis()
    watching: Watching = Watching()
    power: Power = Power()
    battery: Battery = Battery()
    adaptive: Adaptive = Adaptive()


def load_settings(
    file: Path | None, flags: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
) -> Settings:
    """Flags that are None were not given. Every fault is reported in one message."""
    values = {**(defaults or {}), **(_read(file) if file else {})}
    for key, value in flags.items():
        if isinstance(value, Mapping) and isinstance(table := values.get(key, {}), Mapping):
            values[key] = {**table, **{k: v for k, v in value.items() if v is not None}}
        elif value is not None and not isinstance(value, Mapping):
            values[key] = value
    try:
        settings = Settings.model_validate(values)
        faults = _conflicts(settings)
    except ValidationError as error:
        faults = [_describe(fault) for fault in error.errors()]
    if faults:
        origin = f"The settings in {file} and on the command line" if file else "The settings"
        raise UsageError(f"{origin} cannot be used:", details=faults)
    return settings


def state_in(file: Path) -> Path | None:
    """The state folder alone, from a file that may leave the required settings to flags."""
    state = _read(file).get("state")
    return _absolute(Path(state)) if isinstance(state, str) else None


def _read(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            content = stream.read(_MOST_FILE_BYTES + 1)
        if len(content) > _MOST_FILE_BYTES:
            raise ValueError("it is larger than 1 MiB")
        values = _normalised(tomli.loads(content.decode("utf-8-sig")))
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {cause(error)}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{file} is not valid TOML: {cause(error)}. Correct it, and save it as UTF-8."
        ) from error

    def beside_file(value: Any) -> Any:
        if isinstance(value, list):
            return [beside_file(item) for item in value]
        if isinstance(value, str) and not value.startswith("~"):
            return str(file.parent / value) if value.strip() else None
        return value

    def name_or_path(model: Any) -> Any:
        if isinstance(model, list):
            return [name_or_path(item) for item in model]
        is_path = isinstance(model, str) and "/" in model
        return os.path.expanduser(beside_file(model)) if is_path else model  # noqa: PTH111

    values |= {key: name_or_path(values[key]) for key in values.keys() & _MODEL_KEYS}
    for name in ("analysis", "adaptive"):
        if isinstance(table := values.get(name), dict):
            table |= {key: name_or_path(table[key]) for key in table.keys() & _MODEL_KEYS}
            table |= {key: beside_file(table[key]) for key in table.keys() & _TABLE_PATH_KEYS}
    return {key: beside_file(v) if key in _PATH_KEYS else v for key, v in values.items()}


def _normalised(table: dict[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.strip().lower().replace("-", "_")) in result:
            raise ValueError(f"{name} is set twice")
        result[name] = _normalised(value) if isinstance(value, dict) else value
    return result


def _conflicts(settings: Settings) -> list[str]:
    faults = []
    if not settings.watch:
        faults.append("watch: name at least one folder.")
    if settings.output in settings.watch:
        faults.append(
            f"output: {settings.output} is also watched, and MinKNOW's own files there have the "
            "same names as ours. Choose another folder; one inside the watched folder will do."
        )
    if not settings.board_root.is_dir():
        faults.append(f"board_root: {settings.board_root} is not a folder.")
    if settings.battery.critical_percent > settings.battery.reserve_percent:
        faults.append("battery.critical_percent: it must not exceed battery.reserve_percent.")
    if not settings.publishing.formats:
        faults.append("publishing.formats: name fastq, bam or both.")
    adaptive = settings.adaptive
    if not adaptive.reference and (adaptive.bed_file or adaptive.switch == "eject"):
        faults.append("adaptive.reference: give the FASTA file that strands are mapped to.")
    if adaptive.goal_depth and adaptive.mode == "deplete":
        faults.append("adaptive.goal_depth: only targets that are enriched can have a goal.")
    if bool(adaptive.client_certificate) != bool(adaptive.client_key):
        faults.append("adaptive.client_certificate and adaptive.client_key: give both, or neither.")
    return faults


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str) and part != "[key]")
    if fault["type"] == "missing":
        return f"{key}: it is required. Give --{key}, or set it in the settings file."
    if fault["type"] == "extra_forbidden":
        known = _known_keys(fault["loc"][0])
        close = difflib.get_close_matches(fault["loc"][-1], known, 1)
        advice = f"Did you mean {known[close[0]]}?" if close else "See docs/settings.md."
        return f"{key}: there is no such setting. {advice}"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}"
    if key == "format":
        return f"format: this release reads format 1, not {fault['input']!r}. Upgrade edged."
    return (
        f"{key}: {fault['msg'].replace('Input should', 'it should')}, not {fault['input']!r:.80}."
    )


def _known_keys(table: str = "") -> dict[str, str]:
    """Each key's last part, and where it belongs: of several places, `table` or else the first."""
    keys = {name: name for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, _Table):
            own = {inner: f"{name}.{inner}" for inner in type(field.default).model_fields}
            keys = keys | own if name == table else own | keys
    return keys
