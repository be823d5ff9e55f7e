"""Dorado's flags for trimming, barcodes, alignment and modified bases."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

NoTrim = Annotated[bool, typer.Option("--no-trim", help="Keep adapters, primers and barcodes.")]
KitName = Annotated[
    str | None,
    typer.Option(
        "--kit-name",
        metavar="KIT",
        help="A barcoding kit such as SQK-NBD114-24, or none. Default: the sheet's or the run's.",
    ),
]
BarcodeBothEnds = Annotated[
    bool, typer.Option("--barcode-both-ends", help="Demand the barcode at both ends of a read.")
]
BarcodeArrangement = Annotated[
    Path | None,
    typer.Option("--barcode-arrangement", metavar="TOML", help="A custom kit, in Dorado's format."),
]
BarcodeSequences = Annotated[
    Path | None,
    typer.Option("--barcode-sequences", metavar="FASTA", help="The barcodes of a custom kit."),
]
SampleSheet = Annotated[
    Path | None,
    typer.Option("--sample-sheet", metavar="CSV", help="MinKNOW's, with aliases and controls."),
]
Reference = Annotated[
    Path | None, typer.Option("--reference", metavar="FASTA", help="Align the reads to this.")
]
BedFile = Annotated[
    Path | None,
    typer.Option("--bed-file", metavar="BED", help="Regions of the reference, or a primer scheme."),
]
ModifiedBases = Annotated[
    list[str] | None,
    typer.Option("--modified-bases", metavar="NAME", help="Such as 5mCG_5hmCG. May be repeated."),
]
ModifiedBasesModels = Annotated[
    str | None,
    typer.Option(
        "--modified-bases-models",
        metavar="MODELS",
        help="Names or paths of modified-base models, separated by commas.",
    ),
]


def split_model(model: str) -> tuple[str, list[str]]:
    """`hac,5mCG_5hmCG` names a model and its modified bases."""
    first, *names = [model] if Path(model).exists() else model.split(",")
    return first, names


def modification_names(given: Iterable[str | None]) -> tuple[str, ...]:
    """Each may list several, with commas between them."""
    lists = ([text] if Path(text).exists() else text.split(",") for text in given if text)
    return tuple(dict.fromkeys(name.strip() for names in lists for name in names if name.strip()))
