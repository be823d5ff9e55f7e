from hypothesis import given
from hypothesis import strategies as st

from edged.analysis.edit_distance import edit_distance
from tests.support import need

SEQUENCES = st.text("ACGT", min_size=1, max_size=80)


@given(SEQUENCES, SEQUENCES)
def test_it_agrees_with_edlib(first, second):
    assert edit_distance(first, second) == need("edlib").align(first, second)["editDistance"]
