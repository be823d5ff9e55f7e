"""Makes each run's analysis, from the settings or from what the user picks."""

import hashlib
import re
import shutil
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from edged.analysis.plan import Plan
from edged.core import durable
from edged.core.errors import StorageError, UsageError, cause
from edged.core.settings import Settings
from edged.core.text import file_name
from edged.core.types import RunInfo
from edged.live.run_analysis import FILE_KINDS, RunAnalysis
from edged.report.goals import Goals


class Planner:
    """A file in the settings that cannot be used is refused here, at the start."""

    def __init__(self, settings: Settings) -> None:
        self._folder, given = settings.state / "inputs", settings.analysis
        plan = Plan(
            kit=given.kit_name,
            barcode_arrangement=given.barcode_arrangement,
            barcode_sequences=given.barcode_sequences,
            sample_sheet=given.sample_sheet,
            reference=given.reference,
            regions=given.bed_file,
            both_ends=given.barcode_both_ends,
            trim=given.trim,
        )
        goals = Goals(
            given.goal_depth, given.goal_breadth_percent, given.goal_megabases, given.run_hours
        )
        # Workers run in another folder.
        models = (str(Path(n).absolute()) if Path(n).exists() else n for n in given.modified_bases)
        self._defaults = self._checked(plan, goals, tuple(models))

    def for_run(self, run: RunInfo) -> RunAnalysis:
        """A default sheet that is for another run must not hold this one up."""
        defaults = self._defaults
        try:
            return _resolved(defaults, run)
        except UsageError as error:
            notice = f"The sample sheet is not used, until you choose one under Samples. {error}"
            notice = self._in_own_words(notice)
            changes = {"plan": replace(defaults.plan, sample_sheet=None), "notice": notice}
            try:
                return _resolved(defaults.model_copy(update=changes), run)
            except UsageError:  # the copy of a custom kit has been removed, which the run will say
                return defaults

    def revised(
        self, current: RunAnalysis, run: RunInfo, plan: dict[str, Any], goals: dict[str, Any]
    ) -> RunAnalysis:
        """Reads and copies the files, which can take a minute. Any thread may call it."""
        if not plan:
            return current.model_copy(
                update={"goals": _possible(replace(current.goals, **goals), current.plan)}
            )
        if "kit" in plan:
            plan = {**plan, "barcode_arrangement": None, "barcode_sequences": None}
        wanted = replace(current.plan, **plan), replace(current.goals, **goals)
        try:
            return _resolved(self._checked(*wanted, current.modified_bases), run)
        except UsageError as error:
            raise UsageError(self._in_own_words(str(error))) from None

    def _checked(self, plan: Plan, goals: Goals, modified_bases: tuple[str, ...]) -> RunAnalysis:
        contigs, regions = plan.check()
        copies: dict[str, Any] = {k: self._copy(p) for k in FILE_KINDS if (p := getattr(plan, k))}
        return RunAnalysis(
            plan=replace(plan, **copies),
            modified_bases=modified_bases,
            goals=_possible(goals, plan),
            contigs=contigs,
            regions=tuple(regions),
        )

    def _copy(self, path: Path) -> Path:
        """A drive is unplugged and a file is edited, but a run's analysis must not change."""
        if path.is_relative_to(self._folder):
            return path
        try:
            digest = hashlib.sha256()
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
            name = file_name(path.name, 100)
            copy = self._folder / digest.hexdigest()[:16] / name
            if not copy.exists():
                durable.make_folder(copy.parent)
                with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
                    durable.sync(made := Path(shutil.copyfile(path, Path(scratch, name))))
                    made.replace(copy)
                durable.sync(copy.parent)
        except OSError as error:
            raise StorageError(
                f"{path} cannot be copied to {self._folder}: {cause(error)}. Make room there."
            ) from error
        return copy

    def _in_own_words(self, message: str) -> str:
        """The user knows a copy by its name alone."""
        return re.sub(f"{re.escape(str(self._folder))}/[0-9a-f]+/", "", message)


def _possible(goals: Goals, plan: Plan) -> Goals:
    if goals.depth and not plan.reference:
        raise UsageError("A goal of depth needs a reference. Give one, or a goal in megabases.")
    return goals


def _resolved(analysis: RunAnalysis, run: RunInfo) -> RunAnalysis:
    kit, samples = analysis.plan.resolve(run)
    barcodes, kinds = defaultdict(list), {}
    for barcode, sample in (samples or {}).items():
        barcodes[sample.alias].append(barcode)
        kinds[sample.alias] = sample.sample_type
    roster = {alias: (", ".join(names), kinds[alias]) for alias, names in barcodes.items()}
    return analysis.model_copy(update={"kit_name": kit.name if kit else None, "roster": roster})
