import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from pyg_planetoid.data.encoding import match_columns
from pyg_planetoid.io.read_graph import read_features

EDGES = "a,b\nb,c\nc,a\n"
TEXTS = ["Graphs, graphs and more GRAPHS!", "Walks on graphs\nand their uses", "Of cats and dogs"]
TABLE = f"""node,age,town,about
c,,Oslo,"{TEXTS[2]}"
a,31,oslo,"{TEXTS[0]}"
b,-4.5,New York,"{TEXTS[1]}"
"""


def test_numbers_categories_and_text(read):
    data = read(EDGES, features=TABLE)
    kinds = [column["kind"] for column in data.feature_encoding["columns"]]
    assert kinds == ["number", "category", "text"]
    assert data.x[:, :3].tolist() == [[31, 0, 1], [-4.5, 1, 0], [31, 0, 1]]
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(TEXTS).toarray()
    np.testing.assert_allclose(data.x[:, 3:], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.200,25", "2"], [1.5, 1200.25, 2]),
        (["1,200.5", "$3", "−4"], [1200.5, 3, -4]),
        (["1\u00a0200,5", "12", "1e3"], [1200.5, 12, 1000]),
        (["12 %", "7,5%", "0"], [12, 7.5, 0]),
        (["1.125", "900", "2.5"], [1.125, 900, 2.5]),
        (["1.500", "900.000", "12.250"], [1.5, 900, 12.25]),
        (["TRUE", "false", "n/a"], [1, 0, 1]),
        (["1970-01-02", "1970-01-03T12:00", "1971-01-01"], [1, 2.5, 365]),
        (["1970/01/02", "3 Jan 1970 12:00", "January 1st, 1971"], [1, 2.5, 365]),
        (["1970-01-02 00:00:00 UTC", "1970-01-03 13:00 GMT+01:00", "01-Jan-1971"], [1, 2.5, 365]),
        (["02/01/1970", "13/01/1970", "1/2/1970"], [1, 12, 31]),
        (["01/02/1970", "1/13/1970 12:00 PM", "2/1/1970"], [1, 12.5, 31]),
        (["02.01.1970", "03.01.1970", "1.2.1970"], [1, 2, 31]),
        (["(1,200.50)", "($3.00)", "4.5-"], [-1200.5, -3, -4.5]),
        (["12 kg", "7.5 kg", "-$3"], [12, 7.5, -3]),
    ],
)
def test_ways_to_write_numbers(read, cells, values):
    rows = "".join(f"{name};{cell}\n" for name, cell in zip("abc", cells, strict=True))
    assert read(EDGES, features="node;v\n" + rows).x[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,v\na,1\nb,about 2\nc,3\n", "line 3: 'about 2' in column 'v' is not a number"),
        ("node,v\na,1\nb,inf\nc,3\n", "line 3: 'inf'"),
        ("node;v\na;1\nb;1,234\nc;3\n", "line 3: '1,234'.*decimal comma"),
        ("node;v\na;900\nb;1.200\nc;12.345\n", "line 3: '1.200'.*thousands mark"),
        ("node,v\na,1/2/2020\nb,3/4/2020\nc,\n", "line 2.*a date like 2024-01-31"),
        ("node,v\na,13/01/2020\nb,01/13/2020\nc,\n", "line 2: '13/01/2020'.*is not a date"),
        ("node,v\na,2020-01-02 10:00 EST\nb,2020-01-03\nc,\n", "line 2.*is not a date"),
        ("node;v\na;1,0,0\nb;0,1\nc;0,0,1\n", "line 3: the lists in column 'v' differ"),
        ("node;v\na;[1 ... 2]\nb;[3 ... 4]\n", "line 2: '...' in column 'v' is no number"),
        ("node,v\na,1\nb,2\nc,3\na,4\n", "line 5: node 'a' already has a row"),
        ("node,v,v\na,1,2\n", "two columns called 'v'"),
        ("node,u,v,w\na,1,2,3\nb,1\n", "line 3: 2 cells"),
    ],
)
def test_errors(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(EDGES, features=text)


def test_column_types(read):
    text = "node,zip,phone\na,10,1\nb,20,2\nc,10,x\n"
    data = read(EDGES, features=text, column_types={"ZIP": "category", "phone": "ignore"})
    assert data.x.tolist() == [[1, 0], [0, 1], [1, 0]]
    with pytest.raises(ValueError, match="'column_types' holds 'date'"):
        read(EDGES, features=text, column_types={"zip": "date"})


def test_a_node_without_a_row_is_like_one_with_empty_cells(read):
    text = "node,year,flag,town\nc,1990,1,Oslo\na,1980,1,Rome\n"
    data = read(EDGES, features=text, note="no row for 1 node")
    assert data.x.tolist() == [[1980, 1, 0, 1], [1990, 0, 0, 0], [1990, 1, 1, 0]]
    assert torch.equal(read(EDGES, features=text + "b,,,\n").x, data.x)
    assert torch.equal(read(EDGES, features=text, model=data, note="no row").x, data.x)


def test_a_period_after_a_category(read):
    data = read(EDGES, features="node,kind\na,red\nb,Red.\nc,Acme Inc.\n")
    assert data.feature_encoding["columns"][0]["values"] == ["acme inc.", "red"]
    again = read(EDGES, features="node,kind\na,red.\nb,red.\nc,Acme Inc.\n", model=data)
    assert again.x.tolist() == data.x.tolist() == [[0, 1], [0, 1], [1, 0]]


def test_dates_that_a_spreadsheet_has_turned_into_numbers(read):
    dates = "node,joined\na,2024-01-31\nb,2023-03-15\nc,\n"
    serials = "node,joined\na,45322\nb,45000\nc,\n"
    dated, counted = (read(EDGES, features=text) for text in (dates, serials))
    with pytest.raises(ValueError, match=r"line 2.*plain numbers, such as '45322'.*on dates"):
        read(EDGES, features=serials, model=dated)
    with pytest.raises(ValueError, match=r"line 2.*holds dates.*on plain numbers"):
        read(EDGES, features=dates, model=counted)
    with pytest.raises(ValueError, match="'joined' holds plain numbers"):
        match_columns(counted.x, counted.feature_encoding, dated.feature_encoding)
    assert read(EDGES, features="node,joined\na,\nb,\nc,\n", model=dated).x[0] == 19753


def test_the_class_is_never_a_feature(read):
    table = "a,1,0,red\nb,0,1,blue\nc,1,1,red\n"
    expected = [[1, 0], [0, 1], [1, 1]]
    assert read(EDGES, labels=table, features=table, note="last column").x.tolist() == expected
    data = read(EDGES, labels="a,red\nb,blue\n", features=table, note="is the class, not a feature")
    assert (data.x.tolist(), data.y.tolist()) == (expected, [1, 0, -1])


@pytest.mark.parametrize("end", ["", ".0"])
def test_numbered_classes_are_known_by_their_column_name(read, end):
    labels, table = "node,team\na,1\nb,0\n", f"node,team,age\na,1{end},5\nb,0{end},6\nc,1{end},7\n"
    data = read(EDGES, labels=labels, features=table, note="'team' is the class")
    assert data.x.tolist() == [[5], [6], [7]]


def test_years_as_a_header(read):
    data = read(EDGES, features="country,2019,2020\na,1,2\nb,3,4\nc,5,6\n", note="for a header")
    assert data.x.tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    "text", ["a,1,2\nb,3\nc,5,6\n", "a,Oslo,red\nb,red\nc,Rome,red\n", "a,Oslo,1\nb,2\nc,Rome,3\n"]
)
def test_a_short_row_that_may_lack_any_cell(read, text):
    with pytest.raises(ValueError, match="line 3: a cell is missing"):
        read(EDGES, features="node,u,v\n" + text)


