import pytest
import torch

from pyg_planetoid import GraphSmoother, Smoothing
from tests.kernels.runtime import threads


def test_long_smoothing_is_personalised_pagerank(device):
    edges, weight = torch.tensor([[0, 1, 2, 3], [1, 2, 0, 2]]), torch.tensor([1.0, 2, 0.5, 0.5])
    adjacency = torch.sparse_coo_tensor(edges, weight, (5, 5)).to_dense()
    adjacency = adjacency + adjacency.T + torch.eye(5)
    scale = adjacency.sum(dim=1).rsqrt()
    pagerank = (torch.eye(5) - 0.7 * scale[:, None] * adjacency * scale).inverse()
    p, y = torch.rand(5, 3).softmax(dim=1), torch.tensor([2, 0, 0, 0, 0])
    votes = torch.cat([torch.tensor([[0, 0, 5.0]]), p[1:]])
    expected = pagerank @ votes

    smoother = GraphSmoother(edges.to(device), num_nodes=5, edge_weight=1e4 * weight.to(device))
    found = smoother(p.to(device), y.to(device), (y == 2).to(device), Smoothing(0.3, 60, 5))
    torch.testing.assert_close(found.cpu(), expected / expected.sum(dim=1, keepdim=True))


def test_wrong_shapes_are_refused():
    smoother = GraphSmoother(torch.tensor([[0], [1]]))
    with pytest.raises(ValueError, match=r"'probabilities' must have shape \[2, C\]"):
        smoother(torch.ones(3, 2))
    with pytest.raises(ValueError, match="go together"):
        smoother(torch.ones(2, 2), torch.tensor([0, 1]))
    with pytest.raises(ValueError, match="'y' has 1 rows"):
        smoother(torch.ones(2, 2), torch.tensor([0]), torch.tensor([True]))
    with pytest.raises(ValueError, match="'y' has 3 classes"):
        smoother(torch.ones(2, 2), torch.tensor([0, 2]), torch.tensor([True, True]))


def test_float64_probabilities():
    smoother, p, y = GraphSmoother(torch.tensor([[0], [1]])), torch.rand(2, 2), torch.arange(2)
    torch.testing.assert_close(smoother(p.double(), y, y == 0).float(), smoother(p, y, y == 0))


@pytest.mark.parametrize("width", [3, 20])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_blocks_of_rows_give_the_dense_series(monkeypatch, width, dtype, error):
    monkeypatch.setattr("pyg_planetoid.nn.chunks._VALUES", 7 * width)
    monkeypatch.setattr("pyg_planetoid.propagation.collective.CACHED", 0)
    edges, x = torch.rand(30, 30).lt(0.1).triu(1).nonzero().T, torch.rand(30, width)
    links = torch.eye(30).index_put((edges[0], edges[1]), torch.tensor(1.0))
    links = links.maximum(links.T)
    step, expected = links / (links.sum(dim=0) * links.sum(dim=1, keepdim=True)).sqrt(), x
    for _ in range(5):
        expected = 0.8 * step @ expected + 0.2 * x
    found = GraphSmoother(edges, num_nodes=30).spread(x.to(dtype), Smoothing(0.2, 5))
    torch.testing.assert_close(found.float(), expected, atol=error, rtol=0)


@pytest.mark.parametrize("width", [1, 5, 8])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("hops", [1, 2, 7])
def test_the_fused_hops_give_what_torchs_operators_do(monkeypatch, width, weighted, hops):
    """On enough rows for several threads, with isolated nodes, a hub and a NaN among them."""
    edges, x = torch.randint(5000, (2, 6000)), torch.rand(5001, width)
    edges[0, :500], x[-1] = 7, torch.nan
    weight = torch.rand(6000) + 0.1 if weighted else None
    smoother = GraphSmoother(edges, num_nodes=5001, edge_weight=weight)
    expected = smoother.spread(x.double(), Smoothing(0.15, hops)).float()
    monkeypatch.setattr("pyg_planetoid.propagation.collective.CACHED", 0)
    with threads(2):
        found = smoother.spread(x, Smoothing(0.15, hops))
    torch.testing.assert_close(found, expected, equal_nan=True)
