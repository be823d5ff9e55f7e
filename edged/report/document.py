"""A run's report: one JSON document, and the same as one self-contained HTML page."""

import json
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from edged import __version__
from edged.core import durable
from edged.core.text import printable
from edged.core.types import iso_time
from edged.report import plots, units
from edged.report.figures import figures

REPORT_FORMAT = 1
# The page may style itself, and nothing else. It says so itself, for when it is opened as a file.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_MOST_PROBLEMS = 200


def make_report(
    run: Mapping[str, Any],
    statistics: bytes,
    files: Sequence[Any],
    board_is_simulated: bool,
    samples: Mapping[str, Any],
    adaptive: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`run`, `samples` and `adaptive` are as in the API, and `files` are FileAccounts."""
    states = Counter(file.state for file in files)
    problems = [file for file in files if file.state != "done"][:_MOST_PROBLEMS]
    return {
        "format": REPORT_FORMAT,
        "version": __version__,
        "made": iso_time(1000 * int(time.time())),
        "board_simulated": board_is_simulated,
        "run": dict(run),
        "statistics": figures(statistics, run["flow_cell_product_code"] or ""),
        **samples,
        "adaptive": adaptive,
        "files": {state: states[state] for state in ("done", "waiting", "damaged")},
        "problems": [
            {"path": printable(file.path), "state": file.state, "reason": printable(file.reason)}
            for file in problems
        ],
    }


def as_html(report: Mapping[str, Any]) -> bytes:
    statistics = report["statistics"]
    page = _template().render(
        {"adaptive": None, **report},
        adaptive_plots=list(plots.adaptive_plots(report.get("adaptive"))),
        plots=list(plots.plots(statistics)),
        cells=plots.channel_cells(statistics["channels"]),
    )
    return page.encode(errors="replace")


def as_json(report: Mapping[str, Any]) -> bytes:
    return json.dumps(report).encode() + b"\n"


def file_stem(report: Mapping[str, Any]) -> str:
    return f"edged_report_{report['run']['name']}"


def write_report(report: Mapping[str, Any], folder: Path) -> dict[Path, bytes]:
    contents = {"html": as_html(report), "json": as_json(report)}
    paths = {folder / f"{file_stem(report)}.{kind}": content for kind, content in contents.items()}
    for path, content in paths.items():
        durable.replace_file(path, content)
    return paths


def prepare() -> None:
    """Compiling the page takes several times as long as filling it in."""
    _template()


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"scaled": units.scaled, "duration": units.duration}
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return environment.from_string(
        source, {"policy": POLICY, "frame": plots, "sketch": plots.coverage_outline}
    )
