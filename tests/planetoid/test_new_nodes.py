from copy import deepcopy
from functools import cache

import pytest
import torch
from torch_geometric.data import Data

from pyg_planetoid import build_model, embed, fit, load, predict, save
from pyg_planetoid.data import region
from tests.graphs import assert_same_state, planted

OLD, NAMES = 720, ["auto", "planetoid-t", "planetoid-g"]
pytestmark = [pytest.mark.parametrize("name", NAMES), pytest.mark.xdist_group("new nodes")]


def grown():
    return planted(900, signal=0.25, homophily=0.85, degree=6)


def old():
    return grown().subgraph(torch.arange(OLD))


@cache
def fitted(name):
    model = build_model(name, old())
    fit(model, old(), seed=0, steps=40)
    return model


def right(out, y):
    return float((out.argmax(dim=1) == y).float().mean())


def test_a_saved_model_is_as_good_on_new_nodes_as_on_old_ones(name, tmp_path):
    save(fitted(name), tmp_path / "model")
    data, before = grown(), right(predict(fitted(name), old()), old().y)
    out = predict(load(tmp_path / "model"), data)
    assert out.equal(predict(fitted(name), data))
    assert right(out[OLD:], data.y[OLD:]) > before - 0.04 > 0.85


def test_the_saved_function_gives_the_stored_rows(name):
    """One edge has a hair more weight, so all of this small graph is predicted again."""
    data = old()
    data.edge_weight = torch.ones(data.num_edges).index_fill(0, torch.tensor([0]), 1.001)
    out, stored = predict(fitted(name), data), predict(fitted(name), old())
    assert 0 < (out - stored).abs().mean() < 2e-3


def test_on_a_large_graph_only_the_changed_nodes_are_predicted_again(name, monkeypatch):
    data = grown().subgraph(torch.arange(OLD + 20))
    expected = predict(fitted(name), data)
    monkeypatch.setattr(region, "_RINGS", 0)
    out = predict(fitted(name), data)
    assert out[:OLD].equal(predict(fitted(name), old()))
    assert (out - expected)[OLD:].abs().mean() < 0.02


def test_new_labels_count_at_once(name):
    """A new star of nodes with no features hangs on nothing but its labelled centre."""
    data, leaves = old(), torch.arange(OLD + 1, OLD + 4)
    star = torch.stack([torch.full_like(leaves, OLD), leaves])
    for label in range(3):
        star_y, is_centre = torch.tensor([label, -1, -1, -1]), torch.arange(4) == 0
        wider = Data(
            torch.cat([data.x, torch.zeros(4, 60)]),
            torch.cat([data.edge_index, star, star.flip(0)], dim=1),
            y=torch.cat([data.y, star_y]),
            train_mask=torch.cat([data.train_mask, is_centre]),
        )
        assert predict(fitted(name), wider)[leaves].argmax(dim=1).tolist() == [label] * 3


def test_a_new_label_on_an_old_node_moves_its_neighbours(name):
    data, node = old(), OLD - 1
    before, neighbours = predict(fitted(name), data), data.edge_index[1, data.edge_index[0] == node]
    data.train_mask[node], data.y[node] = True, (other := (data.y[node] + 1) % 3)
    assert (predict(fitted(name), data) - before)[neighbours, other].min() > 0


def test_a_node_with_neither_links_nor_features_gets_the_share_of_each_class(name):
    data = old()
    out = predict(fitted(name), Data(torch.cat([data.x, torch.zeros(1, 60)]), data.edge_index))
    torch.testing.assert_close(out[-1], torch.full((3,), 1 / 3))


def test_a_label_of_an_unknown_class_is_refused(name):
    data = grown()
    data.train_mask[-1], data.y[-1] = True, 3
    with pytest.raises(ValueError, match="fitted without"):
        predict(fitted(name), data)
    assert embed(fitted(name), data).equal(embed(fitted(name), grown()))


def test_a_new_label_is_the_answer_for_its_own_node(name):
    data, nodes = grown(), [OLD - 1, OLD]
    data.train_mask[nodes], data.y[nodes] = True, (data.y[nodes] + 1) % 3
    assert predict(fitted(name), data)[nodes].equal(torch.eye(3)[data.y[nodes]])


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
def test_a_model_of_another_precision_labels_new_nodes(name, dtype):
    model = deepcopy(fitted(name)).to(dtype)
    out = predict(model, grown())
    assert out.dtype == next(model.parameters()).dtype == dtype
    assert (out - predict(fitted(name), grown())).abs().mean() < 0.005


def test_a_new_node_is_embedded_among_its_neighbours(name):
    data, table = grown().subgraph(torch.arange(OLD + 1)), fitted(name).embed().detach()
    total = table[data.edge_index[1, data.edge_index[0] == OLD]].sum(dim=0, keepdim=True)
    torch.testing.assert_close(embed(fitted(name), data), torch.cat([table, total / total.norm()]))


def test_a_state_dict_fills_a_fresh_model(name):
    model = build_model(name, old())
    model.load_state_dict(fitted(name).state_dict())
    assert_same_state(model.state_dict(), fitted(name).state_dict())
    assert predict(model, old()).equal(predict(fitted(name), old()))
