import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

from pyg_planetoid import read_graph
from tests.files import edges_by_name, labels_by_name, published

EDGES = "a,b\nb,c\nc,d\nd,a\n"
LABELS = {"a": "red", "b": "blue", "c": "red"}


def test_undirected_weights(read):
    both = {("a", "b"): 5, ("b", "a"): 5, ("c", "c"): 4}
    assert edges_by_name(read("a,b,1\nb,a,2\na,b,2\nc,c,4\n")) == both
    assert edges_by_name(read("a,b,5\nb,a,5\nc,c,4\n")) == both


def test_choosing_and_ignoring_weights(read):
    text = "source,target,weight,calls\na,b,-1,3\n"
    assert read(text, weighted=False).edge_weight is None
    assert read(text, weight_column="Calls").edge_weight.tolist() == [3, 3]


def test_gephi(read):
    edges = "Source,Target,Type,Id,Weight\n1,2,Undirected,0,2\n2,3,Directed,1,3\n3,4,Directed,2,1\n"
    nodes = "Id,Label,party\n1,Ann,left\n2,Bob,right\n3,Cy,left\n4,Di,\n"
    data = read(edges, labels=nodes, directed=True, note="took 'party' for the class")
    assert edges_by_name(data) == {("1", "2"): 2, ("2", "1"): 2, ("2", "3"): 3, ("3", "4"): 1}
    assert labels_by_name(data) == {"1": "left", "2": "right", "3": "left"}

    data = read(edges, labels="Id,Label,party\n1,,left\n2,,right\n3,,\n", note="took 'party'")
    assert data.class_names == ["left", "right"]

    nodes = "Id,Label,party,town\n1,Ann,left,Oslo\n2,Bob,right,Oslo\n3,Cy,left,Rome\n"
    with pytest.raises(ValueError, match=r"which column.*'Label', 'party', 'town'.*label-column"):
        read(edges, labels=nodes)
    assert read(edges, labels=nodes, label_column="TOWN").class_names == ["Oslo", "Rome"]


@pytest.mark.parametrize(
    "text",
    [
        "a,red\nb,blue\nc,red\n",
        "node,label\na,red\nb,blue\nc,red\nd,\n",
        "Node ID;Class\r\na; red\r\nd\r\nb;blue \r\n;\r\nc;red\r\na;red",
        "Our own labels\n\nid team\na red\nb   blue\nc red\nd\n",
        "label\tname\tremarks\nred\ta\t\nblue\tb\tsure\nred\tc\t\n",
        "d,\na,red\nb,blue\nc,red\n",
        ",node,team\n0,a,red\n1,b,blue\n2,c,red\n",
        "label,person\nred,a\nblue,b\nred,c\n",
        ",person,label\n0,a,red\n1,b,blue\n2,c,red\n",
        "id,name,class\n1,a,red\n2,b,blue\n3,c,red\n",
    ],
)
def test_ways_to_write_labels(read, text):
    data = read(EDGES, labels=text)
    assert labels_by_name(data) == LABELS
    assert (data.num_nodes, data.class_names) == (4, ["blue", "red"])


@pytest.mark.parametrize("header", ["Who,Team", ",team"])
def test_a_header_in_other_words(read, header):
    data = read(EDGES, labels=f"{header}\na,red\nb,blue\nc,red\nd,blue\n", note="for a header")
    assert labels_by_name(data) == LABELS | {"d": "blue"}


@pytest.mark.parametrize("header", [",person,label", "id,node,label"])
def test_row_numbers_are_not_taken_for_names(read, header):
    labels = f"{header}\n0,3,red\n1,2,blue\n2,0,green\n"
    data = read("0,1\n1,2\n2,3\n", labels=labels)
    assert labels_by_name(data) == {"3": "red", "2": "blue", "0": "green"}


def test_known_names_tell_the_separator(read):
    data = read(
        "Room no 1,Room no 2\n" * 2 + "Room no 2,Hall\n", labels="Room no 1,5\nRoom no 2,6\n"
    )
    assert labels_by_name(data) == {"Room no 1": "5", "Room no 2": "6"}
    for text in ("a 1,5\nb 2,5\n", "a|1,5\nb|2,5\n"):
        assert read("a,b\n", features=text).x.tolist() == [[1.5], [2.5]]


