"""Calls a fixed set of files from start to end, in this process."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from edged.basecall.caller import Basecaller
from edged.basecall.engine import Engine
from edged.basecall.options import EngineOptions
from edged.basecall.stopwatch import Stopwatch
from edged.core.types import Call
from edged.networks.choice import ModelChooser
from edged.pipeline.backlog import Backlog
from edged.pipeline.backlog import Tally as Tally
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
    ) -> None:
        super().__init__(paths, chooser, warn_of_mismatch)
        self.stopwatch = Stopwatch()
        self.engines: list[Engine] = []
        for model in self.models:
            opened = open_tuned(model, self.store, options, board_root)
            log.info("%s", opened.description)
            for warning in opened.engine.warnings:
                log.warning("%s", warning)
            self.engines.append(opened.engine)

    def calls(self, progress: Callable[[int], None] = lambda samples: None) -> Iterator[Call]:
        for engine in self.engines:
            reads = self.reads(engine.model, self.tally.problem, self.stopwatch)
            with closing(Basecaller(engine, self.stopwatch)) as basecaller:
                for result in basecaller.call(reads, progress):
                    self.tally.count(result)
                    if isinstance(result, Call):
                        yield result
