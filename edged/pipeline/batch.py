"""Calls a fixed set of files from start to end, for `basecaller` and `bench`."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from edged.basecall.caller import Basecaller
from edged.basecall.engine import Engine, open_engine
from edged.basecall.options import EngineOptions
from edged.basecall.stopwatch import Stopwatch
from edged.core.errors import DamagedInputError, ModelError, UnreadyInputError
from edged.core.types import Call, Read, RunInfo, Skip
from edged.networks.choice import ModelChooser, mismatch
from edged.networks.store import Model
from edged.output.sam import ReadGroup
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


class BatchJob:
    """Whatever can fail before the first read fails in the constructor, before any output."""

    def __init__(
        self,
        paths: list[Path],
        chooser: ModelChooser,
        options: EngineOptions,
        warn_of_mismatch: bool = True,
    ) -> None:
        self.tally = Tally()
        self.stopwatch = Stopwatch()
        self._samples = {path: self._survey(path) for path in paths}
        runs = dict.fromkeys(run for samples in self._samples.values() for run in samples)
        self._models = {run: model for run in runs if (model := self._choose(chooser, run))}
        for run, model in self._models.items():
            if warn_of_mismatch and (warning := mismatch(model, run)):
                log.warning("%s", warning)
        self.engines: list[Engine] = []
        for model in dict.fromkeys(self._models.values()):
            engine = open_engine(model, chooser.store, options)
            log.info("%s on %s in %s", model.name, engine.provider, engine.precision)
            for warning in engine.warnings:
                log.warning("%s", warning)
            self.engines.append(engine)

    @property
    def total_samples(self) -> int:
        return sum(samples[run] for samples in self._samples.values() for run in self._models)

    @property
    def read_groups(self) -> list[ReadGroup]:
        return [ReadGroup(r, m.name, m.config.architecture.stride) for r, m in self._models.items()]

    def calls(self, progress: Callable[[int], None] = lambda samples: None) -> Iterator[Call]:
        for engine in self.engines:
            runs = {run for run, model in self._models.items() if model == engine.model}
            with closing(Basecaller(engine, self.stopwatch)) as basecaller:
                for result in basecaller.call(self._reads(runs), progress):
                    self.tally.samples += len(result.read.signal)
                    if isinstance(result, Skip):
                        self.tally.skipped[result.reason] += 1
                    else:
                        self.tally.reads += 1
                        self.tally.bases += len(result.sequence)
                        yield result

    def _survey(self, path: Path) -> Counter[RunInfo]:
        samples: Counter[RunInfo] = Counter()
        try:
            with closing(open_signal_file(path)) as file:
                for entry in file.entries():
                    samples[entry.run] += min(entry.samples, MOST_READ_SAMPLES)
                if not file.finished:
                    self._problem(
                        f"{path} has not been closed, so only the reads written so far are called. "
                        "If the run is still going, follow it with `edged run`."
                    )
        except (DamagedInputError, UnreadyInputError) as error:
            if not samples:  # else it is met again, and reported, after the sound reads
                self._problem(error)
        return samples

    def _choose(self, chooser: ModelChooser, run: RunInfo) -> Model | None:
        try:
            return chooser.choose(run)
        except ModelError as error:
            self._problem(f"Run {run.run_id[:8]} is not called. {error}")
            return None

    def _reads(self, runs: set[RunInfo]) -> Iterator[Read]:
        for path, samples in self._samples.items():
            if not runs.isdisjoint(samples):
                yield from sound_reads(
                    path, self._problem, runs, lambda: self.stopwatch.stage("read")
                )

    def _problem(self, message: object) -> None:
        self.tally.problems += 1
        log.error("%s", message)
