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


@pytest.mark.parametrize("style", [None, "day-first"])
@pytest.mark.parametrize("cell", ["05-May-65", "24.01.31", "1/31/99", "Wed 5 May 65 10:30+0100"])
def test_a_year_of_either_century_is_refused(cell, style):
    numbers = parse("31.01.2024", cell, "1.2.2024", style=style)
    assert numbers.bad.tolist() == [1]
    assert "century" in numbers.problem


def test_an_early_two_digit_year_needs_a_clear_order():
    expected = parse("2015-01-24 10:30").values.tolist()
    for cell, style in ("24-Jan-15", None), ("1/24/15", None), ("24.01.15", "day-first"):
        assert parse(f"{cell} 10:30", style=style).values.tolist() == expected
    for cell in "24.01.15", "05.05.15":
        assert "order of day, month and year" in parse(cell).problem


@pytest.mark.parametrize("other", ["900 €", " 900", "n/a", None])
def test_a_point_may_mark_thousands_whatever_else_the_column_holds(other):
    assert parse("1.200", "40", other).bad.tolist() == [0]
    for style, value in ("decimal-comma", 1200), ("decimal-point", 1.2):
        numbers = parse("1.200", "40", other, style=style)
        assert numbers.values[0] == value
        assert not len(numbers.bad)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["₹5", "₹70"], [5, 70]),
        (["R$ 5,50", "-R$ 7,00"], [5.5, -7]),
        ([" $   -   ", " $   (5.00)", " $ 1,200.00 "], [0, -5, 1200]),
        (["–5", "–7", "3"], [-5, -7, 3]),
        (["50%", "0", "n/a"], [50, 0, np.nan]),
        (["$5", "7"], [5, 7]),
        *(([mark, mark, "5"], [np.nan, np.nan, 5]) for mark in ("\\N", "<NA>", "—", "--")),
    ],
)
def test_numbers_as_spreadsheets_and_databases_write_them(cells, expected):
    numbers = parse(*cells)
    np.testing.assert_array_equal(numbers.values, expected)
    assert not len(numbers.bad)


@pytest.mark.parametrize("cells", [("50%", "0.5"), ("$5", "€5")])
def test_signs_that_differ_are_an_error(read, cells):
    with pytest.raises(ValueError, match=r"line 3: .* currency or % sign"):
        read("a,b\n", features="node,v\na,{}\nb,{}\n".format(*cells))


def test_a_curly_apostrophe_makes_no_new_node(read):
    with pytest.raises(ValueError, match="spell them alike"):
        read("a,b\nb,O'Neil\n", labels="node,label\na,x\nO’Neil,y\n")


@pytest.mark.parametrize("mark", ["–", "#REF!"])
def test_dashes_and_failed_formulas_are_no_classes(read, mark):
    labels = f"node,label\na,x\nb,y\nc,{mark}\n"
    assert read("a,b\nb,c\n", labels=labels, note="unknown label").y.tolist() == [0, 1, -1]


def test_a_missing_mark_in_a_table_of_numbered_nodes_is_an_error(read):
    edges = "".join(f"{n},{n + 1}\n" for n in range(10, 20))
    with pytest.raises(ValueError, match="line 4: 'NULL' stands for a missing node"):
        read(edges, labels="node,label\n10,x\n11,y\nNULL,x\n")
