"""Asks the privileged service for what the daemon itself may not do."""

import json
import socket
from pathlib import Path

from edged.core.errors import EdgedError, cause


def ask(service: Path, action: str, argument: str = "") -> str:
    """Returns the service's message. May take a minute."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            connection.connect(str(service))
            connection.sendall(
                json.dumps({"action": action, "argument": argument}).encode() + b"\n"
            )
            with connection.makefile("rb") as stream:
                answer = json.loads(stream.readline(4096))
    except (OSError, ValueError) as error:
        raise EdgedError(
            f"The privileged service at {service} does not answer: {cause(error)}. Run "
            "`sudo systemctl enable --now edged-privileged.socket`, and be in the group edged."
        ) from error
    if not answer["ok"]:
        raise EdgedError(answer["message"])
    return str(answer["message"])
