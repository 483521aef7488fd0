import json
from types import SimpleNamespace

import pandas as pd
import pytest

from pyg_planetoid import read_graph
from tests.files import labels_by_name, shared_folder

pytestmark = pytest.mark.filterwarnings("error::pyg_planetoid.io.table.FileWarning")

USES = pd.DataFrame({"user_id": [1, 2, 3, 3], "device_id": [3, 3, 1, 1]})
PAYS = pd.DataFrame({"user_id": [3, 1], "merchant_id": [1, 2], "weight": [2.0, 5]})
USERS = pd.DataFrame({"user_id": [3, 2, 1], "age": [30, 20, 10], "label": ["x", None, "y"]})
DEVICES = pd.DataFrame({"device_id": [1, 3], "os": ["a", "b"]})


def pairs(data, key):
    source, target = (data[kind].node_names for kind in (key[0], key[-1]))
    return sorted(source[a] + target[b] for a, b in data[key].edge_index.T.tolist())


def saved(data):
    names = {key: getattr(data, key) for key in ("feature_encoding", "class_names")}
    return SimpleNamespace(**json.loads(json.dumps(names)))


def test_columns_name_the_types():
    friends = pd.DataFrame({"user_id": [1], "friend_id": [2]})
    data = read_graph([USES, PAYS, friends], features=[DEVICES, USERS], label_column="label")
    assert data.validate()
    assert {kind: sorted(store.node_names) for kind, store in data.node_items()} == {
        "user": ["1", "2", "3"],
        "device": ["1", "3"],
        "merchant": ["1", "2"],
    }
    assert pairs(data, ("user", "to", "device")) == ["13", "23", "31"]
    assert pairs(data, ("device", "rev_to", "user")) == ["13", "31", "32"]
    assert pairs(data, ("user", "to", "user")) == ["12", "21"]
    assert sorted(data["user", "to", "merchant"].edge_weight.tolist()) == [2, 5]
    assert labels_by_name(data["user"]) == {"3": "x", "1": "y"}
    assert data["user"].x[:, 0].tolist() == [10 * int(name) for name in data["user"].node_names]
    assert (set(data.x_dict), set(data.y_dict)) == ({"user", "device"}, {"user"})
    assert data.class_names == ["x", "y"]


def test_one_file_with_shared_ids_needs_its_types():
    with pytest.raises(ValueError, match=r"user '1' and device '1'.*--edges user:device=FILE"):
        read_graph(USES)
    assert read_graph({("user", "user"): USES}).node_names == ["1", "2", "3"]
    assert read_graph(USES, features=[USERS, DEVICES]).num_nodes == 5
    data = read_graph({("user", "logs_in", "device"): USES}, directed=True)
    assert (data.edge_types, data.num_edges) == ([("user", "logs_in", "device")], 4)


def test_one_table_gives_several_relations():
    payments = pd.DataFrame({"shop": [7, 8], "user": [1, 1], "card": [7, 7]})
    data = read_graph({("user", "card"): payments, ("user", "shop"): payments}, directed=True)
    assert [pairs(data, key) for key in data.edge_types] == [["17", "17"], ["17", "18"]]


def test_a_relation_column():
    facts = pd.DataFrame(
        {"head": list("aab"), "rel": ["likes", "hates", "likes"], "tail": list("bcc")}
    )
    data = read_graph(facts, relation_column="rel", labels=pd.Series({"a": "x"}), directed=True)
    assert {key[1]: pairs(data, key) for key in data.edge_types} == {
        "likes": ["ab", "bc"],
        "hates": ["ac"],
    }
    assert labels_by_name(data["node"]) == {"a": "x"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"labels": pd.Series({1: "x"})}, "which of the node types.*--labels TYPE=FILE"),
        ({"labels": {"person": USERS}}, "node type 'person', but the edges have only 'user'"),
        ({"labels": [USERS, DEVICES]}, "labels for the node types"),
        ({"features": {("user", "device"): USERS}}, "not a node type"),
    ],
)
def test_errors(given, message):
    with pytest.raises(ValueError, match=message):
        read_graph([USES, PAYS], **given)


def test_a_grown_graph_is_read_as_the_model_knows_it():
    edges = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
    people = pd.DataFrame({"town": ["Rome", "Oslo", "Rome"], "age": [1, 2, 3]}, list("abc"))
    model = saved(
        read_graph(edges[:1], features=people[:2], labels=pd.Series({"a": "x", "b": "y"}))
    )
    grown = read_graph(
        edges[1:], features=people[1:].iloc[:, ::-1], labels=pd.Series({"c": "y"}), model=model
    )
    assert (grown.x.tolist(), grown.y.tolist()) == ([[1, 0, 2], [0, 1, 3]], [-1, 1])
    assert (grown.class_names, grown.feature_encoding) == (["x", "y"], model.feature_encoding)
    with pytest.raises(ValueError, match="the model knows no class 'z'"):
        read_graph(edges, labels=pd.Series({"c": "z"}), model=model)


def test_a_grown_graph_of_several_types():
    model = saved(read_graph([USES, PAYS], features=[USERS, DEVICES], label_column="label"))
    grown = read_graph(USES[:2], features=DEVICES[1:], labels=pd.Series({2: "y"}), model=model)
    assert (grown["device"].x.tolist(), grown["user"].y.tolist()) == ([[0, 1]], [-1, 1])
    with pytest.raises(ValueError, match="the model knows no node type 'card'"):
        read_graph({("user", "card"): USES}, model=model)


def test_films():
    root = shared_folder("FILMS_ROOT")
    edges = [root / "film_actor.csv", root / "film_director.csv"]
    data = read_graph(edges, features=root / "films.csv", labels=root / "labels.csv")
    for path, kind in zip(edges, ("actor", "director"), strict=True):
        table = pd.read_csv(path, dtype=str).drop_duplicates()
        assert pairs(data, ("film", "to", kind)) == sorted(table.sum(axis=1))
        assert data[kind].num_nodes == table.iloc[:, 1].nunique()
    assert (data["film"].num_nodes, data["film"].train_mask.sum()) == (4180, 300)
    assert len(data["film"].feature_encoding["columns"]) == 8
