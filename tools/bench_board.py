"""The governor in closed loop on the simulated board, and the cost of sampling sensors."""

import argparse
import statistics
import time
from pathlib import Path

from edged.board.sensors import MachineSensors
from edged.core.settings import Battery, Power
from edged.simulate.board import BoardDesign
from edged.simulate.closed_loop import best_constant_pace, run_loop


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--board-root", type=Path, default=Path("/"))
    root = parser.parse_args().board_root
    for ambient in (25, 45):
        design = BoardDesign(ambient_celsius=ambient)
        trace = run_loop(design, 72)
        share = trace.work_seconds / 72 / 3600 / best_constant_pace(design)
        paces = trace.minute_paces[30:]
        print(
            f"simulated, {ambient} °C, 72 h: hottest {trace.hottest_celsius:.1f} °C of "
            f"{design.throttle_celsius:g}; {share:.1%} of the best constant pace's work; "
            f"{len(trace.decisions)} decisions; pace by the minute "
            f"{statistics.fmean(paces):.2f} ± {statistics.pstdev(paces):.3f}"
        )
    watts = run_loop(BoardDesign(), 2, Power(cap_watts=15)).minute_watts
    print(f"simulated 15 W cap: mean {statistics.fmean(watts):.1f}, top minute {max(watts):.1f}")
    for reports in (True, False):
        design = BoardDesign(ambient_celsius=45, battery_watt_hours=100, battery_reports=reports)
        capacity = None if reports else 100
        battery = Battery(capacity_watt_hours=capacity, reserve_percent=0, critical_percent=0)
        trace = run_loop(design, 72, battery=battery)
        assert trace.half_charge
        hour, forecast = trace.half_charge
        kind = "battery that reports" if reports else "power bank"
        print(
            f"simulated {kind}, at half charge: forecast {forecast:.2f} h, "
            f"lasted {trace.hours - hour:.2f} h"
        )

    sensors = MachineSensors(root, Path())
    sensors.read(0)
    started = time.process_time()
    for second in range(1, 601):
        sensors.read(second)
    print(f"sampling {root} every second: {(time.process_time() - started) / 600:.3%} of a core")
    sensors.close()


if __name__ == "__main__":
    main()
