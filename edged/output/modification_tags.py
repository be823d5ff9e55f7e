"""A call's modified bases as the MM, ML and MN tags of SAM."""

import numpy as np

from edged.core.types import Call


def modification_tags(call: Call) -> str:
    """Joined by tabs, and empty if no model has looked at the call.

    The tags describe the sequence as it was called, so they are the same on either strand of
    an alignment, as long as the record holds the whole sequence.
    """
    if not call.modifications:
        return ""
    letters = np.frombuffer(call.sequence.encode(), np.uint8)
    groups, likelihoods = [], []
    for found in call.modifications:
        # MM counts how many bases of the same kind are passed over before each listed one.
        ranks = np.searchsorted(np.flatnonzero(letters == ord(found.base)), found.positions)
        skips = _listed((np.diff(ranks, prepend=-1) - 1).tolist())
        mode = "?" if found.lists_every_site else "."
        groups += [f"{found.base}+{code}{mode}{skips};" for code in found.codes]
        likelihoods += found.likelihoods.T.ravel().tolist()
    return f"MM:Z:{''.join(groups)}\tML:B:C{_listed(likelihoods)}\tMN:i:{len(letters)}"


def _listed(numbers: list[int]) -> str:
    return ",".join(["", *map(str, numbers)])
