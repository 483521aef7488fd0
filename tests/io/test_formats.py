import datetime
import uuid

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

from pyg_planetoid import read_graph
from tests.files import edges_by_name, labels_by_name, links

pytestmark = pytest.mark.filterwarnings("error::pyg_planetoid.io.table.FileWarning")

TRIANGLE = pd.DataFrame({"source": [2, 0, 1], "target": [0, 1, 2]})


@pytest.fixture(params=["frame", "parquet"])
def give(request, tmp_path):
    """A table as it is, or in a Parquet file."""

    def as_given(table):
        if request.param == "frame":
            return table
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        pq.write_table(table, path) if isinstance(table, pa.Table) else table.to_parquet(path)
        return path

    return as_given


def test_a_named_index_names_the_nodes(give):
    nodes = pd.DataFrame({"rank": [1, 2, 0]}, pd.RangeIndex(3, name="who"))
    data = read_graph(give(TRIANGLE), features=give(nodes))
    assert dict(zip(data.node_names, data.x[:, 0].tolist(), strict=True)) == {
        "0": 1,
        "1": 2,
        "2": 0,
    }


def test_an_index_left_by_a_filter_is_passed_over(give):
    labels = pd.DataFrame({"who": [2, 0], "label": ["x", "y"]}, [1, 2])
    data = read_graph(give(TRIANGLE.iloc[::-1]), labels=give(labels))
    assert (len(links(data)), labels_by_name(data)) == (3, {"2": "x", "0": "y"})


def test_ids_as_floats(give):
    edges = pd.DataFrame({"source": [12345678901.0, 5], "target": [5, 12345678901]})
    assert read_graph(give(edges)).node_names == ["12345678901", "5"]
    with pytest.raises(ValueError, match="column 'source' holds ids as floats"):
        read_graph(give(edges.assign(source=[1e17, 5])))


def test_typed_columns(give):
    nodes = pd.DataFrame(
        {
            "node": [2, 0, 1],
            "band": pd.cut([1, 8, 9], [0, 5, 10]),
            "zip": pd.Categorical(["10", "20", "10"]),
            "seen": pd.to_datetime(["1970-01-02", None, "1970-01-04"], utc=True),
            "day": [datetime.date(1970, 1, day) for day in (1, 2, 3)],
            "flag": [True, False, True],
            "tags": [["u"], ["u", "v"], []],
            "label": [["x"], ["x", "y"], None],
        }
    )
    assert read_graph(TRIANGLE, features=nodes[["node", "band"]]).x[:, 0].tolist() == [1, 0, 0]
    table = give(nodes.astype({"band": "interval"}))
    data = read_graph(TRIANGLE, labels=table, features=table, multi_label=True)
    assert data.y.tolist() == [[1, 0], [1, 1], [-1, -1]]
    assert data.x[:, :7].tolist() == [
        [1, 0, 1, 0, 1, 0, 1],
        [0, 1, 0, 1, 3, 1, 0],
        [0, 1, 1, 0, 3, 2, 1],
    ]
    assert (data.x[:, 7:] > 0).tolist() == [[True, False], [True, True], [False, False]]


def test_uuids_tensors_and_views(give):
    ids = [uuid.UUID(int=n) for n in (1, 2)]
    raw = pa.array([name.bytes for name in ids], pa.binary(16))
    raw = pa.ExtensionArray.from_storage(pa.uuid(), raw) if hasattr(pa, "uuid") else raw
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8.0).reshape(2, 2, 2))
    edges = pa.table({"source": pa.array([str(ids[0])], pa.string_view()), "target": [str(ids[1])]})
    data = read_graph(edges, features=give(pa.table({"node": raw, "z": tensors})))
    assert data.x.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_column_of_records_is_named_and_can_be_ignored(give):
    nodes = give(pa.table({"node": [2, 0, 1], "more": [{"a": 1}] * 3, "age": [1, 2, 3]}))
    with pytest.raises(ValueError, match="column 'more' holds struct"):
        read_graph(TRIANGLE, features=nodes)
    assert read_graph(TRIANGLE, features=nodes, column_types={"more": "ignore"}).x.shape == (3, 1)


