"""Each run's model. A run that has none asks again, so it starts when one is installed."""

from edged.core.errors import EdgedError
from edged.core.types import RunInfo
from edged.networks.choice import ModelChooser, mismatch
from edged.networks.store import Model

_ASK_AGAIN_SECONDS = 2


class RunModels:
    def __init__(self, chooser: ModelChooser) -> None:
        self._chooser = chooser
        self._choices: dict[RunInfo, tuple[Model | EdgedError, float]] = {}
        self.warnings: list[str] = []

    def choose(self, run: RunInfo, now: float) -> Model | EdgedError:
        choice, asked_at = self._choices.get(run, (None, 0.0))
        if isinstance(choice, Model) or (choice and now - asked_at < _ASK_AGAIN_SECONDS):
            return choice
        try:
            choice = self._chooser.choose(run)
            if warning := mismatch(choice, run):
                self.warnings.append(warning)
        except EdgedError as error:
            choice = error.with_traceback(None)
        self._choices[run] = (choice, now)
        return choice
