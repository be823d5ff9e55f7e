"""What each kit puts around an insert: adapters, primers, and barcodes between their flanks."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import tomli

from edged.analysis.text_files import quoted, read_text
from edged.core.errors import UsageError, cause
from edged.core.types import RunInfo

MOST_BARCODES = 2000
LONGEST_BARCODE_BASES = 64
LONGEST_FLANK_BASES = 200

_COMPLEMENTS = str.maketrans("ACGT", "TGCA")
_MOST_SCORING_BASES = 2000
_CLICK_CHEMISTRY_KITS = ("SQK-RBK114-24", "SQK-RBK114-96")


@dataclass(frozen=True)
class Scoring:
    """Named as in the `[scoring]` table of an arrangement. Penalties count edits."""

    max_barcode_penalty: int = 9
    barcode_end_proximity: int = 75
    min_barcode_penalty_dist: int = 3
    min_separation_only_dist: int = 6
    flank_left_pad: int = 5
    flank_right_pad: int = 10
    front_barcode_window: int = 175
    rear_barcode_window: int = 175
    min_flank_score: float = 0.5
    midstrand_flank_score: float = 0.95


@dataclass(frozen=True)
class Mask:
    """One end of a molecule, in the direction in which a strand that starts there is read."""

    front: str
    barcodes: tuple[str, ...]  # all of one length
    rear: str


@dataclass(frozen=True)
class Pair:
    """Adapters or primers. Either may be empty."""

    front: str = ""
    rear: str = ""


@dataclass(frozen=True)
class Kit:
    name: str
    barcode_names: tuple[str, ...]
    masks: tuple[Mask, ...]  # two where both ends of a molecule carry a barcode
    scoring: Scoring = Scoring()
    rear_only: bool = False  # the one mask is found, as it is written, at a read's end
    garbled_front: bool = False  # the kit's chemistry makes the front flank unreadable

    @property
    def double_ended(self) -> bool:
        return len(self.masks) == 2

    def ends(self, barcode_name: str) -> tuple[str, str]:
        """The bases before and after the insert in a perfect read, adapters included."""
        index = self.barcode_names.index(barcode_name)
        primers = astuple(primers_of(self.name))  # an inner flank may be the start of one
        first, *second = (
            mask.front
            + mask.barcodes[index]
            + next((primer for primer in primers if primer.startswith(mask.rear)), mask.rear)
            for mask in self.masks
        )
        before, after = first, reverse_complement("".join(second))
        if self.rear_only:
            before, after = "", first
        adapters = adapters_of(self.name)
        return _overlapped(adapters.front, before), _overlapped(after, adapters.rear)


def reverse_complement(bases: str) -> str:
    return bases.translate(_COMPLEMENTS)[::-1]


def barcode_name(number: int) -> str:
    return f"barcode{number:02}"


def kit_names() -> list[str]:
    return sorted(_built_in_kits())


def find_kit(name: str) -> Kit:
    kit = kit_in(name)
    if kit is None:
        near = difflib.get_close_matches(_plain(name[:60]), kit_names(), 3, 0.7)
        advice = f"Did you mean {' or '.join(near)}?" if near else "Choose one of these."
        raise UsageError(
            f"{quoted(name)} is not a barcoding kit that edged knows. {advice}",
            [] if near else [", ".join(kit_names())],
        )
    return kit


def kit_of(run: RunInfo) -> Kit | None:
    return kit_in(run.sequencing_kit)


def kit_in(text: str) -> Kit | None:
    """MinKNOW lists a sequencing kit and then its expansions, so the last barcoding kit counts."""
    kits = _built_in_kits()
    names = [name for name in map(_plain, re.split(r"[\s,;+]+", text)) if name in kits]
    if {"EXP-NBD104", "EXP-NBD114"} <= set(names):
        return kits["EXP-NBD104-NBD114"]
    return kits[names[-1]] if names else None


def widest(kit: Kit) -> Kit:
    """The built-in kit with the most barcodes of which this one is a part, or else this one."""
    wider = [other for other in _built_in_kits().values() if _is_part(kit, other)]
    return max([kit, *wider], key=lambda each: len(each.barcode_names))


def adapters_of(*kits: str) -> Pair:
    """Those of the first of these kits that has any."""
    return _pair("adapters", kits)


def primers_of(*kits: str) -> Pair:
    return _pair("primers", kits)


def load_custom_kit(arrangement: Path, sequences: Path | None) -> Kit:
    """From an arrangement in Dorado's format. The FASTA adds to the built-in barcodes."""
    text = read_text(arrangement, "barcode arrangement")
    barcodes = {**_tables()["barcodes"], **(_read_barcodes(sequences) if sequences else {})}
    try:
        document = tomli.loads(text)
        table, scoring = document.get("arrangement"), document.get("scoring", {})
        if not isinstance(table, dict) or not isinstance(scoring, dict):
            raise UsageError(
                f"{arrangement} needs an [arrangement] table, and may have a [scoring] table. "
                "See docs/barcodes.md."
            )
        return _kit(table, scoring, barcodes)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{arrangement} is not valid TOML: {cause(error)}.") from error
    except _BadKeyError as error:
        key, problem = error.args
        found = re.search(rf"^[ \t]*{re.escape(key)}[ \t]*=", text, re.MULTILINE)
        line = f", line {len(text[: found.end()].splitlines())}" if found else ""
        raise UsageError(f"{arrangement}{line}: {quoted(key)} {problem}.") from error


