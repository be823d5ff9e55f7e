"""edged doctor"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from edged.cli import arguments
from edged.core.text import printable


def doctor(
    config: arguments.Config = None,
    watch: Annotated[list[Path] | None, typer.Option(help="As for `edged run`.")] = None,
    output: Annotated[Path | None, typer.Option(help="As for `edged run`.")] = None,
    model: Annotated[str | None, typer.Option(help=arguments.MODEL_HELP)] = None,
    device: Annotated[
        str | None, typer.Option("--device", "-x", help=arguments.DEVICE_HELP)
    ] = None,
    state: arguments.State = None,
    models_directory: arguments.ModelsDirectory = None,
    board_root: arguments.BoardRoot = None,
    as_json: arguments.Json = False,
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Check and benchmark the GPU instead. It takes minutes.")
    ] = False,
) -> None:
    """Check this machine before a run, and give the fix for each failure."""
    from edged.core.settings import load_settings
    from edged.live.checks import FAILURE, Finding, examine

    config = arguments.settings_file(config)
    flags = {"watch": watch or None, "output": output, "model": model, "device": device}
    flags |= {"state": state, "models_directory": models_directory, "board_root": board_root}
    stand_ins = {"watch": [Path("/")], "output": Path("calls")}
    settings = load_settings(config, flags, defaults=stand_ins)
    if gpu:
        from edged.live.gpu_checks import Measured, examine_gpus

        examination: Iterable[Finding | Measured] = examine_gpus(settings.device)
    else:
        examination = examine(settings, folders_known=settings.watch != (Path("/"),))
    findings = []
    for finding in examination:
        findings.append(finding)
        if not as_json:
            print(printable(f"{finding.result:8} {finding.check}: {finding.detail}"), flush=True)
            if finding.fix:
                print(printable(f"{'':8} Fix: {finding.fix}"))
    if as_json:
        print(json.dumps([finding._asdict() for finding in findings]))
    raise typer.Exit(int(any(finding.result == FAILURE for finding in findings)))
