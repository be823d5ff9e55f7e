"""What was chosen on the dashboard. It is laid over the settings, and outlives a restart."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from edged.core import stored
from edged.core.settings import Profile, Settings, Switch

FILE_NAME = "choices.json"
Theme = Literal["dark", "sunlight"]


class _Stored(BaseModel):
    format: int = 1
    paused: bool = False
    theme: Theme = "dark"
    network: bool = False
    acknowledged: list[str] = []
    profile: Profile = "balanced"
    model: str = "auto"
    capacity_watt_hours: float | None = Field(default=None, gt=0)
    adaptive: Switch = "dry_run"
    adaptive_goal_depth: float | None = Field(default=None, gt=0)
    adaptive_run: str = ""  # the protocol run for which ejection was switched on, once it is known
    # The setting that each of the choices from `profile` on replaces. A setting that has changed
    # since is the later word, and wins.
    instead_of: dict[str, str | float | None] = {}


class Choices:
    def __init__(self, settings: Settings) -> None:
        self.given, self._path = settings, settings.state / FILE_NAME
        self._settings = {
            "profile": settings.power.profile,
            "model": settings.model,
            "capacity_watt_hours": settings.battery.capacity_watt_hours,
            "adaptive": settings.adaptive.switch,
            "adaptive_goal_depth": settings.adaptive.goal_depth,
        }
        found = stored.load(self._path, _Stored)
        instead_of = dict(found.instead_of.items() & self._settings.items())
        unchosen = {name: value for name, value in self._settings.items() if name not in instead_of}
        if "adaptive" in unchosen:
            unchosen["adaptive_run"] = ""
        self.current = found.model_copy(update={**unchosen, "instead_of": instead_of})
        self._unsaved = instead_of != found.instead_of

    @property
    def settings(self) -> Settings:
        given, chosen = self.given, self.current
        capacity = {"capacity_watt_hours": chosen.capacity_watt_hours}
        changes = {
            "model": chosen.model,
            "power": given.power.model_copy(update={"profile": chosen.profile}),
            "battery": given.battery.model_copy(update=capacity),
        }
        return given.model_copy(update=changes)

    def describe(self) -> dict[str, Any]:
        return self.current.model_dump(
            exclude={"format", "acknowledged", "instead_of", "adaptive_run"}
        )

    def choose(self, **values: Any) -> None:
        """It holds at once, so that a full disk cannot take the controls away. `save` keeps it."""
        if "adaptive" in values:
            values["adaptive_run"] = ""
        replaced = {name: self._settings[name] for name in values.keys() & self._settings.keys()}
        instead_of = self.current.instead_of | replaced
        self.current = self.current.model_copy(update={**values, "instead_of": instead_of})
        self._unsaved = True

    def save(self) -> None:
        if self._unsaved:
            self._unsaved = False
            stored.save(self._path, self.current)