@pytest.mark.parametrize(
    "text",
    [
        "a,31,0\nb,45{}\nc,52,0\n",
        "a,1,red\nb,3{}\nc,5,blue\n",
        "a,Oslo,red\nb,Oslo{}\nc,Rome,blue\n",
        "a,Oslo,red\nb,Bern{}\nc,Rome,red\n",
    ],
)
def test_a_short_row_that_can_only_lack_its_last_cell(read, text):
    short, whole = (read(EDGES, features="node,u,v\n" + text.format(end)) for end in ("", ","))
    assert torch.equal(short.x, whole.x)


def test_wide_features_stay_sparse(read):
    edges = "".join(f"{i},{i + 1}\n" for i in range(999))
    table = "node,tag\n" + "".join(f"{i},t{i // 2:03}\n" for i in range(1000))
    x = read(edges, features=table).x
    assert x.layout == torch.sparse_csr
    assert torch.equal(x.to_dense(), torch.eye(500).repeat_interleave(2, dim=0))


def test_new_rows_are_matched_by_column_name(read, write):
    data = read(EDGES, features=TABLE)
    model = SimpleNamespace(feature_encoding=json.loads(json.dumps(data.feature_encoding)))
    text = f"Who;About;extra;TOWN;Age\nnew;{TEXTS[0]} unseen;1;OSLO;\nother;;2;Rome;7\n"
    with pytest.warns(UserWarning, match="knows no 'town' like 'rome'"):
        new = read_features(write("new.csv", text), model)
    assert new.node_names == ["new", "other"]
    assert torch.equal(new.x[0], data.x[0])
    assert new.x[1].tolist() == [7] + [0] * (data.x.size(1) - 1)
    with pytest.raises(ValueError, match=r"lacks columns.*'town', 'about'"):
        read_features(write("new.csv", "node,age\nnew,3\n"), model)


