"""The targets, the index and the engine: slow to make, so they outlast any one connection."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from edged.adaptive.calling import open_caller
from edged.adaptive.decider import Tools
from edged.adaptive.targets import Targets, read_targets
from edged.analysis.alignment import Aligner
from edged.basecall.caller import Basecaller
from edged.basecall.right_of_way import RightOfWay
from edged.core.errors import cause
from edged.core.settings import Settings
from edged.core.types import RunInfo
from edged.networks.choice import ModelChooser, mismatch
from edged.networks.store import Model, ModelStore


class Preparation:
    """Making one only checks the files. `tell` hears of each slow step as it begins."""

    def __init__(self, settings: Settings, tell: Callable[[str], None]) -> None:
        self._settings, self._tell = settings, tell
        self.targets = self._read_targets()
        self.warnings: list[str] = []  # about the latest run's tools
        self._store = ModelStore(settings.models_directory)
        self._chooser = ModelChooser(settings.adaptive.model, self._store)
        self._aligner: Aligner | None = None
        self._caller: Basecaller | None = None

    def anticipate(self) -> None:
        """Whatever can be done before the run is known. A tier's model depends on its chemistry."""
        self._indexed()
        if self._chooser.fixed:
            self._opened(self._chooser.fixed)

    def tools_for(self, run: RunInfo) -> Tools:
        model = self._chooser.choose(run)
        aligner, caller = self._indexed(), self._opened(model)
        self.warnings = [*caller.engine.warnings, *filter(None, [mismatch(model, run)])]
        right_of_way = RightOfWay(self._settings.state, caller.engine.provider)
        return Tools(caller, aligner, partial(self._claim, right_of_way))

    def close(self) -> None:
        if self._caller:
            self._caller.close()
        self._caller = None

    def _read_targets(self) -> Targets:
        own = self._settings.adaptive
        return Targets(read_targets(own), own.goal_breadth_percent)

    def _indexed(self) -> Aligner:
        if not self._aligner:
            reference = self._settings.adaptive.reference
            assert reference
            self._tell(f"Indexing {reference.name}.")
            self.targets = self._read_targets()  # the files may have been edited since the check
            self._aligner = Aligner(reference)
        return self._aligner

    def _opened(self, model: Model) -> Basecaller:
        if not self._caller or self._caller.engine.model != model:
            self._tell(f"Preparing {model.name}.")
            self.close()
            device = self._settings.adaptive.device or self._settings.device
            self._caller = open_caller(model, self._store, device)
        return self._caller

    @contextmanager
    def _claim(self, right_of_way: RightOfWay) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(right_of_way.claimed())
            except OSError as error:
                warning = (
                    f"Adaptive sampling cannot go before file basecalling: {self._settings.state}: "
                    f"{cause(error)}. Give the daemon's --state, and be in its group."
                )
                self.warnings = list(dict.fromkeys([*self.warnings, warning]))
            yield
