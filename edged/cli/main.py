"""The `edged` command, and the one place where expected failures become messages."""

import logging
import sys
from typing import Annotated

import typer

from edged import __version__
from edged.cli import (
    adaptive,
    basecaller,
    battery,
    bench,
    compare,
    demo,
    doctor,
    kiosk,
    models,
    replay,
    report,
    run,
    simulate,
    status,
    system,
    tune,
)
from edged.cli.terminal import start_logging
from edged.core.errors import EdgedError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    run.run,
    status.status,
    report.report,
    basecaller.basecaller,
    adaptive.adaptive,
    compare.compare,
    bench.bench,
    tune.tune,
    replay.replay,
    simulate.simulate,
    doctor.doctor,
    battery.battery,
    kiosk.kiosk,
):
    app.command()(command)
app.add_typer(models.app, name="models")
app.add_typer(system.app, name="system")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"edged {__version__}")
        raise typer.Exit


@app.callback()
def _edged(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Live nanopore basecalling for the field."""


def main() -> None:
    start_logging()
    try:
        app(prog_name="edged")
    except EdgedError as error:
        start_logging()  # anew, so that no limit on the rate can swallow this message
        logging.getLogger(__name__).error("%s", error)
        for detail in error.details:
            logging.getLogger(__name__).info("  %s", detail)
        sys.exit(error.exit_code)
