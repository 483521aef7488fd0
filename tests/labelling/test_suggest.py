import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import to_undirected

from pyg_planetoid import build_model, fit, suggest
from pyg_planetoid.labelling import suggest as module
from pyg_planetoid.labelling.likeness import Likeness, kernel_between
from pyg_planetoid.labelling.view import View
from tests.graphs import planted


@pytest.mark.parametrize("features", [True, False])
def test_the_first_picks_find_every_class(features, device):
    data = planted(600, 6, signal=0.5, homophily=0.95)
    graph = Data(x=data.x if features else None, edge_index=data.edge_index, num_nodes=600)
    for seed in range(3):  # Six random picks would do so once in 65 times.
        picks = suggest(None, graph.to(device), 6, seed=seed)
        assert (picks.dtype, picks.device.type) == (torch.long, device.type)
        assert len(data.y[picks.cpu()].unique()) == 6


def test_picks_are_not_the_leaves_of_one_hub():
    nodes = torch.arange(160)
    data = Data(edge_index=to_undirected(torch.stack([nodes, nodes // 20 * 20])), num_nodes=160)
    assert len((suggest(None, data, 8) // 20).unique()) == 8
    data.y, data.train_mask = nodes // 20 % 2, (nodes == 1) | (nodes == 21)
    fit(model := build_model("relational", data), data)
    assert sorted((suggest(model, data, 6) // 20).tolist()) == [2, 3, 4, 5, 6, 7]


def test_each_pick_is_the_one_that_removes_most_variance():
    data = planted(60)
    data.val_mask = None
    view, probabilities = View(data), torch.rand(60, 3).mul(3).softmax(dim=1)
    z = Likeness(view).around.double()
    top = probabilities.topk(2).values
    weight = (1 - top[:, 0] + top[:, 1]).double() ** module.UNCERTAINTY_POWER + 1e-4
    kernel, taken = kernel_between(z, z, module.SHARPNESS), list(range(30))

    def variance(nodes):
        prior = kernel[nodes][:, nodes] + module.NOISE * torch.eye(len(nodes))
        return weight @ (kernel - kernel[:, nodes] @ prior.inverse() @ kernel[nodes]).diagonal()

    for _ in range(5):
        taken.append(min(set(range(60)) - set(taken), key=lambda node: variance([*taken, node])))
    assert module.pick(view, Likeness(view), probabilities, 5).tolist() == taken[30:]


def test_no_hidden_label_is_read_and_no_known_node_is_picked(monkeypatch):
    monkeypatch.setattr(module, "ROUND", 40)
    data = planted()
    picks = suggest(None, data, 1000)
    assert sorted(picks.tolist()) == data.test_mask.nonzero()[:, 0].tolist()
    data.y[data.test_mask] = -7
    assert torch.equal(suggest(None, data, 1000), picks)
    assert suggest(None, data, 0).tolist() == []
    assert sorted(suggest(None, data, 9, among=torch.arange(300) > 296).tolist()) == [297, 298, 299]


def test_hunting_finds_members_of_the_class():
    data = planted(signal=0.6)
    data.class_names = ["a", "b", "c"]
    fit(model := build_model("relational", data), data)
    assert data.y[suggest(model, data, 15, find="b")].tolist() == [1] * 15
    with pytest.raises(ValueError, match="no class 'd'"):
        suggest(model, data, 3, find="d")
    with pytest.raises(ValueError, match="train a model"):
        suggest(None, data, 3, find=1)


@pytest.mark.parametrize(
    "x", [None, torch.zeros(5, 3), torch.zeros(5, 40), torch.full((5, 2), torch.nan)]
)
def test_a_graph_that_says_nothing(x):
    data = Data(x=x, edge_index=torch.zeros(2, 0, dtype=torch.long), num_nodes=5)
    assert sorted(suggest(None, data, 9).tolist()) == [0, 1, 2, 3, 4]


def test_only_the_labelled_type_is_picked():
    data = HeteroData()
    data["actor"].num_nodes, data["film"].num_nodes = 4, 40
    data["film"].y = torch.full((40,), -1)
    data["actor", "in", "film"].edge_index = torch.stack([torch.arange(40) // 10, torch.arange(40)])
    assert sorted((suggest(None, data, 4) // 10).tolist()) == [0, 1, 2, 3]