def test_a_folder_of_parts(tmp_path):
    for part in range(3):
        TRIANGLE[part : part + 1].to_parquet(tmp_path / f"part-{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert links(read_graph(tmp_path)) == {"0-1": 1, "0-2": 1, "1-2": 1}


def test_frames_read_as_their_files_do(tmp_path):
    edges = pd.DataFrame({"from": ["a", "b", 3], "to": ["b", "3", "a"], "weight": [1.5, 2, 3]})
    nodes = pd.DataFrame({"age": [31, None, 52], "town": ["x", None, "y"]}, ["3", "a", "b"])
    labels = pd.Series([1, None, 0], ["a", "b", "3"])
    edges.to_csv(tmp_path / "e.csv")
    nodes.rename_axis("node").to_csv(tmp_path / "n.csv")
    labels.rename_axis("node").to_csv(tmp_path / "l.csv")
    files = read_graph(tmp_path / "e.csv", features=tmp_path / "n.csv", labels=tmp_path / "l.csv")
    frames = read_graph(edges, features=nodes, labels=labels)
    assert labels_by_name(frames) == labels_by_name(files) == {"a": "1", "3": "0"}
    assert (links(frames), frames.x.tolist()) == (links(files), files.x.tolist())
    assert frames.feature_encoding == files.feature_encoding


def test_polars():
    pl = pytest.importorskip("polars")
    nodes = pl.DataFrame({"id": ["a", "b"], "z": [[1, 2], [3, 4]], "label": ["x", None]})
    nodes = nodes.with_columns(pl.col("label").cast(pl.Categorical))
    data = read_graph(pl.DataFrame({"src": ["a"], "dst": ["b"]}), features=nodes, labels=nodes)
    assert (data.x.tolist(), labels_by_name(data)) == ([[1, 2], [3, 4]], {"a": "x"})


def test_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in [
        ["Our network"],
        [],
        ["source", "target", "weight"],
        [1, "007", 2.5],
        ["007", 3.0, 1],
    ]:
        book.active.append(row)
    book.create_sheet("notes").append(["Made in May"])
    book.save(path)
    assert links(read_graph(path)) == {"007-1": 2.5, "007-3": 1}

    sheet = book.create_sheet("people")
    for row in [["node", "born"], *([n, datetime.date(1970, 1, 3)] for n in (1, "007", 3))]:
        sheet.append(row)
    book.save(path)
    with pytest.raises(ValueError, match=r"the sheets 'Sheet', 'people'; name one.*xlsx#Sheet"):
        read_graph(path)
    assert read_graph(f"{path}#Sheet", features=f"{path}#people").x.tolist() == [[2]] * 3


@pytest.mark.parametrize(
    ("suffix", "write_file"),
    [
        ("gml", nx.write_gml),
        ("gexf", nx.write_gexf),
        ("net", nx.write_pajek),
        ("graphml", nx.write_graphml),
        ("", None),
    ],
)
def test_networks(tmp_path, suffix, write_file):
    graph = nx.Graph()
    graph.add_nodes_from([("Ann Lee", {"club": "x"}), ("alone", {"club": "y"})])
    graph.add_weighted_edges_from([("Bob", "Ann Lee", 2.5), ("Bob", "Cy", 1.0)])
    if write_file:
        write_file(graph, path := tmp_path / f"g.{suffix}")
    data = read_graph(path if write_file else graph, label_column="club", directed=True)
    assert (data.node_names, data.num_edges) == (list(graph), 4)
    assert links(data) == {"Ann Lee-Bob": 2.5, "Bob-Cy": 1}
    assert labels_by_name(data) == {"Ann Lee": "x", "alone": "y"}


def test_pajek_with_arcs_and_edges(write):
    text = '% c\n*Vertices 3\n1 "a"\n*Arcs\n1 2\n*Edges\n2 3 2\n'
    data = read_graph(write("g.net", text), directed=True)
    assert edges_by_name(data) == {("a", "2"): 1, ("2", "3"): 2, ("3", "2"): 2}
    with pytest.raises(ValueError, match="Edgeslist"):
        read_graph(write("g.net", text.replace("Edges", "Edgeslist")))


def test_edges_in_frames_of_other_shapes():
    assert links(read_graph(TRIANGLE.groupby(["source", "target"]).size() * 2))["0-1"] == 2
    frame = pd.DataFrame({"a": ["a"], "b": ["b"]}).rename_axis("edge")
    assert links(read_graph(frame)) == {"a-b": 1}


def graphml(keys, body):
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}'
        f'<graph edgedefault="undirected">{body}</graph></graphml>'
    )