def test_a_feature_never_names_the_new_nodes(read, write):
    model = read(EDGES, features="node,age,name\na,1,x\nb,2,y\nc,3,x\n")
    for text in ("name,age,who\nx,7,Jo\nx,8,Al\n", "label,name,age,who\n,x,7,Jo\n,x,8,Al\n"):
        new = read_features(write("new.csv", text), model)
        assert (new.node_names, new.x.tolist()) == (["Jo", "Al"], [[7, 1, 0], [8, 1, 0]])
    with pytest.warns(UserWarning, match="no column of names"):
        new = read_features(write("new.csv", "age,name\n7,x\n7,y\n"), model)
    assert (new.node_names, new.x.tolist()) == (["1", "2"], [[7, 1, 0], [7, 0, 1]])


def test_a_further_column_without_a_header_is_refused(read, write):
    model = read(EDGES, features="a,1,2\nb,3,4\nc,5,6\n")
    with pytest.raises(ValueError, match="column 4 is one too many"):
        read_features(write("new.csv", "d,9,1,2\n"), model)


def test_the_order_of_day_and_month_is_given_once_and_saved(read, write):
    text = "node,v\na,03/04/1970\nb,04/03/1970\nc,\n"
    with pytest.raises(ValueError, match=r"line 2: '03/04/1970'.*NAME=day-first"):
        read(EDGES, features=text)
    assert read(EDGES, features=text, column_types={"v": "month-first"}).x[:2, 0].tolist() == [
        62,
        92,
    ]
    model = read(EDGES, features=text, column_types={"v": "day-first"})
    assert read_features(write("new.csv", "node,v\nd,02/01/1970\n"), model).x.tolist() == [[1]]


