import numpy as np
import pyarrow as pa
import pytest

from pyg_planetoid.io.cells import parse_numbers


def parse(*cells, style=None):
    return parse_numbers(pa.chunked_array([cells], pa.string()), style)


def test_a_weekday_does_not_settle_the_order_of_day_and_month():
    expected = parse("2024-04-03", "2024-06-13").values.tolist()
    assert parse("Wed 03/04/2024", "Thursday, 13/06/2024").values.tolist() == expected
    assert parse("Wed 03/04/2024").settled_by == ("day-first", "month-first")
    assert parse("Wed 03/04/2024", style="day-first").values[0] == expected[0]


@pytest.mark.parametrize("other", ["900 €", " 900", "n/a", None])
def test_a_point_may_mark_thousands_whatever_else_the_column_holds(other):
    assert parse("1.200", "40", other).bad.tolist() == [0]
    for style, value in ("decimal-comma", 1200), ("decimal-point", 1.2):
        numbers = parse("1.200", "40", other, style=style)
        assert numbers.values[0] == value
        assert not len(numbers.bad)
