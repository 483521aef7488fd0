import itertools

import pytest
import torch
from torch_geometric.utils import to_undirected

from pyg_planetoid import BeliefPropagation, build_model, fit, predict
from pyg_planetoid.collective import loopy
from tests.graphs import accuracy, planted

TREE = torch.tensor([[0, 2, 1, 4, 2, 6], [1, 1, 3, 3, 5, 5]])


def brute_force(factors, prior):
    """The marginals of the joint distribution, from factors ``(source, target, psi)``."""
    size, num_classes = prior.shape
    states = torch.tensor(list(itertools.product(range(num_classes), repeat=size)))
    weight = prior.double()[torch.arange(size), states].prod(dim=1)
    for source, target, psi in factors:
        weight = weight * psi.double()[states[:, source], states[:, target]]
    marginals = torch.einsum("s,snc->nc", weight, torch.eye(num_classes).double()[states])
    return (marginals / weight.sum()).float()


def textbook(edges, prior, psi):
    """The loopy fixed point, one message at a time and without logarithms."""
    potentials = dict.fromkeys(edges, psi) | {(j, i): psi.t() for i, j in edges}
    messages = dict.fromkeys(potentials, torch.ones(len(psi)))

    def belief(node, without=None):
        incoming = [m for (k, i), m in messages.items() if i == node and k != without]
        product = torch.stack([prior[node], *incoming]).prod(dim=0)
        return product / product.sum()

    for _, (i, j) in itertools.product(range(40), potentials):
        messages[i, j] = belief(i, without=j) @ potentials[i, j]
    return torch.stack([belief(node) for node in range(len(prior))])


def beliefs(psi, edge_index, prior, device, **options):
    model = BeliefPropagation(psi=psi, **options)
    found = model(None, edge_index.to(device), prior=prior.to(device)).cpu()
    assert model.converged
    return found


@pytest.mark.parametrize("damping", [0.0, 0.2, 0.7])
@pytest.mark.parametrize("zeros", [False, True])
def test_exact_on_a_tree_with_an_asymmetric_potential(device, damping, zeros):
    psi, prior = torch.rand(3, 3) + 0.01, torch.rand(7, 3)
    if zeros:
        psi[0, 1] = psi[2, 2] = psi[1, 0] = prior[1, 0] = prior[4, :2] = 0
    expected = brute_force([(i, j, psi) for i, j in TREE.t()], prior)
    assert torch.allclose(beliefs(psi, TREE, prior, device, damping=damping), expected, atol=1e-4)


@pytest.mark.parametrize("run_bits", [0, 17])
def test_a_pair_has_one_potential_however_it_is_listed(device, monkeypatch, run_bits):
    monkeypatch.setattr(loopy, "_RUN_BITS", run_bits)
    psi, prior = torch.rand(3, 3), torch.rand(7, 3)
    listed = torch.cat([TREE, TREE[:, :2].flip(0), TREE[:, 1:4], torch.tensor([[3], [3]])], dim=1)
    mutual = (psi * psi.t()).sqrt()
    factors = [(i, j, mutual if n < 2 else psi) for n, (i, j) in enumerate(TREE.t())]
    assert torch.allclose(
        beliefs(psi, listed, prior, device), brute_force(factors, prior), atol=1e-4
    )


def test_labels_are_evidence_and_weight_zero_is_no_edge(device):
    psi, y = torch.rand(3, 3), torch.tensor([2, -1, -1, 0, 0, -1, -1])
    prior = torch.where(y[:, None] < 0, 1.0, torch.eye(3)[y])
    expected = brute_force([(i, j, psi) for i, j in TREE[:, :5].t()], prior)
    weight = torch.tensor([1.0, 2, 1, 1, 1, 0], device=device)
    found = BeliefPropagation(psi=psi)(y.to(device), TREE.to(device), edge_weight=weight)
    assert torch.allclose(found.cpu(), expected, atol=1e-4)


@pytest.mark.parametrize(
    "edges", [[(0, 1), (1, 2), (2, 0)], list(itertools.combinations(range(5), 2))]
)
def test_reaches_the_loopy_fixed_point(device, edges):
    psi, prior = torch.rand(3, 3) + 0.3, torch.rand(5, 3)
    found = beliefs(psi, torch.tensor(edges).t(), prior, device)
    assert torch.allclose(found, textbook(edges, prior, psi), atol=1e-4)


