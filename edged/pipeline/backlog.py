"""A fixed set of files: what is in them, and which model calls each run."""

import copy
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from edged.analysis.header import ReadGroup, with_barcodes
from edged.analysis.plan import Plan
from edged.basecall.stopwatch import Stopwatch
from edged.core.errors import DamagedInputError, ModelError, UnreadyInputError
from edged.core.types import Call, Read, RunInfo, Skip
from edged.networks.choice import ModelChooser, mismatch
from edged.networks.modification_choice import choose_modification_models
from edged.networks.store import Model
from edged.reads.formats import open_signal_file, sound_reads
from edged.reads.signal_file import MOST_READ_SAMPLES

log = logging.getLogger(__name__)


@dataclass
class Tally:
    reads: int = 0
    bases: int = 0
    samples: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    problems: int = 0  # files, reads and runs that could not be called; each is logged
    dropped: int = 0  # of the reads, for their quality

    def count(self, result: Call | Skip) -> None:
        """Without its samples, which the parts of a split read do not add up to."""
        if isinstance(result, Skip):
            self.skipped[result.reason] += 1
        else:
            self.reads += 1
            self.bases += len(result.sequence)

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def problem(self, message: object) -> None:
        self.problems += 1
        log.error("%s", message)


class Backlog:
    def __init__(
        self,
        paths: list[Path],
        chooser: ModelChooser,
        warn_of_mismatch: bool = True,
        plan: Plan | None = None,
        modification_names: Sequence[str] = (),
    ) -> None:
        self.plan = plan or Plan()
        self.tally = Tally()
        self.store = chooser.store
        self.rows: dict[Path, int] = {}
        self.samples = {path: self._survey(path) for path in paths}
        runs = dict.fromkeys(run for samples in self.samples.values() for run in samples)
        self.run_models = {run: model for run in runs if (model := self._choose(chooser, run))}
        for run, model in self.run_models.items():
            if warn_of_mismatch and (warning := mismatch(model, run)):
                log.warning("%s", warning)
        self.kits = {run: self.plan.resolve(run) for run in self.run_models}
        self.modification_models = {
            model: choose_modification_models(modification_names, model, self.store)
            for model in self.models
        }

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(self.run_models.values()))

    @property
    def total_samples(self) -> int:
        return sum(samples[run] for samples in self.samples.values() for run in self.run_models)

    @property
    def read_groups(self) -> list[ReadGroup]:
        groups = []
        for run, model in self.run_models.items():
            names = tuple(each.name for each in self.modification_models[model])
            group = ReadGroup(run, model.name, model.config.architecture.stride, names)
            groups += with_barcodes(group, *self.kits[run])
        return groups

    @property
    def is_barcoded(self) -> bool:
        return any(kit for kit, _ in self.kits.values())

    def runs_of(self, model: Model) -> frozenset[RunInfo]:
        return frozenset(run for run, chosen in self.run_models.items() if chosen == model)

    def only(self, model: Model) -> "Backlog":
        part = copy.copy(self)
        part.run_models = dict.fromkeys(self.runs_of(model), model)
        return part

    def reads(
        self, model: Model, report: Callable[[object], None], stopwatch: Stopwatch
    ) -> Iterator[Read]:
        runs = self.runs_of(model)
        for path, samples in self.samples.items():
            if not runs.isdisjoint(samples):
                yield from sound_reads(path, report, runs, lambda: stopwatch.stage("read"))

    def _survey(self, path: Path) -> Counter[RunInfo]:
        samples: Counter[RunInfo] = Counter()
        rows = 0
        try:
            with closing(open_signal_file(path)) as file:
                for entry in file.entries():
                    samples[entry.run] += min(entry.samples, MOST_READ_SAMPLES)
                    rows = entry.row + 1
                if not file.finished:
                    self.tally.problem(
                        f"{path} has not been closed, so only the reads written so far are called. "
                        "If the run is still going, follow it with `edged run`."
                    )
        except (DamagedInputError, UnreadyInputError) as error:
            if not samples:  # else it is met again, and reported, after the sound reads
                self.tally.problem(error)
        self.rows[path] = rows
        return samples

    def _choose(self, chooser: ModelChooser, run: RunInfo) -> Model | None:
        try:
            return chooser.choose(run)
        except ModelError as error:
            self.tally.problem(f"Run {run.run_id[:8]} is not called. {error}")
            return None
