"""`basecaller` on several GPUs, or on a cluster."""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from edged.cli.destination import announce, destination, file_stem, writing
from edged.cli.terminal import amount, progress_bar
from edged.core.errors import EdgedError
from edged.pipeline import encoding
from edged.pipeline.backlog import Backlog
from edged.pipeline.dispatch import Dispatch, Workers
from edged.pipeline.journal import Journal, job_key
from edged.pipeline.keeping import SampleCounter
from edged.pipeline.pieces import Outcome, Piece, Recipe, cut

log = logging.getLogger(__name__)


def spread(
    backlog: Backlog,
    recipe: Recipe,
    workers: Workers,
    folder: Path | None,
    counter: SampleCounter | None = None,
) -> int:
    """Counts in the backlog's tally. Returns the samples that an earlier attempt had called."""
    pieces, (start, end) = cut(backlog), encoding.frame(recipe.kind, recipe.header)
    if folder is None:
        with destination(None, recipe.kind) as file:
            for outcome in _outcomes(backlog, pieces, workers, counter):
                file.writelines([start, outcome.records])
                start = b""  # held back until now, so that a job that cannot begin writes nothing
            file.writelines([start, end])
        return 0

    with (
        writing(folder),
        closing(Journal(folder, job_key(pieces, recipe), start, counter)) as journal,
    ):
        resumed_samples = journal.tally.samples
        if journal.pieces:
            log.info("Resuming after %d of %d pieces", journal.pieces, len(pieces))
            backlog.tally.add(journal.tally)
            for problem in journal.problems:
                log.error("%s", problem)
        try:
            for outcome in _outcomes(backlog, pieces[journal.pieces :], workers, counter):
                journal.append(outcome)
        except EdgedError as error:
            if journal.pieces:
                error.details = ["What was called is kept. Give the same command to resume."]
            raise
        journal.finish(end)
        announce(folder, journal.publish(file_stem(), recipe.kind))
    return resumed_samples


def _outcomes(
    backlog: Backlog, pieces: list[Piece], workers: Workers, counter: SampleCounter | None
) -> Iterator[Outcome]:
    tally, dispatch = backlog.tally, Dispatch(pieces, workers)
    before = tally.samples
    total_samples = backlog.total_samples - before
    with progress_bar("Basecalling", "samples") as show:
        for outcome in dispatch.outcomes():
            if counter:
                for stored in outcome.sample_counts:
                    counter.add_stored(stored)
            yield outcome
            tally.add(outcome.tally)
            for problem in outcome.problems:
                tally.problem(problem)
            show(tally.samples - before, total_samples)
    for worker, samples in sorted(dispatch.samples_by_worker.items()):
        log.info("%s called %s", worker, amount(samples, "samples"))
