"""edged compare"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from edged.cli import arguments
from edged.core.errors import UsageError
from edged.core.text import printable


def compare(
    dorado: Annotated[Path, typer.Argument(help="Dorado's BAM, SAM or FASTQ, or a folder.")],
    ours: Annotated[Path, typer.Argument(help="The same from edged or, with --model, the signal.")],
    flags: Annotated[
        list[str] | None, typer.Argument(help="After `--`: flags for `edged basecaller`.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help=f"Call the signal first. {arguments.MODEL_HELP}")
    ] = None,
    max_reads: Annotated[int, typer.Option(min=1, help="Compare this many reads.")] = 10_000,
    as_json: arguments.Json = False,
) -> None:
    """Compare edged's calls with Dorado's, read by read."""
    if flags and not model:
        raise UsageError(f"{flags[0]} is one argument too many. Give two paths, or add --model.")
    from edged.analysis.call_files import read_records  # slow to import

    if next(read_records(dorado), None) is None:  # before any time goes into basecalling
        raise UsageError(f"{dorado} holds no calls. Give the output of `dorado basecaller`.")
    from edged.analysis.comparison import compare_calls

    status = 0
    with tempfile.TemporaryDirectory(prefix="edged-compare-") as scratch:
        if model:
            command = ["basecaller", *(flags or ()), "-o", scratch, "--", model, str(ours)]
            status = subprocess.call([sys.executable, "-m", "edged", *command], stdout=sys.stderr)
            ours = Path(scratch)
            if not any(ours.glob("[!.]*")):  # it has said why
                raise typer.Exit(max(status, 1))
        result = compare_calls(ours, dorado, max_reads)
    print(json.dumps(result) if as_json else "\n".join(_table(result)))
    if status:
        raise typer.Exit(1)


def _table(result: dict[str, Any]) -> Iterator[str]:
    def row(label: str, *cells: str) -> str:
        return f"{label:44}" + "".join(f"{cell:>14}" for cell in cells)

    def both(label: str, style: str, *values: float | None) -> str:
        return row(label, *("-" if value is None else format(value, style) for value in values))

    reads, identity, barcodes = result["reads"], result["identity"], result["barcodes"]
    yield row("", "edged", "Dorado")
    yield both("Reads that the other lacks", ",", reads["only_edged"], reads["only_dorado"])
    for key in ("calls", "bases", "median_length", "median_quality"):
        style = ".2f" if key == "median_quality" else ",.0f"
        label = key.replace("_", " ").capitalize()
        yield both(label, style, result["edged"][key], result["dorado"][key])
    yield ""
    yield both("Reads compared", ",", reads["compared"])
    yield both("  split differently", ",", reads["split_differently"])
    yield both("Identity between the calls", ".2%", identity["overall"])
    yield both("  of the median call", ".2%", identity["median"])
    yield both("  at the 5th percentile", ".2%", identity["fifth_percentile"])
    for read in identity["lowest"]:
        yield both(f"  {printable(read['read_id'])}", ".2%", read["identity"])
    yield both("Bases beyond the other call's ends", ",", identity["unshared_bases"])
    if barcodes:
        yield ""
        yield both("Calls with the same barcode", ",", barcodes["same"])
        yield both("  with different ones", ",", barcodes["different"])
        yield both("  with none from either", ",", barcodes["neither"])
        yield both("  with one from edged alone", ",", barcodes["only_edged"])
        yield both("  with one from Dorado alone", ",", barcodes["only_dorado"])
    for kind, found in result["modified_bases"].items():
        yield ""
        yield both(f"Sites that both judged for {printable(kind)}", ",", found["sites"])
        yield both("  with the same verdict", ".2%", found["same_verdict"])
        yield both("  mean difference in probability", ".3f", found["mean_difference"])
        yield both("  modified, by edged", ".2%", found["modified_edged"])
        yield both("  modified, by Dorado", ".2%", found["modified_dorado"])
