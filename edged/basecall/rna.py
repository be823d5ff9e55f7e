"""Finds where a direct RNA read's DNA adapter ends. The network knows only RNA."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edged.core.types import Read

# For each chemistry, the first sample to look at and the raw level that RNA lies above.
_START_AND_LEVEL = {"rna004": (1000, 700), "rna002": (3500, 550)}
_KITS_WITH_RNA_ADAPTERS = ("SQK-DRB004-24",)  # which hold the barcode, and must be called
_WINDOW_SAMPLES, _HOP_SAMPLES = 250, 50
_COMPARED_WINDOWS = 5
_CLEAR_RISE, _LEAST_RISE = 150, 125  # in raw units
_BATCH_WINDOWS = 128  # the adapter is short, so most of a read is never looked at


def adapter_samples(read: Read, sample_type: str) -> int:
    """Where the running median first steps up to the poly(A) tail. 0 if it never does."""
    if read.run.sequencing_kit.strip().upper() in _KITS_WITH_RNA_ADAPTERS:
        return 0
    first_sample, rna_level = _START_AND_LEVEL[sample_type]
    starts = np.arange(first_sample + _HOP_SAMPLES, 3 * len(read.signal) // 4, _HOP_SAMPLES)
    earlier, middle = _COMPARED_WINDOWS - 1, (_WINDOW_SAMPLES - 1) // 2
    for first in range(earlier, len(starts), _BATCH_WINDOWS):
        batch = starts[first - earlier : first + _BATCH_WINDOWS]
        windows = sliding_window_view(read.signal, _WINDOW_SAMPLES)[batch]
        medians = np.partition(windows, middle, axis=1)[:, middle].astype(np.int32)
        recent = sliding_window_view(medians, _COMPARED_WINDOWS)
        highest = recent.max(axis=1)
        needed = np.where(highest > rna_level, _LEAST_RISE, _CLEAR_RISE)
        rising = recent.argmax(axis=1) > recent.argmin(axis=1)
        if len(found := np.flatnonzero(rising & (highest - recent.min(axis=1) > needed))):
            return int(batch[earlier + found[0]])
    return 0
