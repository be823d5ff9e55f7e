"""Predicted against observed error of base qualities: accuracy.py CALLS.fastq REFERENCE.fasta"""

import argparse
import itertools
from pathlib import Path
from typing import NamedTuple

import mappy
import numpy as np
from numpy.typing import NDArray

EDGES = (1, 5, 10, 15, 20, 25, 51)


class Row(NamedTuple):
    qualities: str
    bases: int
    predicted: float  # Phred
    observed: float


def errors_by_base(hit: mappy.Alignment, sequence: str, reference: str) -> NDArray[np.float64]:
    """Along the reference's strand. A deletion counts once, half for each base beside it."""
    errors = np.zeros(len(sequence))
    query = target = 0
    for length, operation in hit.cigar:
        if operation == 0:
            pairs = zip(
                sequence[query : query + length], reference[target : target + length], strict=True
            )
            errors[query : query + length] += [ours != theirs for ours, theirs in pairs]
        elif operation == 1:
            errors[query : query + length] += 1
        else:
            errors[query - 1 : query + 1] += 0.5
        query += length * (operation != 2)
        target += length * (operation != 1)
    return errors


def quality_table(calls: Path, reference: Path) -> list[Row]:
    """The last row is for all bases together."""
    aligner = mappy.Aligner(str(reference), preset="map-ont")
    all_qualities, all_errors = [], []
    for _, sequence, quality in mappy.fastx_read(str(calls)):
        if hit := next((hit for hit in aligner.map(sequence) if hit.is_primary), None):
            aligned = sequence[hit.q_st : hit.q_en]
            aligned = aligned if hit.strand > 0 else mappy.revcomp(aligned)
            errors = errors_by_base(hit, aligned, aligner.seq(hit.ctg, hit.r_st, hit.r_en))
            all_errors.append(errors[:: hit.strand])
            all_qualities.append(np.frombuffer(quality[hit.q_st : hit.q_en].encode(), np.uint8))
    qualities, errors = np.concatenate(all_qualities) - 33.0, np.concatenate(all_errors)
    rows = []
    for low, high in [*itertools.pairwise(EDGES), (EDGES[0], EDGES[-1])]:
        if (chosen := (qualities >= low) & (qualities < high)).any():
            rates = (10 ** (-qualities[chosen] / 10)).mean(), max(errors[chosen].mean(), 1e-9)
            rows.append(Row(f"{low}-{high - 1}", int(chosen.sum()), *(-10 * np.log10(rates))))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path)
    parser.add_argument("reference", type=Path)
    arguments = parser.parse_args()
    print("quality    bases  predicted  observed")
    for row in quality_table(arguments.calls, arguments.reference):
        print(f"{row.qualities:7} {row.bases:8,} {row.predicted:10.1f} {row.observed:9.1f}")


if __name__ == "__main__":
    main()
