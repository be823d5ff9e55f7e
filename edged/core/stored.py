"""Small JSON files that edged keeps for itself, each with the number of its format."""

import json
import logging
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from edged.core import durable
from edged.core.errors import StorageError, UsageError, cause

Content = TypeVar("Content", bound=BaseModel)

log = logging.getLogger(__name__)


def load(path: Path, kind: type[Content]) -> Content:
    """`kind` has a default for each field, and that of `format` is the one this release writes."""
    known = kind.model_fields["format"].default
    try:
        values = json.loads(path.read_bytes())
        if values["format"] > known:
            raise UsageError(
                f"{path} is of format {values['format']}, and this release reads format {known}. "
                "Upgrade edged."
            )
        return kind.model_validate(values)
    except FileNotFoundError:
        pass
    except (OSError, ValueError, KeyError, TypeError) as error:
        log.warning("%s is unreadable (%s), so it starts anew.", path, cause(error))
    return kind()


def save(path: Path, content: BaseModel) -> None:
    try:
        durable.replace_file(path, content.model_dump_json(indent=1).encode())
    except OSError as error:
        raise StorageError(
            f"{path} cannot be written: {cause(error)}. Make room on its disk."
        ) from error
