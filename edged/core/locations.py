"""Where edged finds its own files."""

import os
from pathlib import Path

SERVICE_SETTINGS = Path("/etc/edged/edged.toml")
PRIVILEGED_SOCKET = Path("/run/edged-privileged.sock")
_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(name: str) -> Path:
    """A top-level data folder: inside the package in a wheel, beside it in a checkout."""
    installed = _PACKAGE / "bundled" / name
    return installed if installed.is_dir() else _PACKAGE.parent / name


def default_models_directory() -> Path:
    chosen = os.environ.get("EDGED_MODELS")
    return Path(chosen) if chosen else _user_folder("XDG_DATA_HOME", ".local/share") / "models"


def default_state_directory() -> Path:
    return _user_folder("XDG_STATE_HOME", ".local/state")


def _user_folder(variable: str, below_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / below_home) / "edged"
