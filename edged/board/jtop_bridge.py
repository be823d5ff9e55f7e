"""Prints jetson-stats' readings as lines of JSON.

A program of its own, importing nothing of edged: jetson-stats is under the AGPL, and its client
can hang without a deadline.
"""

import json
import os
import threading
from typing import Any


def describe(board: Any) -> dict[str, Any]:
    power = board.power
    gpu: dict[str, Any] = next(iter(dict(board.gpu.items()).values()), {})
    rails = {name: rail for name, rail in power.get("rail", {}).items() if rail.get("online", True)}
    # A total without a name is jetson-stats' own sum, which counts one AGX Orin rail twice.
    if "name" in power.get("tot", {}):
        rails[power["tot"]["name"]] = power["tot"]
    fan: dict[str, Any] = next(iter(dict(board.fan.items()).values()), {})
    clock = gpu.get("freq", {}).get("cur")
    return {
        "rails_watts": {name: rail["power"] / 1000 for name, rail in rails.items()},
        "zones_celsius": {n: z["temp"] for n, z in board.temperature.items() if z.get("online")},
        "gpu_percent": gpu.get("status", {}).get("load"),
        "gpu_megahertz": clock / 1000 if clock and clock > 10_000 else clock,  # Thor gives MHz
        "fan_percent": max(fan.get("speed", ()), default=None),
        "fan_rpm": max(fan.get("rpm", ()), default=None),
        "power_mode": board.nvpmodel.name if board.nvpmodel is not None else None,
    }


def end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        from jtop import jtop

        with jtop(interval=1.0) as board:
            while board.ok():
                print(json.dumps(describe(board)), flush=True)
        problem = "its service went quiet"
    except Exception as error:  # one exception class stands for every cause, and shapes drift
        problem = str(error) or type(error).__name__
    print(json.dumps({"problem": problem}), flush=True)
    os._exit(1)


if __name__ == "__main__":
    main()