def test_a_node_in_no_edge_is_kept(read):
    data = read(EDGES, labels="z,10\na,2\nb,02\n", note="1 node(s) that are in no edge: 'z'")
    assert labels_by_name(data) == {"z": "10", "a": "2", "b": "02"}
    assert (data.num_nodes, data.class_names) == (5, ["02", "2", "10"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,label\nx1,red\nx2,blue\n", "share no node.*'x1'.*'a'"),
        ("a,red\nb,blue\na,blue\n", "line 3: node 'a' has the labels 'red' and 'blue'"),
        ("node,label\na,\nb,\n", "holds no label"),
        ("node,label\na,red\n,blue\n", "line 3: the node's name is missing"),
        ('a,"red\nb,blue"\n', "line 1: the label runs over"),
        ("a,red\nb,blue\nTotal,2\n", "line 3: this looks like a row of totals"),
        ("node,label\na,red\nnode,label\nb,blue\n", "line 3: the header stands here again"),
        ("Id,Label,remarks\na,red,\nb,red,sure\nc,blue,\n", "which column holds the class"),
        ("a,red;blue\nb,red\n", "line 1: is 'red;blue' one class or several.*--multi-label"),
        ("a,NA\nb,EU\n", "line 1: is 'NA' a class.*--unknown-label"),
        ("a,red,sure\nb,blue,unsure\n", "which column holds the class"),
        ("a,red,0.9\nb,blue,0.8\n", "which column holds the class"),
        ("A,red\nb,blue\nc,red\n", "line 1: 'A' is in no edge, but 'a' is"),
        ("who,team\na,red\nb,blue\n", "line 1: 'who' may be a node, or the header"),
        ("a\nb\n", "at least one more column"),
        ("id,label\na,A\n" + "".join(f"n{i},N{i}\n" for i in range(30)), "hardly classes"),
    ],
)
def test_errors_in_labels(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(EDGES, labels=text)


def test_multi_label(read):
    data = read(EDGES, labels="node,label\na,x\na,y\nb,y; z\nc,\n", multi_label=True)
    assert data.y.tolist() == [[1, 1, 0], [0, 1, 1], [-1, -1, -1], [-1, -1, -1]]
    assert data.train_mask.tolist() == [True, True, False, False]
    with pytest.raises(ValueError, match="only the class 'x'"):
        read(EDGES, labels="a,x\nb,x\n", multi_label=True)


def test_errors_in_arguments(read, write, tmp_path):
    with pytest.raises(FileNotFoundError, match="labels file"):
        read_graph(write("e.csv", EDGES), labels=tmp_path / "none.csv")
    with pytest.raises(TypeError, match="'edges' must be the path"):
        read_graph(torch.zeros(2, 3))
    with pytest.raises(ValueError, match="no column 'team'; it has 'node', 'label'"):
        read(EDGES, labels="node,label\na,x\n", label_column="team")
    for encoding in ("klingon", "hex"):
        with pytest.raises(ValueError, match="'encoding'"):
            read(EDGES, encoding=encoding)
    with pytest.raises(ValueError, match="save the sheet as"):
        read_graph(write("e.ODS", b"PK"))
    for name in ("e.parquet", "e.graphml", "e.npz", "e.xlsx", "e.mat", "e.mtx", "e.gml", "e.gexf"):
        with pytest.raises(ValueError, match=f"{name} is damaged"):
            read_graph(write(name, EDGES))


def test_parquet(tmp_path):
    edges, nodes = tmp_path / "edges.parquet", tmp_path / "nodes.parquet"
    pd.DataFrame({"weight": [2.0, 3], "src": [10**12, 5], "dst": [5, 7]}).to_parquet(edges)
    columns = {"label": pd.Categorical(["x", None, "y"]), "age": [1, None, 3], "z": [[1, 2]] * 3}
    pd.DataFrame(columns, index=[10**12, 5, 7]).to_parquet(nodes)
    data = read_graph(edges, labels=nodes, features=nodes, directed=True)
    assert edges_by_name(data) == {("1000000000000", "5"): 2, ("5", "7"): 3}
    assert labels_by_name(data) == {"1000000000000": "x", "7": "y"}
    assert data.x.tolist() == [[1, 1, 2], [3, 1, 2], [3, 1, 2]]


def test_graphml(tmp_path):
    graph = nx.karate_club_graph()
    graph.add_node("alone")
    nx.write_graphml(graph, path := tmp_path / "club.graphml")
    data = read_graph(path, label_column="club", directed=True)
    expected = {(str(a), str(b)): w for a, b, w in graph.to_directed().edges(data="weight")}
    assert edges_by_name(data) == edges_by_name(read_graph(path)) == expected
    assert labels_by_name(data) == {str(n): club for n, club in graph.nodes(data="club") if club}
    assert "alone" in data.node_names

    nx.write_graphml(nx.empty_graph(3), path)
    assert read_graph(path).node_names == ["0", "1", "2"]


def test_npz(tmp_path, write):
    x = scipy.sparse.csr_array(np.array([[0, 1], [2, 0], [0, 0]], np.float32))
    parts = {f"x_{key}": getattr(x, key) for key in ("data", "indices", "indptr", "shape")}
    np.savez(path := tmp_path / "g.npz", edge_index=[[0], [1]], y=[1, -1, 0], **parts)
    data = read_graph(path)
    assert edges_by_name(data) == {("0", "1"): 1, ("1", "0"): 1}
    assert labels_by_name(data) == {"0": "1", "2": "0"}
    assert data.x.to_dense().tolist() == x.toarray().tolist()
    assert labels_by_name(read_graph(path, labels=write("l.csv", "1,u\n2,v"))) == {
        "1": "u",
        "2": "v",
    }

    scipy.sparse.save_npz(path, scipy.sparse.csr_array(np.array([[0, 2], [0, 0]])))
    assert edges_by_name(read_graph(path, directed=True)) == {("0", "1"): 2}
    np.savez(path, edge_index=[[0], [5]], y=[0, 1])
    with pytest.raises(ValueError, match="node id 5"):
        read_graph(path)
    np.savez(path, edge_index=[[0.0], [1.0]])
    with pytest.raises(ValueError, match=r"g\.npz.*integer node ids"):
        read_graph(path)
    np.savez(path, edge_index=np.array([{}], object))
    with pytest.raises(ValueError, match="without pickles"):
        read_graph(path)


@pytest.mark.filterwarnings("ignore::pyg_planetoid.io.table.FileWarning")
@pytest.mark.parametrize(
    ("folder", "edges", "labels", "sizes"),
    [
        ("cora", "cora.cites", "cora.content", (2708, 5429, 7)),
        (
            "email-eu-core",
            "email-Eu-core.txt",
            "email-Eu-core-department-labels.txt",
            (1005, 25571, 42),
        ),
        ("wiki-vote", "Wiki-Vote.txt", None, (7115, 103689, 0)),
        (
            "political-books",
            "political-books-edges.csv",
            "political-books-nodes.csv",
            (105, 441, 3),
        ),
    ],
)
def test_files_as_published(folder, edges, labels, sizes):
    root = published(folder)
    data = read_graph(root / edges, labels=labels and root / labels, directed=True)
    assert (data.num_nodes, data.num_edges, len(data.class_names)) == sizes
    assert data.validate()
    assert labels is None or data.train_mask.all()


def test_cora_content_gives_features_and_classes():
    root = published("cora")
    with pytest.warns(UserWarning, match="took the last column for the class"):
        data = read_graph(root / "cora.cites", features=root / "cora.content")
    table = pd.read_csv(root / "cora.content", sep="\t", header=None, index_col=0)
    table = table.loc[list(map(int, data.node_names))]
    assert np.array_equal(data.x.to_dense(), table.iloc[:, :-1])
    assert list(labels_by_name(data).values()) == table.iloc[:, -1].tolist()
    assert data.num_edges == 10556
