import pytest
import torch

from pyg_planetoid import GraphSmoother, Smoothing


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