@pytest.mark.parametrize(("agreement", "odds"), [(0.9, 0.74 / 0.26), (1.0, 4.0)])
def test_a_large_star_does_not_underflow(device, agreement, odds):
    edge_index = to_undirected(torch.stack([torch.zeros(1001).long(), torch.arange(1, 1002)]))
    prior = torch.tensor([[0.5, 0.5], *[[0.8, 0.2]] * 501, *[[0.2, 0.8]] * 500])
    psi = [[agreement, 1 - agreement], [1 - agreement, agreement]]
    found = beliefs(psi, edge_index, prior, device)
    assert found.isfinite().all()
    assert found[0, 0].item() == pytest.approx(odds / (1 + odds), abs=1e-3)


def test_impossible_evidence_gives_no_nan(device):
    y, edge_index = torch.tensor([0, -1, 1, 0]), torch.tensor([[0, 1, 2], [1, 2, 3]])
    found = BeliefPropagation(psi=torch.eye(2))(y.to(device), edge_index.to(device))
    assert torch.allclose(found.cpu(), torch.tensor([[1, 0], [0.5, 0.5], [0, 1], [1, 0]]))


def test_an_estimated_potential_beats_the_relational_classifier_where_unlike_nodes_link(device):
    data = planted(2000, 2, homophily=0.1).to(device)
    data.num_nodes, data.x = 2000, None
    scores = {}
    for name in ("belief-prop", "relational"):
        fit(model := build_model(name, data), data)
        scores[name] = accuracy(predict(model, data), data)
    assert scores["belief-prop"] > 0.95 and scores["relational"] < 0.65
    assert accuracy(BeliefPropagation()(data.y, data.edge_index, data.train_mask), data) > 0.95


def test_fit_balances_the_messages_where_one_class_would_take_over(device):
    data = planted(3000, homophily=0.05, seed=1).to(device)
    history = fit(model := build_model("belief-prop", data, use_features=False), data)
    assert history.chosen["balance"] and accuracy(predict(model, data), data) > 0.8


def test_priors_alone_can_show_that_unlike_nodes_link(device):
    data = planted(1000, 2, homophily=0.05).to(device)
    prior = (torch.eye(2, device=device)[data.y] + torch.randn(1000, 2, device=device)).softmax(1)
    y = data.y.where(torch.arange(1000, device=device) < 2, -1)
    assert accuracy(BeliefPropagation()(y, data.edge_index, prior=prior), data) > 0.95


def test_estimates_the_direction_of_edges(device):
    data = planted()
    source = torch.randint(300, (1500,))
    data.edge_index = torch.stack([source, 3 * torch.randint(100, (1500,)) + (source + 1) % 3])
    fit(model := build_model("belief-prop", data, use_features=False), data.to(device))
    assert model.fitted_psi.argmax(dim=1).tolist() == [1, 2, 0]
    assert accuracy(predict(model, data), data) > 0.95


def test_priors_come_from_the_features_or_from_the_caller(device):
    data = planted(signal=0.9, degree=0).to(device)
    model = build_model("belief-prop", data)
    fit(model, data)
    assert accuracy(predict(model, data), data) > 0.9
    prior = torch.rand(300, 3, device=device).softmax(dim=1)
    fit(model, data, prior=prior)
    assert torch.allclose(predict(model, data)[30:], prior[30:], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "prior", "match"),
    [
        ({"psi": [[1, 2]]}, None, "'psi' must have shape"),
        ({"psi": [[1, -1], [1, 1]]}, None, "'psi' must be finite"),
        ({"psi": [[0, 0], [0, 0]]}, None, "'psi' is 0"),
        ({"psi": [[1.0]]}, None, "'y' has 2 classes"),
        ({"damping": 1}, None, "'damping'"),
        ({}, torch.ones(6, 2), "'prior' must have shape"),
        ({}, torch.full((7, 2), torch.nan), "'prior' must be finite"),
        ({}, torch.eye(7, 2), "every class of node 2"),
    ],
)
def test_refuses_bad_input(options, prior, match):
    with pytest.raises(ValueError, match=match):
        BeliefPropagation(**options)(torch.arange(7) % 2, TREE, prior=prior)
