"""What holds for all three collective classifiers."""

import pytest
import torch
from torch_geometric.datasets import KarateClub
from torch_geometric.utils import to_undirected

from pyg_planetoid import BeliefPropagation, IterativeClassifier, RelationalClassifier, fit, predict
from tests.graphs import accuracy, planted

pytestmark = pytest.mark.parametrize(
    "cls", [RelationalClassifier, IterativeClassifier, BeliefPropagation]
)


def test_known_labels_never_change(cls, device):
    star = to_undirected(torch.stack([torch.zeros(8).long(), torch.arange(1, 9)]))
    y = torch.tensor([0, 1, 1, 1, 1, 1, 1, 0, 0])
    model = cls()
    assert torch.equal(model(y.to(device), star.to(device)).cpu(), torch.eye(2)[y])
    assert model.converged is True


@pytest.mark.parametrize("edges", [[[0, 1, 4, 5, 6], [1, 2, 5, 6, 6]], [[], []]])
def test_a_component_without_labels_gets_the_class_shares(cls, device, edges):
    y = torch.tensor([0, 0, 0, 2, -1, -1, -1, -1], device=device)
    found = cls()(y, to_undirected(torch.tensor(edges, device=device).long())).cpu()
    assert torch.allclose(found[4:], torch.tensor([0.75, 0, 0.25]), atol=1e-4)


def test_one_class(cls, device):
    y, edge_index = torch.tensor([1, -1, -1]), torch.tensor([[0], [1]])
    assert cls()(y.to(device), edge_index.to(device)).tolist() == [[0, 1]] * 3


def test_two_calls_agree_and_read_no_label_outside_the_mask(cls, device):
    data, model = planted().to(device), cls()
    first = model(data.y, data.edge_index, data.train_mask)
    assert model.converged is True and model.iterations > 0 and accuracy(first, data) > 0.9
    other = planted(homophily=0.1, seed=1).to(device)
    model(other.y, other.edge_index, other.train_mask)
    hidden = data.y.where(data.train_mask, 7)
    assert torch.allclose(model(hidden, data.edge_index, data.train_mask), first, atol=1e-6)


def test_a_fitted_model_labels_another_graph_from_its_state(cls, device):
    fit(model := cls(), planted().to(device))
    copy, other = cls(), planted(450, seed=1).to(device)
    copy.load_state_dict(model.state_dict())
    assert torch.allclose(predict(copy, other), predict(model, other), atol=1e-5)
    assert accuracy(predict(copy, other), other) > 0.85


def test_refuses_bad_input(cls):
    y, edge_index = torch.tensor([0, 1, -1]), torch.tensor([[0], [1]])
    with pytest.raises(ValueError, match="node id 3"):
        cls()(y, edge_index + 2)
    with pytest.raises(ValueError, match="no node with a known label"):
        cls()(y, edge_index, y < 0)
    with pytest.raises(ValueError, match="'edge_weight'"):
        cls()(y, edge_index, edge_weight=-torch.ones(1))
    with pytest.raises(ValueError, match="'y' has 2 classes"):
        cls(1)(y, edge_index)


@pytest.mark.parametrize("x", [torch.eye(34), torch.ones(34, 1)], ids=["identity", "constant"])
def test_features_that_say_nothing_and_one_label_a_class(cls, device, x):
    data = KarateClub()[0].update({"x": x}).to(device)
    fit(model := cls(), data)
    right = predict(model, data).argmax(dim=1) == data.y
    assert right[~data.train_mask].float().mean() > 0.65
