"""The status in Prometheus's format. A value that is unknown has no sample."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_STATES = ("starting", "idle", "basecalling", "paused", "error")
_COUNTERS = {
    "reads": "Reads called",
    "bases": "Bases called",
    "published_reads": "Reads in published files",
    "skipped_reads": "Reads too short or flat to call",
    "repeated_reads": "Reads that were known already",
}


def exposition(status: dict[str, Any]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Status(status))
    return generate_latest(registry)


class _Status(Collector):
    def __init__(self, status: dict[str, Any]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status, board = self._status, self._status["board"]
        battery, levels = board["battery"] or {}, [alert["level"] for alert in status["alerts"]]
        adaptive = status.get("adaptive")
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"edged_{name}", meaning, status[name])
        gauges = {
            "samples_per_second": ("Recent speed", status["samples_per_second"]),
            "backlog_samples": ("Readable and not yet called", status["backlog_samples"]),
            "simulated": (
                "1 if any figure is simulated",
                status["simulated"]
                or board["simulated"]
                or bool(adaptive and adaptive["simulated"]),
            ),
            "pace_ratio": ("Share of the time allowed for work", status["governor"]["pace"]),
            "sensors_stale": ("1 if the sensors have stopped answering", board["stale"]),
            "board_watts": ("Total power", board["watts"]),
            "board_celsius": ("The hottest sensor", board["celsius"]),
            "board_throttling": ("1 if the hardware is throttling", board["throttling"]),
            "gpu_percent": ("GPU load", board["gpu_percent"]),
            "disk_free_bytes": ("On the output's disk", board["disk_free_bytes"]),
            "battery_percent": ("Charge", battery.get("percent")),
            "battery_hours_left": ("Forecast", battery.get("hours_left")),
        }
        if adaptive:
            gauges |= {
                "adaptive_ejecting": ("1 while unwanted strands are ejected", adaptive["ejecting"]),
                "adaptive_lag_seconds": ("Of 95% of recent decisions", adaptive["lag_seconds"]),
                "adaptive_strands": ("Seen in this run", adaptive["strands"]),
                "adaptive_ejections": ("Asked for in this run", adaptive["ejections"]),
                "adaptive_enrichment_ratio": ("Over the control channels", adaptive["enrichment"]),
            }
        for name, (meaning, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(f"edged_{name}", meaning, float(value))
        labelled = {
            ("state", "state", "1 for the current state"): {
                s: s == status["state"] for s in _STATES
            },
            ("files", "state", "Signal files"): status["files"],
            ("alerts", "level", "Open alerts"): {
                k: levels.count(k) for k in ("info", "warning", "error")
            },
            ("rail_watts", "rail", "Power by rail; some feed others"): board["rails_watts"],
            ("zone_celsius", "zone", "Temperature by sensor"): board["zones_celsius"],
            ("run_watt_hours", "run", "Energy by run"): {
                r["run_id"]: r["watt_hours"] for r in status["runs"]
            },
        }
        for (name, label, meaning), values in labelled.items():
            family = GaugeMetricFamily(f"edged_{name}", meaning, labels=[label])
            for key, value in values.items():
                if value is not None:
                    family.add_metric([key], float(value))
            yield family
