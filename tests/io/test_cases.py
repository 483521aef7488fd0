"""One small input for each kind of file that is easily misread, from ``$CASES_ROOT``."""

import pytest

from pyg_planetoid import read_graph
from pyg_planetoid.io.vectors import read_vectors
from tests.files import labels_by_name, links, shared_folder

pytestmark = pytest.mark.filterwarnings("ignore::pyg_planetoid.io.table.FileWarning")


@pytest.fixture
def case(monkeypatch):
    return lambda name: monkeypatch.chdir(shared_folder("CASES_ROOT") / name)


def unweighted(text):
    return dict.fromkeys(text.split(), 1)


RING = unweighted("1-2 2-3 3-4 4-5 5-6 6-7 7-8 1-8")
EDGES = {
    "adjacency-list": ("ring.adjlist", unweighted("0-1 1-2 2-3 3-4 0-4")),
    "ends-not-first": ("rels.csv", unweighted("f1-p1 f1-p2 f2-p1 f2-p3 f3-p3")),
    "float-ids": ("edges.txt", unweighted("0-1 1-2 0-2 2-3")),
    "graphml-names": ("g.graphml", unweighted("ash-elm elm-fir")),
    "id-and-name-columns": ("edges.csv", unweighted("1-2 2-3 1-3")),
    "mirror-rounding": ("edges.csv", {"ash-elm": 0.3, "elm-fir": 1}),
    "networkx-edge-dicts": ("g.edgelist", {"0-1": 2.5, "1-2": 1, "0-2": 4, "2-3": 7}),
    "no-break-space": ("edges.csv", {"Ada Moor-Ben": 1, "Ben-Cat": 1, "Ada Moor-Cat": 1}),
    "other-format-message": ("g.mat", unweighted("0-1 1-2")),
    "pandas-number-header": ("edges.csv", unweighted("11-12 12-13 11-13 13-14 14-15")),
    "r-write-table": ("edges.txt", unweighted("1-2 2-3 1-3 3-4 4-5 1-5")),
    "size-line": ("graph.mm", {"1-2": 0.5, "2-3": 1.5, "3-4": 2}),
}
LABELS = {
    "float-ids": ("edges.txt", {"0": "red", "3": "blue"}),
    "graphml-names": ("g.graphml", {"ash": "x", "fir": "y"}),
    "one-hot-labels": ("edges.csv", dict(zip("012345", "004499", strict=True))),
    "tables-without-names": ("edges.csv", dict(zip("012345", "000111", strict=True))),
    "unknown-label-marks": ("edges.csv", {"0": "0", "5": "1"}),
}


@pytest.mark.parametrize("name", EDGES)
def test_edges(case, name):
    case(name)
    file, expected = EDGES[name]
    data = read_graph(file)
    assert links(data) == pytest.approx(expected)
    assert data.num_nodes == len({node for pair in expected for node in pair.split("-")})


@pytest.mark.parametrize("name", LABELS)
def test_labels(case, name):
    case(name)
    file, expected = LABELS[name]
    assert labels_by_name(read_graph(file, labels="labels.csv")) == expected


def test_dates(case):
    case("dates")
    x = read_graph("edges.csv", features="nodes.csv").x
    assert (x.shape, x[0, 0]) == ((5, 1), 19753)


def test_edge_type_first(case):
    case("edge-type-first")
    with pytest.raises(ValueError, match=r"Column '3' holds nodes too.*--source-column"):
        read_graph("edges.txt")
    assert links(read_graph("edges.txt", source_column=2, target_column=3)) == RING


def test_label_lists(case):
    case("label-lists")
    data = read_graph("edges.csv", labels="labels.csv", multi_label=True)
    assert data.class_names == ["7", "8", "9"]
    assert data.y.tolist() == [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 0, 1]]


def test_matrix_as_edges(case):
    case("matrix-as-edges")
    with pytest.raises(ValueError, match="adjacency matrix"):
        read_graph("edges.csv")


def test_name_column_elsewhere(case):
    case("name-column-elsewhere")
    given = {"features": "nodes.csv", "label_column": "adult"}
    with pytest.raises(ValueError, match=r"'new_id' holds more.*--node-column"):
        read_graph("edges.csv", **given)
    data = read_graph("edges.csv", node_column="new_id", **given)
    assert labels_by_name(data) == {str(node): str(node > 2) for node in range(6)}


def test_two_mode_ids(case):
    case("two-mode-ids")
    with pytest.raises(ValueError, match=r"numbered apart.*--edges user:item=out.clubs"):
        read_graph("out.clubs")
    data = read_graph({("person", "club"): "out.clubs"}, directed=True)
    assert (data["person"].num_nodes, data["club"].num_nodes, data.num_edges) == (3, 2, 5)


def test_vector_in_one_cell(case):
    case("vector-in-one-cell")
    x = read_graph("edges.csv", labels="nodes.tsv", features="nodes.tsv").x
    assert x.shape == (6, 6)
    assert x[[0, 3]].tolist() == [[1, 0, 0, 0, 0, 1], [0, 0, 1, 1, 0, 0]]


def test_vectors_first_row(case):
    case("vectors-first-row")
    names, vectors = read_vectors("v.txt")
    assert (names, vectors[0].tolist()) == (["ash", "elm", "fir", "oak"], [1, 0])
