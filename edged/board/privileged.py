"""The one service that runs as root. systemd starts it for each connection to its socket.

It reads one line of JSON with an `action` and an `argument`, and answers with `ok` and `message`.
An argument is only ever matched against what the machine has: it never reaches a shell or a path
unchecked.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

from edged.board.power_modes import PowerModes
from edged.core.errors import EdgedError, cause

MOUNTS = Path("/media/edged")
_MOST_REQUEST_BYTES = 1024
_EPOCH_SECONDS = range(1_700_000_000, 4_102_444_800)  # from 2023 to 2100


def plan(action: object, argument: object, root: Path) -> tuple[list[str], str]:
    """The command for a request, and what to say when it has worked."""
    if not isinstance(argument, str):
        raise EdgedError("The argument must be text.")
    if action == "power-mode":
        mode = PowerModes(root).reachable(argument)
        return ["nvpmodel", "-m", str(mode.number)], f"The power mode is now {mode.name}."
    if action == "power-off":
        return ["systemctl", "poweroff"], "Powering off."
    if action == "set-clock":
        if not re.fullmatch("[0-9]{10}", argument) or int(argument) not in _EPOCH_SECONDS:
            raise EdgedError(f"{argument!r} is not a time between 2023 and 2100.")
        return ["date", "--utc", "--set", f"@{argument}"], "The clock is set."
    if action in ("mount", "eject"):
        place = MOUNTS / _usb_drive(argument, root)
        if action == "eject":
            return ["systemd-mount", "--umount", str(place)], f"{argument} can be unplugged."
        # systemd does the mounting, outside this service's own private view of the disks.
        options = ["--collect", "--automount=no", "--owner=edged", "--options=nosuid,nodev,noexec"]
        return ["systemd-mount", *options, f"/dev/{argument}", str(place)], f"Mounted at {place}."
    raise EdgedError(f"There is no action {action!r}.")


def _usb_drive(name: str, root: Path) -> str:
    found = re.fullmatch("(sd[a-z]{1,2})[0-9]{0,3}", name)
    device = root / "sys/class/block" / name
    if not found or not device.exists() or not re.search("/usb[0-9]+/", str(device.resolve())):
        raise EdgedError(f"{name!r} is not a USB drive. Give a name such as sda1, from `lsblk`.")
    # A board may boot from USB, and MinKNOW may be writing to such a disk.
    for line in (root / "proc/mounts").read_text(errors="replace").splitlines():
        source, place = line.split()[:2]
        if re.fullmatch(f"/dev/{found[1]}[0-9]*", source) and Path(place).parent != MOUNTS:
            raise EdgedError(f"{name} is on a disk that is in use at {place}, so it is left alone.")
    return name


def serve(line: bytes, root: Path) -> dict[str, object]:
    try:
        request = json.loads(line)
        command, message = plan(request["action"], request.get("argument", ""), root)
        # With nothing to read, nvpmodel can never be told yes to a reboot.
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=50)
        if done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()[:300]
            raise EdgedError(f"{command[0]} failed with status {done.returncode}: {said}")
    except EdgedError as error:
        return {"ok": False, "message": str(error)}
    except (OSError, subprocess.TimeoutExpired) as error:
        return {"ok": False, "message": f"The command could not be run: {cause(error)}."}
    except (ValueError, KeyError, TypeError, RecursionError):
        return {"ok": False, "message": "The request is not one line of JSON with an action."}
    return {"ok": True, "message": message}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--board-root", type=Path, default=Path("/"))
    answer = serve(sys.stdin.buffer.readline(_MOST_REQUEST_BYTES), parser.parse_args().board_root)
    print(json.dumps(answer), flush=True)
    print(json.dumps(answer), file=sys.stderr)  # for the journal


if __name__ == "__main__":
    main()