@pytest.mark.parametrize(
    "style", ["{},{},{}", "{} {} {}", "[{}, {}, {}]", "[ {}\n  {} {} ]", "({};{};{})", "{}|{}|{}"]
)
def test_a_vector_in_one_cell(read, write, style):
    vectors = [[0.5, -1, 0], [0, 0, 1e3], [2, 2, 2]]
    rows = (f'{name},"{style.format(*v)}"\n' for name, v in zip("abc", vectors, strict=True))
    data = read(EDGES, features=(text := "node,z\n" + "".join(rows)))
    assert data.x.tolist() == read_features(write("new.csv", text), data).x.tolist() == vectors
    with pytest.raises(ValueError, match="longer than the model's"):
        read_features(write("new.csv", 'node,z\nd,"1 2 3 4"\n'), data)


def test_one_column_tells_the_decimal_mark_of_another(read):
    for mark, group in (".,", ",."):
        text = f"node;pay;rate\na;1{group}200;0{mark}5\nb;80{group}970;1\nc;2{group}000;2\n"
        assert read(EDGES, features=text).x[:, 0].tolist() == [1200, 80970, 2000]
    text = "node;v\na;1,500\nb;2\nc;3\n"
    with pytest.raises(ValueError, match="NAME=decimal-point or decimal-comma"):
        read(EDGES, features=text)
    styles = ({"v": "decimal-point"}, {"v": "decimal-comma"})
    assert [read(EDGES, features=text, column_types=s).x[0, 0] for s in styles] == [1500, 1.5]


def test_the_cells_can_be_kept(read):
    table = "node,label,town\nc,x,Oslo \na,y,ROME\n"
    cells = read(EDGES, labels=table, features=table, cells=True, note="no row").feature_cells
    assert (cells.titles, cells.take(np.array([2, 1, 0]))) == (["town"], [["Oslo", "", "ROME"]])


def test_sets_of_ids_are_words(read):
    data = read(EDGES, features='node,tags\na,"1,5,9"\nb,"5,7,9,11"\nc,"1,7,11"\n')
    assert data.feature_encoding["columns"][0]["values"] == ["1", "11", "5", "7", "9"]


def test_an_encoding_that_took_vectors_for_words_still_applies(write):
    column = {"name": "z", "kind": "text", "values": ["0", "1"], "weights": [1, 1]}
    model = SimpleNamespace(feature_encoding={"columns": [column]})
    assert read_features(write("new.csv", "node;z\nd;0,0,0\n"), model).x.tolist() == [[1, 0]]


RING = "".join(f"n{i},n{(i + 1) % 200}\n" for i in range(200))
KNOWN = "".join(f"n{i},{'xy'[i % 2]}\n" for i in range(40))


@pytest.mark.parametrize(
    "cell",
    [
        lambda i: i % 2 if i < 40 else "",
        lambda i: ["yes", "no"][i % 2] if i < 36 or i % 20 == 0 else "",
        lambda i: ["yes", "no"][i % 2] if i < 40 else "unknown",
        lambda i: i % 2 if i < 40 else -1,
        lambda i: i % 2 if i < 40 else 0,
        lambda i: int(i < 16 and i % 2),
    ],
)
def test_a_column_filled_on_the_labelled_rows_is_left_out(read, cell):
    table = "node,code,age\n" + "".join(f"n{i},{cell(i)},{i % 7 or ''}\n" for i in range(200))
    data = read(RING, labels=KNOWN, features=table, note="left out 'code', filled only")
    assert [column["name"] for column in data.feature_encoding["columns"]] == ["age"]
    kept = read(RING, labels=KNOWN, features=table, column_types={"code": "category"})
    assert len(kept.feature_encoding["columns"]) == 2


def test_a_table_about_the_labelled_nodes_alone_gives_no_features(read):
    table = "node,code\n" + "".join(f"n{i},{i % 2}\n" for i in range(100, 140))
    known = "".join(f"n{i},{'xy'[i % 2]}\n" for i in range(100, 140))
    assert read(RING, labels=known, features=table, note="left out 'code'").x is None


def test_a_table_about_one_kind_of_node_is_kept(read):
    table = "node,age\n" + "".join(f"n{i},{i}\n" for i in range(55))
    assert read(RING, labels=KNOWN, features=table, note="no row for 145").x[54] == 54
