"""Each run's model. It is chosen again every few seconds, as models, inflow and heat change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edged.core.errors import EdgedError
from edged.core.types import RunInfo
from edged.live.crew import Crew
from edged.live.tiers import Demand, choose_tier
from edged.networks.choice import ModelChooser, mismatch
from edged.networks.modification_choice import choose_modification_models
from edged.networks.store import Model

_ASK_AGAIN_SECONDS = 2


@dataclass
class _Choice:
    outcome: Model | EdgedError
    made_at: float
    checked_at: float


class RunModels:
    def __init__(
        self,
        chooser: ModelChooser,
        crew: Crew,
        demand: Callable[[], Demand],
        speed: Callable[[Model], float | None],
        record: Callable[[str, str], None],
    ) -> None:
        self._chooser, self._crew = chooser, crew
        self._demand, self._measured_speed, self._record = demand, speed, record
        self._choices: dict[RunInfo, _Choice] = {}
        self.warnings: dict[str, None] = {}

    def forget(self) -> None:
        """After the user has asked for another model."""
        self._choices.clear()
        self.warnings.clear()

    def choose(
        self, run: RunInfo, now: float, used_names: str = "", modified_bases: Sequence[str] = ()
    ) -> Model | EdgedError:
        """`used_names` are the models that the ledger records for the run."""
        choice = self._choices.get(run)
        if choice is None or now - choice.checked_at >= _ASK_AGAIN_SECONDS:
            try:
                outcome: Model | EdgedError = self._reconsider(
                    run, choice, now, used_names, modified_bases
                )
            except EdgedError as error:
                outcome = error.with_traceback(None)
            made_at = choice.made_at if choice and choice.outcome == outcome else now
            choice = self._choices[run] = _Choice(outcome, made_at, now)
        return choice.outcome

    def _reconsider(
        self,
        run: RunInfo,
        choice: _Choice | None,
        now: float,
        used_names: str,
        modified_bases: Sequence[str],
    ) -> Model:
        current = choice.outcome if choice and isinstance(choice.outcome, Model) else None
        if current and run.simulated:
            return current
        installed, engines = self._chooser.candidates(run), self._crew.engines
        tiers = [m for m in installed if m not in engines or not engines[m].error] or installed
        if modified_bases and len(tiers) > 1:  # the fast models have none
            tiers = [m for m in tiers if self._has_models_for(m, modified_bases)] or tiers
        model = tiers[0]
        if len(tiers) > 1:
            last = current or next((m for m in tiers if m.name in used_names.split(", ")), None)
            stayed_seconds = now - choice.made_at if choice else 0.0
            model, reason = choose_tier(tiers, last, stayed_seconds, self._demand(), self._speed)
            # An engine can take minutes to build, and meanwhile the run goes on as it is.
            if current and current in tiers and not self._crew.load(model).loaded:
                return current
            if model != current:
                because = reason or "it was in use before"
                self._record("model", f"Run {run.run_id[:8]} uses {model.name}: {because}.")
        if warning := mismatch(model, run):
            self.warnings[warning] = None
        return model

    def _has_models_for(self, model: Model, modified_bases: Sequence[str]) -> bool:
        try:
            return bool(choose_modification_models(modified_bases, model, self._chooser.store))
        except EdgedError:
            return False

    def _speed(self, model: Model) -> float | None:
        """What `edged tune` found stands in until the model has worked here."""
        return self._measured_speed(model) or self._crew.tuned_speed(model)
