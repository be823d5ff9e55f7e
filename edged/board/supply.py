"""Batteries that the kernel knows of. An ordinary power bank is not among them."""

from pathlib import Path

from edged.board.reading import Supply
from edged.board.sysfs import number, text


class Supplies:
    def __init__(self, root: Path) -> None:
        folders = [
            folder
            for folder in sorted((root / "sys/class/power_supply").glob("*"))
            # The first only describes USB-C negotiation; the second is a mouse's battery.
            if not folder.name.startswith("ucsi-source-psy") and text(folder / "scope") != "Device"
        ]
        self._batteries = [f for f in folders if text(f / "type") in ("Battery", "UPS")]
        self._chargers = [folder for folder in folders if folder not in self._batteries]

    def read(self) -> Supply | None:
        found = [supply for folder in self._batteries if (supply := self._battery(folder))]
        if len(found) <= 1:
            return next(iter(found), None)
        energies = [supply.watt_hours for supply in found]
        return Supply(
            percent=sum(supply.percent for supply in found) / len(found),
            discharging=any(supply.discharging for supply in found),
            watt_hours=None if None in energies else sum(filter(None, energies)),
            watts=sum(supply.watts or 0 for supply in found) or None,
        )

    def _battery(self, folder: Path) -> Supply | None:
        def micro(name: str) -> float | None:
            return number(folder / name, 1e6)

        def times_volts(name: str) -> float | None:
            value, volts = micro(name), micro("voltage_now")
            return abs(value * volts) if value and volts else None

        percent = number(folder / "capacity")
        for unit in ("energy", "charge"):
            if percent is None and (full := micro(f"{unit}_full")):
                percent = number(folder / f"{unit}_now", 1e4 * full)
        if percent is None or not 0 <= percent <= 110 or text(folder / "present") == "0":
            return None
        status = text(folder / "status")
        plugged_in = any(number(charger / "online") for charger in self._chargers)
        resting = plugged_in or status in ("Charging", "Full", "Not charging")
        return Supply(
            percent=min(percent, 100),
            discharging=status == "Discharging" or not resting,
            watt_hours=micro("energy_now") or times_volts("charge_now"),
            watts=abs(micro("power_now") or 0) or times_volts("current_now"),
        )
