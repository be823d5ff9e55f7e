"""What is done with a run's calls. Light to import: the daemon's main process checks plans."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from edged.analysis.kits import Kit, find_kit, kit_of, load_custom_kit
from edged.analysis.reference import read_contigs, stamp
from edged.analysis.regions import Region, read_regions
from edged.analysis.sample_sheet import Sample, read_sample_sheet
from edged.core.errors import UsageError
from edged.core.types import RunInfo


@dataclass(frozen=True)
class Plan:
    kit: str = "auto"  # the sheet's, or else the run's own; none; or a kit's name
    barcode_arrangement: Path | None = None  # a custom kit, in place of a named one
    barcode_sequences: Path | None = None
    sample_sheet: Path | None = None
    reference: Path | None = None
    regions: Path | None = None
    both_ends: bool = False
    trim: bool = True

    def check(self) -> tuple[dict[str, int], list[Region]]:
        """Reads every file, and builds no index. Returns the contigs and the regions, if any."""
        self._named_kit()
        if self.sample_sheet:
            read_sample_sheet(self.sample_sheet)
        if self.regions and not self.reference:
            raise UsageError(f"{self.regions} has regions of a reference. Give the reference too.")
        contigs = read_contigs(self.reference) if self.reference else {}
        regions = read_regions(self.regions, contigs) if self.regions else []
        if self.reference:
            need_mappy()
        return contigs, regions

    def resolve(self, run: RunInfo) -> tuple[Kit | None, dict[str, Sample] | None]:
        """The run's kit and, with a sheet, its samples by barcode."""
        if self.kit.lower() == "none":
            return None, None
        sheet = read_sample_sheet(self.sample_sheet) if self.sample_sheet else None
        kit = self._named_kit()
        if kit is None:
            kit = find_kit(sheet.kit_name) if sheet and sheet.kit_name else kit_of(run)
        return kit, sheet.samples_for(run, kit) if sheet else None

    def stamps(self) -> tuple[tuple[Path, int, int], ...]:
        """Each of its files, with its size and the time of its last change."""
        return tuple((each, *stamp(each)) for each in vars(self).values() if isinstance(each, Path))

    def _named_kit(self) -> Kit | None:
        if self.barcode_arrangement:
            return load_custom_kit(self.barcode_arrangement, self.barcode_sequences)
        if self.barcode_sequences:
            raise UsageError(
                f"{self.barcode_sequences} does not say where the barcodes lie in a read. Give a "
                "barcode arrangement too."
            )
        return None if self.kit.lower() in ("auto", "none") else find_kit(self.kit)


def need_mappy() -> None:
    if find_spec("mappy") is None:
        raise UsageError(
            "Aligning to a reference needs mappy. Install it with `pip install 'edged[align]'`. "
            "On a board, `sudo apt install build-essential python3-dev zlib1g-dev` and run "
            "the installer again."
        )
