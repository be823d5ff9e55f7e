import numpy as np
import pytest

from edged.analysis.matching import Panel, Pattern, letters_of
from tests.support import need
from tools.bench_reads import with_errors

WILDCARDS = [("N", base) for base in "ACGT"]


def bases(length, random, alphabet="ACGT"):
    return "".join(random.choice(list(alphabet), length))


def edlib_edits(pattern, text, mode):
    if not text:
        return len(pattern)
    return need("edlib").align(pattern, text, mode, additionalEqualities=WILDCARDS)["editDistance"]


@pytest.mark.parametrize("length", [1, 7, 24, 63, 64, 65, 90, 128, 129, 200])
def test_a_pattern_of_any_number_of_words_agrees_with_edlib(length):
    random = np.random.default_rng(length)
    for _ in range(40):
        pattern = bases(length, random, "ACGTACGTN")
        copy = with_errors(pattern.replace("N", "G"), random.uniform(0.5, 1), random)
        text = bases(random.integers(30), random) + copy + bases(random.integers(30), random)
        start = int(random.integers(min(len(text), 40) + 1))
        match = Pattern(pattern).find(letters_of(text), start, len(text))
        assert match.edits == edlib_edits(pattern, text[start:], "HW")
        assert match.edits == edlib_edits(pattern, text[match.start : match.end], "NW")
        assert start <= match.start <= match.end <= len(text)
        assert Pattern(pattern).least_edits(letters_of(text)) == edlib_edits(pattern, text, "HW")


@pytest.mark.parametrize("length", [1, 39, 64])
def test_a_panel_agrees_with_edlib(length):
    random = np.random.default_rng(length)
    for count in range(1, 40):
        patterns = [bases(length, random) for _ in range(count)]
        text = bases(count - 1, random) + with_errors(patterns[-1], 0.8, random)[: 2 * count - 2]
        expected = [edlib_edits(pattern, text, "HW") for pattern in patterns]
        assert Panel(patterns).least_edits(letters_of(text)).tolist() == expected


def test_every_copy_is_found_once_with_its_wrong_end_bases():
    text = "GATTACAGT" + "C" * 20 + "GATTACAGT" + "C" * 20 + "TATTACAGA" + "C" * 20
    assert Pattern("GATTACAGT").find_all(letters_of(text), 10, 2) == [(0, 29, 38), (2, 58, 67)]
