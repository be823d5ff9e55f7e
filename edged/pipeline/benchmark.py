"""A measurement as figures that an owner can share: they name no file, host or sample."""

from collections import Counter
from pathlib import Path
from typing import Any

from edged import __version__
from edged.core.types import MINION_SAMPLES_PER_SECOND
from edged.pipeline import machine
from edged.pipeline.backlog import Backlog
from edged.pipeline.measure import Measurement

FORMAT = 1
GENOME_BASES = 30 * 3.1e9
_NOMINAL_BASES_A_SAMPLE = 400 / 5000  # R10.4.1
_STAGES = ("read", "scale", "chunk", "network", "decode", "stitch", "write")


def is_simulated(backlog: Backlog) -> bool:
    return any(run.simulated for run in backlog.run_models)


def bases_per_second(measurement: Measurement, backlog: Backlog) -> float:
    """What a real model makes of simulated signal says nothing, so that takes the nominal yield."""
    tally = measurement.results[0].tally
    bases_a_sample = (
        _NOMINAL_BASES_A_SAMPLE if is_simulated(backlog) else tally.bases / tally.samples
    )
    return measurement.samples_per_second * bases_a_sample


def figures(
    measurement: Measurement,
    backlog: Backlog,
    processors: list[str],
    board_root: Path,
    price_per_hour: float | None,
    price_per_kilowatt_hour: float | None,
) -> dict[str, Any]:
    results, watts = measurement.results, measurement.watts
    rate, bases_rate = measurement.samples_per_second, bases_per_second(measurement, backlog)
    hours = GENOME_BASES / bases_rate / 3600
    hourly = price_per_hour
    if price_per_kilowatt_hour is not None:
        hourly = watts and (price_per_hour or 0) + price_per_kilowatt_hour * watts / 1000
    spent = sum((result.stage_seconds for result in results), Counter[str]())
    return {
        "format": FORMAT,
        "edged": __version__,
        "board": machine.board_name(board_root),
        "power_mode": machine.power_mode(board_root),
        "cores": machine.cores(),
        "software": machine.software(board_root),
        "model": ", ".join(model.name for model in backlog.models),
        "provider": results[0].provider,
        "precision": results[0].precision,
        "lanes": sum(result.lanes for result in results),
        "batch_chunks": results[0].batch_chunks,
        "chunk_samples": results[0].chunk_samples,
        "tuned": all(result.tuned for result in results),
        "devices": [
            {
                "name": name,
                "provider": r.provider,
                "samples_per_second": round(r.samples_per_second),
            }
            for name, r in zip(processors, results, strict=True)
        ],
        "simulated": is_simulated(backlog),
        "samples": sum(result.samples for result in results),
        "seconds": _rounded(max(result.seconds for result in results)),
        "warm_up_seconds": _rounded(min(result.warm_up_seconds for result in results)),
        "samples_per_second": round(rate),
        "bases_per_second": round(bases_rate),
        "minions": round(rate / MINION_SAMPLES_PER_SECOND, 3),
        "watts": _rounded(watts),
        "watts_cover": measurement.watts_cover,
        "joules_per_gigabase": _rounded(watts and 1e9 * watts / bases_rate),
        "hours_per_genome": _rounded(hours),
        "price_per_hour": price_per_hour,
        "price_per_kilowatt_hour": price_per_kilowatt_hour,
        "cost_per_genome": _rounded(hourly and hourly * hours),
        "stage_shares": {name: round(spent[name] / sum(spent.values()), 4) for name in _STAGES},
        "problems": backlog.tally.problems,
    }


def _rounded(value: float | None) -> float | None:
    return value and float(f"{value:.4g}")
