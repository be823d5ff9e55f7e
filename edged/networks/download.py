"""Downloads an official model and checks it against the catalogue."""

import hashlib
import http.client
import urllib.request
from collections.abc import Callable
from pathlib import Path

from edged import __version__
from edged.core.errors import ModelError, UsageError, cause
from edged.networks.catalogue import OfficialModel, load_catalogue
from edged.networks.source import MOST_MODEL_BYTES

_SILENCE_SECONDS = 20


def download(
    model: OfficialModel, base_url: str, folder: Path, progress: Callable[[int, int | None], None]
) -> Path:
    """Save the zip in `folder`. `progress` gets the bytes so far, and the total if known."""
    if not base_url.startswith(("https://", "http://")):
        raise UsageError(f"{base_url!r} is not a web address. Start it with https:// or http://.")
    file_name = f"{model.name}.zip"
    url = f"{base_url.rstrip('/')}/{file_name}"
    by_hand = (
        f"Download {load_catalogue().download_url}/{file_name} on another computer, bring it "
        f"here, and run `edged models import {file_name}`."
    )
    digest, received = hashlib.sha256(), 0
    try:
        request = urllib.request.Request(url, headers={"User-Agent": f"edged/{__version__}"})
        with (
            urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as response,
            (folder / file_name).open("wb") as file,
        ):
            total = response.length
            while block := response.read(1 << 16):
                received += file.write(block)
                if max(received, total or 0) > MOST_MODEL_BYTES:
                    raise ValueError("it is larger than any model")
                digest.update(block)
                progress(received, total)
            if total and received < total:
                raise ValueError(f"the connection closed after {received:,} of {total:,} bytes")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ModelError(f"{url} could not be downloaded: {cause(error)}. {by_hand}") from error
    if digest.hexdigest() != model.sha256:
        raise ModelError(
            f"{url} has the wrong SHA-256 checksum ({digest.hexdigest()}, not {model.sha256}), "
            f"so it was discarded. A network's login page can cause this. {by_hand}"
        )
    return folder / file_name
