"""Calls a fixed set of files from start to end, in this process."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from edged.analysis.analyser import Analyser
from edged.analysis.modifications import ModificationCaller
from edged.analysis.plan import Plan
from edged.basecall.caller import Basecaller
from edged.basecall.engine import Engine
from edged.basecall.options import EngineOptions
from edged.basecall.stopwatch import Stopwatch
from edged.core.types import Call
from edged.networks.choice import ModelChooser
from edged.networks.store import Model
from edged.pipeline.backlog import Backlog
from edged.pipeline.backlog import Tally as Tally
from edged.pipeline.finishing import finished_calls
from edged.pipeline.tuned import open_tuned

log = logging.getLogger(__name__)


class BatchJob(Backlog):
    """Whatever can fail before the first read fails in the constructor, before any output."""

    def __init__(
        self,
        paths: list[Path],
        chooser: ModelChooser,
        options: EngineOptions,
        warn_of_mismatch: bool = True,
        board_root: Path = Path("/"),
        plan: Plan | None = None,
        modification_names: Sequence[str] = (),
    ) -> None:
        super().__init__(paths, chooser, warn_of_mismatch, plan, modification_names)
        # Before the engines, which size their batches by the memory that is left.
        self._analysers = {
            run: Analyser(self.plan, run, model.config.is_rna)
            for run, model in self.run_models.items()
        }
        self._modifiers: dict[Model, ModificationCaller] = {}
        self.stopwatch = Stopwatch()
        self.engines: list[Engine] = []
        for model in self.models:
            opened = open_tuned(model, self.store, options, board_root)
            log.info("%s", opened.description)
            warnings = list(opened.engine.warnings)
            if chosen := self.modification_models[model]:
                self._modifiers[model] = ModificationCaller(chosen, self.store, options.device)
                warnings += self._modifiers[model].warnings
            for warning in warnings:
                log.warning("%s", warning)
            self.engines.append(opened.engine)

    def calls(self, progress: Callable[[int], None] = lambda samples: None) -> Iterator[Call]:
        for engine in self.engines:
            reads = self.reads(engine.model, self.tally.problem, self.stopwatch)
            with closing(Basecaller(engine, self.stopwatch)) as basecaller:
                modifier = self._modifiers.get(engine.model)
                yield from finished_calls(
                    basecaller, reads, modifier, self._analysers, self.tally, progress
                )
