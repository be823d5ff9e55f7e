"""edged kiosk"""

import os
import shlex
import shutil
import socket
import time
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

import typer

from edged.cli import arguments
from edged.core.errors import UsageError

_FLAGS = ["--kiosk", "--noerrdialogs", "--incognito", "--no-first-run"]
_BROWSERS = {"chromium": _FLAGS, "chromium-browser": _FLAGS, "firefox": ["--kiosk"]}


def kiosk(
    browser: Annotated[
        str | None, typer.Option(envvar="EDGED_BROWSER", help="A command; the address is added.")
    ] = None,
    state: arguments.State = None,
    config: arguments.Config = None,
) -> None:
    """Wait for the dashboard, then show it on the whole screen."""
    from edged.live.state_folder import announced_url

    try:
        commands = [shlex.split(browser)] if browser else [[n, *f] for n, f in _BROWSERS.items()]
    except ValueError as error:
        raise UsageError(f"The browser command {browser!r} is malformed: {error}.") from None
    command = next((words for words in commands if words and shutil.which(words[0])), None)
    if command is None:
        raise UsageError("No browser was found. Install Chromium, or name one in EDGED_BROWSER.")
    folder = arguments.state_folder(state, config)
    while not (url := announced_url(folder)) or not _answers(url):
        time.sleep(1)
    os.execvp(command[0], [*command, url])


def _answers(url: str) -> bool:
    with suppress(OSError, ValueError):
        address = urlsplit(url)
        socket.create_connection((address.hostname, address.port or 80), timeout=2).close()
        return True
    return False
