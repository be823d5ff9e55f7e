"""edged system: what needs root, through the privileged service."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from edged.board.requests import ask
from edged.core.errors import UsageError
from edged.core.locations import PRIVILEGED_SOCKET

app = typer.Typer(help="Power, USB drives and the clock, without root.", no_args_is_help=True)

Socket = Annotated[Path, typer.Option("--socket", help="The privileged service's socket.")]
Drive = Annotated[str, typer.Argument(help="A USB partition as lsblk names it, such as sda1.")]


@app.command()
def power_mode(name: str, socket: Socket = PRIVILEGED_SOCKET) -> None:
    """Switch to an nvpmodel mode by name, unless that needs a reboot."""
    print(ask(socket, "power-mode", name))


@app.command()
def power_off(socket: Socket = PRIVILEGED_SOCKET) -> None:
    """Shut the board down."""
    print(ask(socket, "power-off"))


@app.command()
def mount(drive: Drive, socket: Socket = PRIVILEGED_SOCKET) -> None:
    """Mount a USB drive below /media/edged."""
    print(ask(socket, "mount", drive.removeprefix("/dev/")))


@app.command()
def eject(drive: Drive, socket: Socket = PRIVILEGED_SOCKET) -> None:
    """Unmount a USB drive."""
    print(ask(socket, "eject", drive.removeprefix("/dev/")))


@app.command()
def set_clock(
    time: Annotated[str, typer.Argument(help="Local time, such as '2026-12-25 14:30'.")],
    socket: Socket = PRIVILEGED_SOCKET,
) -> None:
    """Set the clock."""
    try:
        seconds = int(datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp())
    except (ValueError, OverflowError):
        raise UsageError(f"{time!r} is not a time. Write it as '2026-12-25 14:30'.") from None
    print(ask(socket, "set-clock", str(seconds)))
