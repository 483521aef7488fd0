import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from pyg_planetoid import RelationalClassifier, build_model, fit, predict
from tests.graphs import accuracy, planted


def direct_solve(edge_index, weight, targets, mask, alpha=1.0):
    adjacency = torch.zeros(len(mask), len(mask), dtype=torch.float64)
    adjacency.index_put_(tuple(edge_index), weight.double(), accumulate=True)
    system = (adjacency.sum(dim=1).diag() - alpha * adjacency)[~mask][:, ~mask]
    out = targets.double()
    out[~mask] = torch.linalg.solve(system, alpha * adjacency[~mask][:, mask] @ out[mask])
    return out.float()


@pytest.mark.parametrize("spread", [None, 1, 12])
def test_equals_the_harmonic_solution(device, spread):
    data = planted(degree=12)
    weight = 10 ** ((spread or 0) * torch.rand(data.num_edges))
    edge_index, weight = to_undirected(data.edge_index, weight, reduce="max")
    expected = direct_solve(edge_index, weight, torch.eye(3)[data.y], data.train_mask)
    model, given = RelationalClassifier(), None if spread is None else weight.to(device)
    found = model(data.y.to(device), edge_index.to(device), data.train_mask.to(device), given)
    assert model.converged and model.iterations > 0
    assert torch.allclose(found.cpu(), expected, atol=1e-5 if spread != 12 else 1e-3)


def test_a_long_one_way_path_is_a_straight_line(device):
    edge_index = torch.stack([torch.arange(999), torch.arange(1, 1000)]).to(device)
    y = torch.tensor([0, *[-1] * 998, 1], device=device)
    found = RelationalClassifier()(y, edge_index)[:, 1].cpu()
    assert torch.allclose(found, torch.linspace(0, 1, 1000), atol=1e-3)


def test_alpha_and_balance(device):
    data = planted(degree=12)
    targets, mask = torch.eye(3)[data.y], data.train_mask
    mass = direct_solve(data.edge_index, torch.ones(data.num_edges), targets, mask, 0.8)[~mask]
    data = data.to(device)
    for balance, scaled in ((False, mass), (None, mass / mass.sum(dim=0))):
        model = RelationalClassifier(alpha=0.8, balance=balance)
        found = model(data.y, data.edge_index, data.train_mask).cpu()[~mask]
        assert torch.allclose(found, scaled / scaled.sum(dim=1, keepdim=True), atol=1e-4)


@pytest.mark.parametrize("alpha", [1.0, 0.7])
def test_a_tree_full_of_leaves_beside_a_star_and_a_pair_without_labels(device, alpha):
    tree = torch.stack([torch.arange(1, 60), (torch.rand(59) * torch.arange(1, 60)).long()])
    tree, weight = to_undirected(tree, torch.rand(59) + 0.1)
    y = torch.tensor([*[0, -1, -1, 1, -1, -1] * 10, *[-1] * 6])
    mass = direct_solve(tree, weight, torch.eye(2)[y[:60]], y[:60] >= 0, alpha)
    edge_index = torch.cat([tree, torch.tensor([[60, 60, 60, 64], [61, 62, 63, 65]])], dim=1)
    weight = torch.cat([weight, torch.ones(4)]).to(device)
    model = RelationalClassifier(alpha=alpha, balance=False)
    found = model(y.to(device), edge_index.to(device), edge_weight=weight).cpu()
    assert torch.allclose(found[:60], mass / mass.sum(dim=1, keepdim=True), atol=1e-5)
    assert (found[60:] == 0.5).all()


def test_multi_label_and_adjacency(device):
    data = planted(degree=12)
    y = torch.stack([data.y > 0, data.y < 0, data.y < 2], dim=1).long()
    ones = torch.ones(data.num_edges)
    adj_t = torch.sparse_coo_tensor(data.edge_index, ones, check_invariants=True).to(device)
    found = RelationalClassifier()(y.to(device), adj_t, data.train_mask.to(device))
    assert torch.allclose(
        found.cpu(), direct_solve(data.edge_index, ones, y, data.train_mask), atol=1e-5
    )


def test_says_when_it_stops_early():
    data, model = planted(), RelationalClassifier(max_iterations=2)
    history = fit(model, data, recipe="paper")
    assert (history.converged, history.iterations) == (False, 2)


def test_fit_keeps_the_harmonic_solution_in_the_paper_recipe_and_on_a_long_chain():
    data = planted()
    fit(model := build_model("relational", data), data, recipe="paper")
    expected = RelationalClassifier()(data.y, data.edge_index, data.train_mask)
    assert torch.equal(predict(model, data), expected)

    nodes = torch.arange(1200)
    chain = Data(edge_index=torch.stack([nodes[:-1], nodes[1:]]), y=nodes // 600, num_nodes=1200)
    chain.train_mask, chain.val_mask = nodes % 1199 == 0, nodes % 10 == 5
    fit(model := build_model("relational", chain), chain)
    assert torch.equal(predict(model, chain).argmax(dim=1), chain.y)


def test_a_hubs_label_counts_less_by_the_power_of_its_degree(device):
    data = planted(degree=12)
    degree, ones = data.edge_index[0].bincount()[:, None], torch.ones(data.num_edges)
    mass = direct_solve(
        data.edge_index, ones, torch.eye(3)[data.y] / degree.sqrt(), data.train_mask
    )
    data = data.to(device)
    found = RelationalClassifier(degree_power=0.5)(data.y, data.edge_index, data.train_mask)
    torch.testing.assert_close(found.cpu(), mass / mass.sum(dim=1, keepdim=True), atol=1e-4, rtol=0)


@pytest.mark.parametrize("validates", [True, False])
def test_fit_leaves_it_where_a_labelled_hub_takes_every_node(validates):
    data = planted(900)
    spokes = torch.stack([torch.zeros(899).long(), torch.arange(1, 900)])
    data = Data(**{**data.to_dict(), "edge_index": torch.cat([data.edge_index, spokes], dim=1)})
    data.train_mask = data.train_mask | (torch.arange(900) >= 840)
    if not validates:
        del data.val_mask
    scores = {}
    for recipe in ("paper", "default"):
        fit(model := build_model("relational", data), data, recipe=recipe)
        scores[recipe] = accuracy(predict(model, data), data)
    assert scores["default"] > scores["paper"] + 0.2


def test_the_product_for_large_graphs_gives_the_same_solution(monkeypatch):
    data = planted(degree=3)
    expected = RelationalClassifier()(data.y, data.edge_index, data.train_mask)
    monkeypatch.setattr("pyg_planetoid.propagation.collective.CACHED", 0)
    found = RelationalClassifier()(data.y, data.edge_index, data.train_mask)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
