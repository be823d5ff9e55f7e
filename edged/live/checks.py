"""What `edged doctor` looks at. It changes nothing but the model store's cache."""

import importlib.metadata
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tomli

from edged.adaptive.minknow import ConnectionLostError, Minknow, NoRunError, RestingError
from edged.adaptive.targets import read_targets
from edged.board.jetson import is_jetson
from edged.board.power_modes import PowerModes
from edged.board.sensors import MachineSensors
from edged.core.errors import EdgedError, cause
from edged.core.settings import Settings
from edged.core.text import counted
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from edged.networks.store import ModelStore

OK, WARNING, FAILURE = "ok", "warning", "failure"

_GPU_DEVICES = (
    "dev/nvmap",
    "dev/nvhost-ctrl",
    "dev/nvgpu/*/ctrl",
    "dev/dri/renderD*",
    "dev/nvidia[0-9c]*",
)
_WRITER_SETTINGS = "opt/ont/minknow/conf/package/shared/default_writer.toml"
_EARLIEST_SECONDS, _LATEST_SECONDS = 1_767_225_600, 2_524_608_000  # 2026 and 2050
_LOW_DISK_BYTES, _FULL_DISK_BYTES = 50e9, 2e9


class Finding(NamedTuple):
    check: str
    result: str
    detail: str
    fix: str = ""


def examine(settings: Settings, folders_known: bool) -> Iterator[Finding]:
    yield from _runtime(settings)
    yield from _device_permissions(settings.board_root)
    yield _models(settings)
    yield from _folders(settings, folders_known)
    yield from _sensors(settings)
    yield _clock()
    yield _batching(settings.board_root)
    if settings.adaptive.reference:
        yield _adaptive(settings)


def _runtime(settings: Settings) -> Iterator[Finding]:
    names = {
        (package.metadata["Name"] or "").lower().replace("_", "-")
        for package in importlib.metadata.distributions()
    }
    again = (
        "Run `pip uninstall onnxruntime onnxruntime-gpu`, then install one; see docs/devices.md."
    )
    if {"onnxruntime", "onnxruntime-gpu"} <= names:
        mixed = "Both the CPU and the GPU build of ONNX Runtime are installed, over each other."
        yield Finding("providers", FAILURE, mixed, again)
    try:
        from edged.basecall.engine import open_engine
        from edged.basecall.options import EngineOptions
        from edged.basecall.providers import CPU

        store = ModelStore(settings.models_directory)
        demo = ModelChooser(DEMO_MODEL, store).fixed
        assert demo
        engine = open_engine(demo, store, EngineOptions(settings.device))
    except (ImportError, AttributeError) as error:
        yield Finding("providers", FAILURE, f"ONNX Runtime does not load: {cause(error)}.", again)
    except EdgedError as error:
        yield Finding("providers", FAILURE, "The test network did not run.", str(error))
    else:
        detail = " ".join([f"{engine.provider} passes the known-answer test.", *engine.warnings])
        wasted = (
            engine.provider == CPU and settings.device == "auto" and is_jetson(settings.board_root)
        )
        fix = "Install the GPU build of ONNX Runtime with tools/install.py; see docs/devices.md."
        if engine.provider != CPU:
            fix = "Run `edged doctor --gpu`, and see docs/gpu.md."
        yield (
            Finding("providers", WARNING, detail, fix)
            if wasted or engine.warnings
            else Finding("providers", OK, detail)
        )


def _device_permissions(root: Path) -> Iterator[Finding]:
    devices = sorted(path for pattern in _GPU_DEVICES for path in root.glob(pattern))
    if closed := [str(path) for path in devices if not os.access(path, os.R_OK | os.W_OK)]:
        fix = "Run `sudo usermod -aG video,render $USER`, and log in again."
        yield Finding("device permissions", FAILURE, f"No access to {', '.join(closed)}.", fix)
    else:
        yield Finding("device permissions", OK, f"{len(devices)} GPU device files, all usable.")


def _models(settings: Settings) -> Finding:
    try:
        store = ModelStore(settings.models_directory)
        for request in filter(None, [settings.second_pass_model]):
            ModelChooser(request, store)
        chooser = ModelChooser(settings.model, store)
        models = [chooser.fixed] if chooser.fixed else store.installed()
        for model in models:
            store.verify(model)
    except EdgedError as error:
        return Finding("models", FAILURE, "A model cannot be used.", str(error))
    if chooser.fixed or chooser.best_of(models):
        return Finding("models", OK, ", ".join(model.name for model in models))
    fix = "Choose one from `edged models list`, then use `edged models fetch` or `import`."
    return Finding("models", FAILURE, f"No model for {settings.model} is in {store.root}.", fix)


