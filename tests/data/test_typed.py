"""Graphs with several types of node and relation."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToSparseTensor, ToUndirected

from benchmarks import typed
from pyg_planetoid import build_model, embed, fit, load, predict, save
from pyg_planetoid.data.feature_scaler import FeatureScaler
from pyg_planetoid.data.task import Task
from pyg_planetoid.train.method import METHODS
from tests.data.test_identity import QUICK, changes, remembering
from tests.graphs import accuracy, planted

USES, BUYS, KNOWS = ("user", "uses", "device"), ("user", "buys", "shop"), ("user", "knows", "user")


def graph():
    """90 users with words, 30 devices with numbers, and 6 shops with no features."""
    users, data, generator = planted(90, signal=0.6), HeteroData(), torch.Generator().manual_seed(0)
    data["shop"].num_nodes = 6
    data["device"].x = 2000 + torch.randn(30, 2, generator=generator)
    for key in ("x", "y", "train_mask", "val_mask", "test_mask"):
        data["user"][key] = users[key]
    nodes = torch.arange(90)
    data[USES].edge_index = torch.stack([nodes, nodes % 30])
    data[BUYS].edge_index = torch.stack([nodes, nodes % 6])
    data[KNOWS].edge_index = users.edge_index
    return data


def pairs(edges):
    return sorted(zip(edges.source.tolist(), edges.target.tolist(), strict=True))


def test_the_flat_graph_has_the_labelled_type_first_and_columns_for_each_type(device):
    data = graph().to(device)
    data[BUYS].edge_weight = torch.full((90,), 2.0, device=device)
    task = Task(data)
    ranges = [(nodes.name, nodes.start, nodes.stop) for nodes in task.node_types]
    assert ranges == [("user", 0, 90), ("device", 90, 120), ("shop", 120, 126)]
    assert list(task.relations) == [BUYS, KNOWS, USES]
    assert pairs(task.relations[USES]) == [(user, 90 + user % 30) for user in range(90)]
    assert len(task.edges) == 4 * 90 + data[KNOWS].num_edges
    assert task.edges.weight.sum() == len(task.edges) + 2 * 90

    expected = torch.zeros(126, 62, device=device)
    expected[:, 60:] = torch.nan
    expected[:90, :60], expected[90:120, 60:] = data["user"].x, data["device"].x
    assert task.x.layout == torch.sparse_csr
    assert_close(task.x.to_dense(), expected, equal_nan=True)
    numbers = FeatureScaler().to(device).fit(task.x).numbers
    assert not numbers[:90].any() and numbers[90:120].mean().abs() < 0.01 < numbers[90:120].std()

    data["user"].x = torch.rand(90, 3, device=device)
    assert Task(data).x.isnan().sum(dim=1).tolist() == [2] * 90 + [3] * 30 + [5] * 6


@pytest.mark.parametrize("name", METHODS)
def test_every_method_labels_the_target_type_and_is_saved(name, tmp_path):
    data = graph()
    fit(model := build_model(name, data), data, seed=0, **QUICK.get(name, {}))
    found = predict(model, data)
    assert found.shape == (90, 3) and accuracy(found, data["user"]) > 0.7
    save(model, tmp_path / "model")
    assert_close(predict(load(tmp_path / "model"), mirrored(data)), found, atol=1e-4, rtol=0)
    assert data.metadata() == graph().metadata()


def mirrored(data):
    """The same graph with its types and relations in another order, and listed both ways."""
    data, other = ToUndirected()(data), HeteroData()
    for key, store in reversed([*data.node_items(), *data.edge_items()]):
        other[key].update(dict(store))
    return other


def test_a_relation_counts_once_however_it_is_listed():
    expected = {key: pairs(edges) for key, edges in Task(graph()).relations.items()}
    only_back, partly, renamed = mirrored(graph()), mirrored(graph()), graph()
    del only_back[USES]
    partly[USES].edge_index = partly[USES].edge_index[:, :50]
    renamed["device", "used_by", "user"].edge_index = renamed[USES].edge_index.flip(0, 1)
    for data in (mirrored(graph()), only_back, partly, ToSparseTensor()(graph())):
        assert {key: pairs(edges) for key, edges in Task(data).relations.items()} == expected
    assert len(Task(renamed).relations) == 3
    for data, other in (graph(), renamed), (renamed, graph()), (only_back, graph()):
        assert changes(remembering(data), other) == [[], [], [], []]


def test_types_that_only_edges_name_are_counted_from_them():
    del (data := graph())["shop"]
    assert [len(nodes) for nodes in Task(data).node_types] == [90, 30, 6]
    assert "shop" not in data.node_types


def test_each_type_grows_at_its_own_end():
    model, data = remembering(graph()), graph()
    for key, value in data["user"].items():
        data["user"][key] = torch.cat([value, value[-1:]])
    data["shop"].num_nodes = 7
    data[BUYS].edge_index = torch.cat([data[BUYS].edge_index, torch.tensor([[90, 3], [0, 6]])], 1)
    data["device"].x[1, 0] = 0
    assert changes(model, data) == [[90, 127], [92], [3, 121], []]


def test_each_type_is_matched_by_its_own_names(tmp_path):
    data = graph()
    for name, size in ("user", 90), ("device", 30):
        data[name].node_names = np.arange(size).astype(str)
    fit(model := build_model("planetoid-t", data), data, seed=0, steps=10)
    save(model, tmp_path / "model")
    model, order = load(tmp_path / "model"), {"user": torch.randperm(90)}
    order["device"] = torch.randperm(30)
    other = data.subgraph(order)
    assert_close(predict(model, other), predict(model, data)[order["user"]])
    vectors = embed(model, other, node_type="device")
    assert_close(vectors, model.embed()[90:120][order["device"]].detach())
    with pytest.raises(ValueError, match="another order"):
        predict(model, data.subgraph({"shop": torch.arange(6).roll(1)}))


def test_a_sampled_batch_and_the_target_type_alone_are_predicted():
    data, nodes = graph(), torch.tensor([50, 2])
    fit(model := build_model("planetoid-t", data), data, seed=0, steps=10)
    expected = predict(model, data)
    assert_close(predict(model, Data(x=data["user"].x)), expected)
    for store in data.node_stores:
        store.n_id = torch.arange(store.num_nodes)
    batch = data.subgraph({"user": nodes, "device": nodes % 30})
    assert_close(predict(model, batch), expected[nodes])


def assign(key, name, value):
    return lambda data: data[key].update({name: value})


@pytest.mark.parametrize("name", ["feat", "relational"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (assign("bank", "num_nodes", 3), "no type of node 'bank'"),
        (assign(("user", "sues", "shop"), "edge_index", torch.tensor([[0], [1]])), "no relation"),
        (assign("device", "x", torch.ones(30, 3)), "'device' has 3 columns.*fitted on 2"),
        (assign("shop", "x", torch.ones(6, 1)), "'shop' has 1 columns.*fitted on 0"),
        (assign("shop", "y", torch.ones(6)), "'shop' and 'user' have a 'y'"),
        (lambda data: data["shop"].update({"y": data["user"].pop("y")}), "labels the type 'user'"),
        (assign(BUYS, "edge_index", torch.tensor([[0], [6]])), "'buys'.*node 6.*'shop' has 6"),
    ],
)
def test_another_kind_of_graph_is_named(name, change, message):
    fit(model := build_model(name, graph()), data := graph())
    change(data)
    with pytest.raises(ValueError, match=message):
        predict(model, data)


def test_lost_features_and_a_typed_graph_for_a_plain_model_are_named():
    fit(model := build_model("feat", graph()), data := graph())
    data["device"].num_nodes = len(data["device"].pop("x"))
    with pytest.raises(ValueError, match="'device' has 0 columns"):
        predict(model, data)
    fit(model := build_model("feat", planted()), planted())
    with pytest.raises(TypeError, match="fitted on a Data"):
        predict(model, graph())


def test_a_plain_graph_has_a_relation_for_each_edge_type():
    data = planted(90)
    assert list(Task(data).relations) == [("node", "to", "node")]
    data.edge_type = 5 * (data.edge_index[0] % 2)
    task = Task(data)
    assert [key[1] for key in task.relations] == ["0", "5"]
    assert (task.relations["node", "5", "node"].source % 2 == 1).all()
    model = remembering(data)
    data.edge_type[0] = 7
    assert changes(model, data)[2] == data.edge_index[:, 0].sort().values.tolist()
    with pytest.raises(ValueError, match="no relation"):
        _ = Task(data, schema=model.identity.schema).relations


def test_multi_label_targets():
    data = graph()
    data["user"].y = F.one_hot(data["user"].y)
    fit(model := build_model("relational", data), data)
    assert predict(model, data).shape == (90, 3)


def test_acm():
    if not typed.location("acm").exists():
        pytest.skip(f"{typed.location('acm')} is not there")
    data = typed.load("acm")
    fit(model := build_model("relational", data), data)
    assert accuracy(predict(model, data), data["paper"]) > 0.7


def test_one_small_type_in_another_order_is_noticed():
    with pytest.raises(ValueError, match="'shop' are linked to other nodes"):
        changes(remembering(graph()), graph().subgraph({"shop": torch.arange(6).roll(1)}))