class _BadKeyError(Exception):
    """A key of an arrangement, and what is wrong with it."""


@cache
def _tables() -> dict[str, Any]:
    return tomli.loads(Path(__file__).with_name("kits.toml").read_text())


@cache
def _built_in_kits() -> dict[str, Kit]:
    kits = {}
    for table in _tables()["arrangements"]:
        barcodes = dict(_tables()["barcodes"])
        barcodes.update({name: barcodes[other] for name, other in table.get("instead", {}).items()})
        for name, last_index in table["kits"].items():
            arrangement = {**table, "name": name, "last_index": last_index}
            kits[name] = _kit(arrangement, table.get("scoring", {}), barcodes)
    return kits


def _is_part(kit: Kit, whole: Kit) -> bool:
    kept = [index for index, name in enumerate(whole.barcode_names) if name in kit.barcode_names]
    masks = tuple(
        replace(mask, barcodes=tuple(mask.barcodes[index] for index in kept))
        for mask in whole.masks
    )
    return kit == replace(whole, name=kit.name, barcode_names=kit.barcode_names, masks=masks)


def _plain(name: str) -> str:
    """The 260 bases a second kits differ from the others only in their speed."""
    return name.upper().replace("_", "-").removesuffix("-260")


def _pair(table: str, kits: tuple[str, ...]) -> Pair:
    for kit in map(_plain, kits):
        for entry in _tables()[table]:
            if kit in entry["kits"]:
                return Pair(entry["front"], entry["rear"])
    return Pair()


def _overlapped(left: str, right: str) -> str:
    """The published flanks repeat the last bases of the adapter next to them."""
    return left + right[max(n for n in range(len(right) + 1) if left.endswith(right[:n])) :]


def _kit(table: Mapping[str, Any], scoring: Mapping[str, Any], barcodes: Mapping[str, str]) -> Kit:
    name = _text(table, "name", r"\w[\w.-]{0,59}", "up to 60 letters, digits, _, . and -")
    first = _number(table, "first_index", 0, 99_999)
    numbers = range(first, _number(table, "last_index", first, first + MOST_BARCODES - 1) + 1)
    double_ended = any(key in table for key in ("mask2_front", "mask2_rear", "barcode2_pattern"))
    masks = tuple(_mask(table, end, numbers, barcodes) for end in (1, 2)[: 1 + double_ended])
    rear_only = table.get("rear_only_barcodes", False)
    if not isinstance(rear_only, bool) or (rear_only and double_ended):
        raise _BadKeyError("rear_only_barcodes", "must be true or false, and false with a mask2")
    if table.get("rna_barcodes"):
        raise _BadKeyError("rna_barcodes", "is not supported: edged finds DNA barcodes only")
    owners: dict[tuple[str, ...], int] = {}
    for index, number in enumerate(numbers):
        owner = owners.setdefault(tuple(mask.barcodes[index] for mask in masks), number)
        if owner != number:
            problem = f"gives barcodes {owner} and {number} the same bases. Correct one of them"
            raise _BadKeyError("barcode1_pattern", problem)
    names, garbled_front = (
        tuple(map(barcode_name, numbers)),
        name in _CLICK_CHEMISTRY_KITS and bool(masks[0].rear),
    )
    return Kit(name, names, masks, _scoring(scoring), rear_only, garbled_front)


