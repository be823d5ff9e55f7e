import re

from hypothesis import given
from hypothesis import strategies as st

from edged.core import text

ANY_TEXT = st.text(st.characters(exclude_categories=())) | st.sampled_from(
    ["../..", "=cmd()", " @x", "a\tb\nc", "\udcff", "-1"]
)


@given(ANY_TEXT)
def test_any_text_is_harmless_where_it_goes(value):
    assert re.fullmatch("[A-Za-z0-9][A-Za-z0-9-]{0,39}", text.path_word(value))
    assert re.fullmatch("[!#-<>-~]+", text.header_word(value))
    cell = text.table_cell(value)
    assert cell[0] not in "=+-@"
    assert len(cell.encode().splitlines()) == 1
    assert not set(cell) & set('\t"')


@given(ANY_TEXT)
def test_an_id_keeps_its_spelling_when_read_back(value):
    assert text.identifier(text.identifier(value)) == text.identifier(value)


def test_numbers_in_names_sort_by_value():
    assert sorted(["a_10", "a_2", "b_1"], key=text.natural_order) == ["a_2", "a_10", "b_1"]
