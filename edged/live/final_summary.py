"""MinKNOW's final_summary file, which marks the end of a run."""

import re
from dataclasses import dataclass
from pathlib import Path

from edged.core.types import RunInfo

_MOST_BYTES = 1 << 16


@dataclass(frozen=True)
class FinalSummary:
    folder: Path
    acquisition_id: str
    protocol_run_id: str
    signal_files: int | None

    def ends(self, run: RunInfo) -> bool:
        if self.acquisition_id and run.acquisition_id:
            return self.acquisition_id == run.acquisition_id.lower()
        return bool(self.protocol_run_id) and self.protocol_run_id == run.protocol_run_id.lower()


def is_final_summary_name(name: str) -> bool:
    return name.lower().startswith("final_summary") and name.lower().endswith(".txt")


def read_final_summary(path: Path) -> FinalSummary | None:
    """None if it does not say which run it ends, as when it is only half written."""
    with path.open("rb") as file:
        text = file.read(_MOST_BYTES).decode("utf-8-sig", errors="replace")
    lines = (re.match(r"\s*(\w+)\s*[=:\t]\s*(.*?)\s*$", line) for line in text.lower().splitlines())
    values = {found[1]: found[2] for found in lines if found}
    counts = [values.get(f"{kind}_files_in_final_dest", "") for kind in ("pod5", "fast5")]
    summary = FinalSummary(
        path.parent,
        values.get("acquisition_run_id", ""),
        values.get("protocol_run_id", ""),
        max((int(count) for count in counts if re.fullmatch("[0-9]{1,9}", count)), default=None),
    )
    return summary if summary.acquisition_id or summary.protocol_run_id else None
