"""Where each channel lies on a flow cell."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class FlowCell:
    name: str
    channels: int
    columns: int
    rows: int
    place: Callable[[int], tuple[int, int]]  # a channel, counted from 0 -> its column and row


def _minion(index: int) -> tuple[int, int]:
    """Eight blocks of four columns. A block's two halves count from the edges to the middle."""
    block, within = divmod(index, 64)
    lower_half, within = divmod(within, 32)
    column, row = divmod(within, 8)
    return 4 * ((block - 1) % 8) + 3 - column, 15 - row if lower_half else row


def _flongle(index: int) -> tuple[int, int]:
    """The two rows at each end are a channel short."""
    index += sum(index >= end for end in (12, 24, 114))
    return index % 13, 9 - index // 13


def _promethion(index: int) -> tuple[int, int]:
    block, within = divmod(index, 250)
    return 10 * block + within % 10, within // 10


MINION = FlowCell("MinION", 512, 32, 16, _minion)
FLONGLE = FlowCell("Flongle", 126, 13, 10, _flongle)
PROMETHION = FlowCell("PromethION", 3000, 120, 25, _promethion)


def flow_cell(product_code: str, highest_channel: int) -> FlowCell:
    if highest_channel > MINION.channels or product_code.upper().startswith("FLO-PRO"):
        return PROMETHION
    is_flongle = product_code.upper().startswith("FLO-FLG") and highest_channel <= FLONGLE.channels
    return FLONGLE if is_flongle else MINION