def test_graphml_as_its_specification_says(write):
    keys = (
        '<key id="w" for="all" attr.name="weight"><default>3</default></key>'
        '<key id="club" for="node"/><key id="n" attr.name="note" attr.type="int"><default/></key>'
    )
    body = (
        '<node id="a"><data key="club">x</data></node>'
        '<node id="g"><graph edgedefault="directed"><node id="b"><data key="club">y</data></node>'
        '<node id="c"/><edge source="b" target="c"/></graph></node>'
        '<edge source="a" target="b"><data key="w">2</data></edge>'
        '<edge source="c" target="a" directed="true"/>'
    )
    data = read_graph(write("g.graphml", graphml(keys, body)), label_column="club", directed=True)
    assert edges_by_name(data) == {("a", "b"): 2, ("b", "a"): 2, ("b", "c"): 3, ("c", "a"): 3}
    assert (data.node_names, labels_by_name(data)) == (list("agbc"), {"a": "x", "b": "y"})
    with pytest.raises(ValueError, match="<hyperedge>"):
        read_graph(write("g.graphml", graphml("", "<hyperedge/>")))


@pytest.mark.parametrize("names", [["ash", "elm"], ["n0", "n1"]])
def test_tables_know_a_networks_nodes_by_id_or_by_name(write, names):
    nodes = "".join(
        f'<node id="n{i}"><data key="name">{n}</data></node>' for i, n in enumerate(["ash", "elm"])
    )
    path = write(
        "g.graphml", graphml('<key id="name"/>', nodes + '<edge source="n0" target="n1"/>')
    )
    data = read_graph(path, labels=write("l.csv", f"{names[1]},x\n"))
    assert (data.node_names, data.y.tolist()) == (names, [-1, 0])


def test_matrices(tmp_path, write):
    matrix = scipy.sparse.csr_array(np.array([[0, 2, 0], [0, 0, 0], [0, 0, 0]], np.uint32))
    scipy.io.mmwrite(tmp_path / "g.mtx", matrix)
    scipy.io.savemat(tmp_path / "g.mat", {"A": matrix.astype(float), "group": np.ones((3, 2))})
    scipy.sparse.save_npz(tmp_path / "g.npz", matrix)
    for given, first in (matrix, 0), ("g.mat", 0), ("g.npz", 0), ("g.mtx", 1):
        data = read_graph(tmp_path / given if isinstance(given, str) else given, directed=True)
        assert (data.num_nodes, edges_by_name(data)) == (3, {(str(first), str(first + 1)): 2})
    with pytest.raises(ValueError, match="no node '0'; its nodes run from '1' to '3'"):
        read_graph(tmp_path / "g.mtx", labels=write("l.csv", "0,x\n1,y\n"))
    with pytest.raises(ValueError, match="numbered apart"):
        read_graph(matrix[:2])
    assert read_graph({("user", "item"): matrix[:2]}).num_nodes == 5
    with pytest.raises(ValueError, match="negative weights"):
        read_graph(-matrix.astype(float))


def test_unsigned_arrays(tmp_path):
    arrays = {"edge_index": np.uint32([[0], [1]]), "edge_weight": np.uint16([3])}
    np.savez(tmp_path / "g.npz", y=np.uint64([0, 1]), **arrays)
    assert links(read_graph(tmp_path / "g.npz")) == {"0-1": 3}


def test_a_matlab_file_with_text_beside_its_matrix(tmp_path):
    scipy.io.savemat(tmp_path / "g.mat", {"name": "ring", "A": np.eye(3, k=1)})
    assert links(read_graph(tmp_path / "g.mat")) == {"0-1": 1, "1-2": 1}


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_every_other_row_of_a_frame_keeps_its_index(tmp_path, suffix):
    table = pa.Table.from_pandas(pd.DataFrame({"label": list("aabb")}).iloc[::2])
    path = tmp_path / f"l.{suffix}"
    (pq.write_table if suffix == "parquet" else pyarrow.feather.write_feather)(table, path)
    edges = pd.DataFrame({"source": [0, 1, 2], "target": [1, 2, 3]})
    assert labels_by_name(read_graph(edges, labels=path)) == {"0": "a", "2": "b"}


def test_bytes_are_text_or_are_refused():
    edges = pa.table({"source": [b"a"], "target": [b"b"]})
    nodes = pa.table({"id": ["a", "b"], "age": [1, 2], "photo": [b"\xff", b"\xfe"]})
    with pytest.raises(ValueError, match="column 'photo' holds binary"):
        read_graph(edges, features=nodes)
    data = read_graph(edges, features=nodes, column_types={"photo": "ignore"})
    assert (data.node_names, data.x.tolist()) == (["a", "b"], [[1], [2]])


@pytest.mark.parametrize("role", ["labels", "features"])
def test_a_network_without_attributes(role):
    graph = nx.path_graph(4)
    with pytest.raises(ValueError, match=f"no attributes to take {role} from"):
        read_graph(graph, **{role: graph})
