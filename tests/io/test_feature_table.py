import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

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
        (["1\u00a0200,5", "12 %", "1e3"], [1200.5, 12, 1000]),
        (["1.125", "900", "2.5"], [1.125, 900, 2.5]),
        (["1.500", "900.000", "12.250"], [1.5, 900, 12.25]),
        (["TRUE", "false", "n/a"], [1, 0, 1]),
        (["1970-01-02", "1970-01-03T12:00", "1971-01-01"], [1, 2.5, 365]),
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


def test_a_node_without_a_row_gets_zeros(read):
    data = read(EDGES, features="c,3,4\na,1,2\n", note="no row for 1 node")
    assert data.x.tolist() == [[1, 2], [0, 0], [3, 4]]


def test_the_class_is_never_a_feature(read):
    table = "a,1,0,red\nb,0,1,blue\nc,1,1,red\n"
    expected = [[1, 0], [0, 1], [1, 1]]
    assert read(EDGES, labels=table, features=table, note="last column").x.tolist() == expected
    data = read(EDGES, labels="a,red\nb,blue\n", features=table, note="is the class, not a feature")
    assert (data.x.tolist(), data.y.tolist()) == (expected, [1, 0, -1])


def test_numbered_classes_are_known_by_their_column_name(read):
    labels, table = "node,team\na,1\nb,0\n", "node,team,age\na,1,5\nb,0,6\nc,1,7\n"
    data = read(EDGES, labels=labels, features=table, note="'team' is the class")
    assert data.x.tolist() == [[5], [6], [7]]


def test_years_as_a_header(read):
    data = read(EDGES, features="country,2019,2020\na,1,2\nb,3,4\nc,5,6\n", note="for a header")
    assert data.x.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_short_row_is_named(read):
    read(EDGES, features="node,u,v\na,1,2\nb,3\nc,5,6\n", note="line 3: a cell is missing")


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


def test_columns_matched_by_position_are_named(read, write):
    model = read(EDGES, features="a,1,2\nb,3,4\nc,5,6\n")
    with pytest.warns(UserWarning, match="by position, and column 4 is not used"):
        read_features(write("new.csv", "d,9,1,2\n"), model)
