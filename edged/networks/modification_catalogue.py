"""The official modified-base models (models/modification_catalogue.toml), and their names."""

from functools import cache

import tomli

from edged.core.locations import bundled
from edged.networks.catalogue import DEMO_MODEL

DEMO_MODIFICATION_MODEL = f"{DEMO_MODEL}_5mCG@v1"


@cache
def official_modification_models() -> dict[str, str]:
    """The SHA-256 of each one's zip, by name."""
    text = (bundled("models") / "modification_catalogue.toml").read_text("utf-8")
    checksums: dict[str, str] = tomli.loads(text)["sha256"]
    return checksums


def modification_of(name: str, basecalling_model: str) -> str | None:
    """6mA for <basecalling_model>_6mA@v1, and None for the name of another's model."""
    ending = name.removeprefix(f"{basecalling_model}_")
    return None if ending == name else ending.partition("@")[0]