def _mask(table: Mapping[str, Any], end: int, numbers: range, barcodes: Mapping[str, str]) -> Mask:
    flank = f"[ACGTacgt]{{0,{LONGEST_FLANK_BASES}}}", f"up to {LONGEST_FLANK_BASES} of A, C, G, T"
    front, rear = (_text(table, f"mask{end}_{side}", *flank).upper() for side in ("front", "rear"))
    if not front and not rear:
        raise _BadKeyError(f"mask{end}_front", f"and mask{end}_rear are both empty. Give a flank")
    key = f"barcode{end}_pattern"
    pattern = _text(table, key, r"[!-$&-~]{0,60}%0?\d?[id]", "a name and a number, like BC%02i")
    names = [(pattern % number).upper() for number in numbers]
    for name in names:
        if name not in barcodes:
            problem = f"names {name}, which is neither built in nor in the FASTA of barcodes"
            raise _BadKeyError(key, f"{problem}. Add it there, or change the indexes")
        if len(barcodes[name]) != len(barcodes[names[0]]):
            raise _BadKeyError(key, f"names {names[0]} and {name}, which must be equally long")
    return Mask(front, tuple(barcodes[name] for name in names), rear)


def _scoring(table: Mapping[str, Any]) -> Scoring:
    kinds = {field.name: field.type for field in fields(Scoring)}
    for key, value in table.items():
        if key not in kinds:
            raise _BadKeyError(key, f"is not a key of [scoring]. Those are {', '.join(kinds)}")
        if kinds[key] is int:
            _number(table, key, 0, _MOST_SCORING_BASES)
        elif type(value) not in (int, float) or not 0 <= value <= 1:
            raise _BadKeyError(key, "must be a number from 0 to 1")
    return Scoring(**table)


def _text(table: Mapping[str, Any], key: str, pattern: str, described: str) -> str:
    value = table.get(key)
    if not isinstance(value, str) or not re.fullmatch(pattern, value.strip(), re.ASCII):
        raise _BadKeyError(key, f"must be given, in quotes, as {described}")
    return value.strip()


def _number(table: Mapping[str, Any], key: str, least: int, most: int) -> int:
    value = table.get(key)
    if type(value) is not int or not least <= value <= most:
        raise _BadKeyError(key, f"must be given as a whole number from {least} to {most}")
    return value


def _read_barcodes(path: Path) -> dict[str, str]:
    barcodes: dict[str, str] = {}
    lines: dict[str, int] = {}
    name = ""
    for number, line in enumerate(read_text(path, "FASTA of barcodes").upper().split("\n"), 1):
        line, where = line.strip(), f"{path}, line {number}"
        if line.startswith(">"):
            name = "".join(line[1:].split()[:1])
            if not name or name in lines:
                raise UsageError(f"{where}: give every barcode a name of its own, such as >BC01.")
            barcodes[name], lines[name] = "", number
        elif line and line[0] not in ";#":
            bases = "".join(line.split())
            if not name or bases.strip("ACGT"):
                expected = "only A, C, G and T" if name else "a name, such as >BC01"
                raise UsageError(f"{where}: expected {expected}, but found {quoted(line)}.")
            barcodes[name] += bases
    for name, bases in barcodes.items():
        if not 0 < len(bases) <= LONGEST_BARCODE_BASES:
            raise UsageError(
                f"{path}, line {lines[name]}: {quoted(name)} has {len(bases)} bases. "
                f"Give 1 to {LONGEST_BARCODE_BASES}, without the flanks."
            )
    if not barcodes:
        raise UsageError(f"{path} holds no barcodes. Check that it is the right file.")
    return barcodes
