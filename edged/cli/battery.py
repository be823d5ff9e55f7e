"""edged battery"""

from typing import Annotated

import typer

from edged.cli import arguments


def battery(
    percent: Annotated[int, typer.Argument(min=0, max=100, help="The charge that it has now.")],
    state: arguments.State = None,
    config: arguments.Config = None,
) -> None:
    """Say how full a power bank is, after changing or charging it."""
    from edged.live.state_folder import leave_battery_level

    leave_battery_level(arguments.state_folder(state, config), percent)
    print(f"edged will count down from {percent}% of battery.capacity_watt_hours.")