def _folders(settings: Settings, folders_known: bool) -> Iterator[Finding]:
    if not folders_known:
        fix = "Give the --config, or the --watch and --output, that `edged run` gets."
        yield Finding("folders", WARNING, "No folders were named, so none was checked.", fix)
    for folder in settings.watch if folders_known else ():
        if not os.path.isdir(folder):  # noqa: PTH112 (it must not raise without permission)
            yield Finding(
                "folders",
                FAILURE,
                f"{folder} is not a folder.",
                "Check the path, and mount its disk.",
            )
        elif not os.access(folder, os.R_OK | os.X_OK):
            fix = f"Run `sudo setfacl -R -m u:$USER:rX,d:u:$USER:rX {folder}`."
            yield Finding("folders", FAILURE, f"{folder} cannot be read.", fix)
        else:
            yield Finding("folders", OK, f"{folder} can be read.")
    for folder in (settings.output, settings.state) if folders_known else (settings.state,):
        existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
        if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
            fix = f"Choose another folder, or run `sudo install -d -o $USER {folder}`."
            yield Finding("folders", FAILURE, f"{folder} cannot be written.", fix)
            continue
        free_bytes = shutil.disk_usage(existing).free
        result = (
            FAILURE
            if free_bytes < _FULL_DISK_BYTES
            else WARNING
            if free_bytes < _LOW_DISK_BYTES
            else OK
        )
        fix = "Make room. A MinION writes up to 9 GB of signal an hour, and its calls a tenth."
        yield Finding(
            "disk", result, f"{free_bytes / 1e9:.0f} GB free for {folder}.", fix * (result != OK)
        )


def _sensors(settings: Settings) -> Iterator[Finding]:
    sensors = MachineSensors(settings.board_root, settings.output)
    reading = sensors.read(time.monotonic())
    sensors.close()
    values = {
        "power": reading.watts,
        "temperature": reading.celsius,
        "throttle point": reading.throttle_celsius,
    }
    if absent := [name for name, value in values.items() if value is None]:
        if is_jetson(settings.board_root):
            fix = "Let this user read /sys/class/thermal and hwmon, and run `modprobe ina3221`."
            yield Finding("sensors", FAILURE, f"The board gives no {' or '.join(absent)}.", fix)
        else:
            yield Finding(
                "sensors", OK, f"This is no Jetson, and it gives no {' or '.join(absent)}."
            )
    else:
        yield Finding(
            "sensors",
            OK,
            f"{reading.watts:.1f} W, {reading.celsius:.0f} °C, mode {reading.power_mode}.",
        )
    modes = PowerModes(settings.board_root)
    for profile, name in settings.power.modes.items():
        try:
            modes.reachable(name) if profile == settings.power.profile else modes.named(name)
        except EdgedError as error:
            yield Finding(
                "power modes", FAILURE, f"power.modes.{profile} cannot be used.", str(error)
            )
    if settings.power.switch_modes and not os.access(settings.power.privileged_socket, os.W_OK):
        fix = (
            "Run `sudo systemctl enable --now edged-privileged.socket`, and be in the group edged."
        )
        yield Finding("power modes", FAILURE, "The privileged service is out of reach.", fix)


def _clock() -> Finding:
    detail = time.strftime("It is %Y-%m-%d %H:%M %Z.")
    if _EARLIEST_SECONDS <= time.time() < _LATEST_SECONDS:
        return Finding("clock", OK, detail)
    fix = "Run `edged system set-clock 'YYYY-MM-DD HH:MM'`, or MinKNOW will misdate its runs."
    return Finding("clock", FAILURE, detail, fix)


def _batching(root: Path) -> Finding:
    path = root / _WRITER_SETTINGS
    fix = f'Set batch_duration = "60s" under [writer_configuration.read_pod5] in {path}.'
    try:
        table = tomli.loads(path.read_text("utf-8-sig"))["writer_configuration"]["read_pod5"]
        duration = str(table.get("batch_duration", "3600s"))
        seconds = float(duration.rstrip("smh")) * {"m": 60, "h": 3600}.get(duration[-1], 1)
    except FileNotFoundError:
        return Finding("MinKNOW", OK, "It is not installed here, so its batch setting is unknown.")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        return Finding(
            "MinKNOW", WARNING, f"Its batch setting cannot be read ({cause(error)}).", fix
        )
    detail = f"It closes a POD5 file every {seconds:g} s."
    if seconds <= 300:
        return Finding("MinKNOW", OK, detail)
    return Finding(
        "MinKNOW", WARNING, f"{detail} Calls lag that long if open files cannot be followed.", fix
    )


def _adaptive(settings: Settings) -> Finding:
    """It opens no stream, so a run that is being sampled is not disturbed."""
    name = "adaptive sampling"
    try:
        targets = counted(len(read_targets(settings.adaptive)), "target")
        with suppress(NoRunError, RestingError), Minknow(settings.adaptive).position():
            pass
    except EdgedError as error:
        level = WARNING if isinstance(error, ConnectionLostError) else FAILURE
        return Finding(name, level, "It cannot work as things stand.", str(error))
    return Finding(name, OK, f"{targets}, and MinKNOW answers.")
