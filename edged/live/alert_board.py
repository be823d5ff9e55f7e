"""Gives alerts ids, and remembers which of them someone has acknowledged."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from edged.live.accounts import Alert

# An alert that has been gone for this long is news again when it returns.
_FORGET_SECONDS = 60


class AlertBoard:
    """Its collections are replaced, never changed, so that other threads may read them."""

    def __init__(self, acknowledged: Iterable[str] = (), now: float = 0.0) -> None:
        self.acknowledged = dict.fromkeys(acknowledged, now)  # id: when its cause was last seen
        self.events: tuple[Alert, ...] = ()
        self.open: list[Alert] = []

    def announce(self, alert: Alert) -> None:
        """Something that happened, and has no lasting cause. It stays until it is acknowledged."""
        self.events = (*(event for event in self.events[-9:] if event != alert), alert)

    def see(self, alerts: list[Alert], now: float) -> None:
        self.open = list(dict.fromkeys(alerts))
        if self.acknowledged:
            present = {_id(alert) for alert in self.open}
            self.acknowledged = {
                key: now if key in present else seen_at
                for key, seen_at in self.acknowledged.items()
                if key in present or now - seen_at < _FORGET_SECONDS
            }

    def acknowledge(self, alert_id: str | None, now: float) -> bool:
        """One alert, or all of them. False if there is no such alert."""
        chosen = {alert for alert in self.open if alert_id in (None, _id(alert))}
        self.acknowledged = self.acknowledged | {_id(a): now for a in chosen - set(self.events)}
        self.events = tuple(event for event in self.events if event not in chosen)
        return bool(chosen) or alert_id is None

    def is_new(self, alert: Alert) -> bool:
        return _id(alert) not in self.acknowledged

    def describe(self, alert: Alert) -> dict[str, Any]:
        return {"id": _id(alert), **alert._asdict(), "acknowledged": not self.is_new(alert)}


@lru_cache(maxsize=4096)
def _id(alert: Alert) -> str:
    return hashlib.sha256(repr(alert).encode()).hexdigest()[:12]
