"""Graphs that have changed since a fit of an unusual kind."""

import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import grid

from pyg_planetoid import PlanetoidG, build_model, embed, fit, load, predict, save
from pyg_planetoid.auto import candidates
from pyg_planetoid.data import region
from tests.graphs import planted


def fitted(name, data, **options):
    fit(model := build_model(name, data), data, seed=0, **{"steps": 10} | options)
    return model


def touched(data):
    """With a hair more weight on the first edge."""
    data = data.clone()
    data.edge_weight = torch.ones(data.num_edges).index_fill(0, torch.tensor([0]), 1.0001)
    return data


def test_a_model_from_ones_own_loop_refuses_new_nodes(tmp_path):
    save(PlanetoidG(60, 3), tmp_path / "model", data := planted(60))
    with pytest.raises(ValueError, match="has new nodes"):
        predict(load(tmp_path / "model"), Data(edge_index=data.edge_index, num_nodes=61))


def test_a_ranking_from_one_class_holds_when_it_is_predicted_again():
    data = planted(300, signal=0.5)
    given = data.train_mask & (data.y == 0)
    data = Data(data.x, data.edge_index, y=torch.where(given, 1, -1), train_mask=given)
    model = fitted("auto", data, candidates=["linear"])
    assert (predict(model, touched(data)) - predict(model, data)).abs().max() < 0.05


def test_the_deep_candidate_sees_as_far_in_a_region_as_in_the_whole(monkeypatch):
    monkeypatch.setattr(candidates, "_GNN_LABELS", 0)
    monkeypatch.setattr(region, "_RINGS", 0)
    data = Data(torch.randn(225, 2), grid(15, 15)[0], y=torch.randint(2, (225,)))
    data.train_mask, data.val_mask = torch.arange(225) % 2 == 0, torch.arange(225) % 2 == 1
    monkeypatch.setattr("pyg_planetoid.selection.folds.ENOUGH", 1)
    monkeypatch.setattr("pyg_planetoid.auto.method.usual_weights", lambda *_: [0.0, 1.0])
    monkeypatch.setattr("pyg_planetoid.selection.blend.WEIGHT_DEVIATION", 1e-2)
    monkeypatch.setattr("pyg_planetoid.selection.blend.SCALE", (1.0, 1e-2))
    model = fitted("auto", data, candidates=["gnn"])
    assert list(model.candidates) == ["gnn"]
    assert (predict(model, touched(data)) - predict(model, data)).abs().max() < 0.01


def test_new_nodes_are_labelled_where_all_unlabelled_ones_had_no_links():
    data = planted(330)
    old = data.subgraph(torch.arange(300))
    edge_index, y = old.edge_index, torch.cat([old.y, torch.full((10,), -1)])
    model = fitted("planetoid-g", Data(None, edge_index, y=y, train_mask=y >= 0, num_nodes=310))
    later = Data(edge_index=data.edge_index + 10 * (data.edge_index >= 300), num_nodes=340)
    assert (predict(model, later)[310:].argmax(dim=1) == data.y[300:]).float().mean() > 0.9


def test_a_new_vector_has_the_length_of_the_papers():
    data = planted(61)
    model = fitted("planetoid-g", data.subgraph(torch.arange(60)))
    model.table.detach().mul_(5)
    torch.testing.assert_close(embed(model, data)[-1].norm(), torch.tensor(5.0))


@pytest.mark.parametrize("name", ["auto", "planetoid-t"])
def test_a_typed_graph_grows_in_either_type_and_loses_a_relation(name):
    flat = planted(90)

    def typed(users=90, shops=6, *, follows=True):
        data = HeteroData()
        data["user"].x = torch.cat([flat.x, torch.zeros(users - 90, 60)])
        data["user"].y = torch.arange(users) % 3
        data["user"].train_mask, data["shop"].num_nodes = torch.arange(users) < 30, shops
        data["user", "buys", "shop"].edge_index = torch.arange(90) % torch.tensor([[90], [6]])
        if follows:
            data["user", "follows", "user"].edge_index = flat.edge_index
        return data

    options = {"candidates": ["extra trees", "linear"]} if name == "auto" else {}
    before = predict(model := fitted(name, typed(), **options), typed())
    torch.testing.assert_close(predict(model, typed(shops=7)), before)
    out = predict(model, typed(91, 7))
    torch.testing.assert_close(out, torch.cat([before, torch.full((1, 3), 1 / 3)]))
    for data in (typed(), later := typed(follows=False)):
        for kind, store in data.node_items():
            store.node_names = [f"{kind} {n}" for n in range(store.num_nodes)]
        model = model if data is later else fitted(name, data, **options)
    assert (predict(model, later).argmax(dim=1) == flat.y).float().mean() > 0.9


@pytest.mark.parametrize("name", ["auto", "planetoid-t"])
def test_predict_reads_no_label_of_a_further_graph_without_masks(name):
    seen, other = (Data(g.x, g.edge_index, y=g.y) for g in (planted(60), planted(30, seed=1)))
    fit(model := build_model(name, planted(60)), [seen], seed=0, steps=10)
    expected = predict(model, [seen, other])
    torch.testing.assert_close(expected[:60], predict(model, [seen]))
    other.y = other.y.roll(1)
    assert predict(model, [seen, other]).equal(expected)
