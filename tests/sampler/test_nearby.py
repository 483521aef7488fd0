import pytest
import torch
from scipy.sparse.csgraph import shortest_path
from torch_geometric.utils import to_scipy_sparse_matrix

from pyg_planetoid.inputs.edges import check_edges
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.nearby import NearbyPairs


def pairs_of(edge_index, num_nodes, max_distance, max_pairs, weighting="balanced"):
    graph = Graph.from_edges(check_edges(edge_index, num_nodes=num_nodes))
    return NearbyPairs(graph, max_distance, max_pairs, weighting, seed=0)


def scipy_distances(edge_index, num_nodes):
    adjacency = to_scipy_sparse_matrix(edge_index.cpu(), num_nodes=num_nodes).tocsr()
    return torch.from_numpy(shortest_path(adjacency, unweighted=True)).float()


@pytest.mark.parametrize("cap", [1, 2, 4])
def test_pairs_and_distances_equal_scipy(cap):
    edge_index = (torch.rand(2, 200) ** 2 * 78).long()  # with loops, repeats and dead ends
    expected = scipy_distances(edge_index, 80)
    nodes = pairs_of(edge_index, 80, cap, 80).nodes
    source, level, _ = where = (nodes >= 0).nonzero(as_tuple=True)
    actual = torch.zeros(80, 80).index_put_((source, nodes[where]), level + 1.0, accumulate=True)
    assert torch.equal(actual, expected.where(expected <= cap, 0))


@pytest.mark.parametrize("cap", [1, 2, 3])
def test_sampled_pairs_have_exact_distances(device, cap):
    edge_index = (torch.rand(2, 3000) ** 2 * 300).long()
    expected = scipy_distances(edge_index, 302)
    pairs = pairs_of(edge_index.to(device), 302, cap, 3)
    partners, distances = (t.cpu() for t in pairs.draw(16, torch.Generator(device).manual_seed(0)))
    active = (expected == 1).any(dim=1)
    assert (partners[~active] == -1).all()
    assert torch.equal(expected[active].gather(1, partners[active].long()), distances[active])
    assert distances[active].unique().tolist() == list(range(1, cap + 1))


@pytest.mark.parametrize(
    ("weighting", "share"), [("balanced", 1 / 2), ("inverse", 1 / 4), ("uniform", 1 / 7)]
)
def test_weightings(device, weighting, share):
    edge_index = torch.tensor([[0, 1, 1, 1, 1, 1, 1], [1, 2, 3, 4, 5, 6, 7]], device=device)
    pairs = pairs_of(edge_index, 8, 2, 8, weighting)
    partners, _ = pairs.draw(10_000, torch.Generator(device).manual_seed(0))
    expected = torch.tensor([0, share] + [(1 - share) / 6] * 6)
    torch.testing.assert_close(partners[0].bincount().cpu() / 10_000, expected, atol=0.015, rtol=0)


def test_a_hub_is_sampled_evenly():
    leaves = torch.arange(1, 50_001)
    spokes = torch.stack([leaves, 0 * leaves])
    pairs = pairs_of(torch.cat([spokes, spokes.flip(0)], dim=1), 50_001, 2, 8, "uniform")
    assert pairs.nodes.shape == (50_001, 2, 8)
    counts = pairs.nodes[1:, 1].flatten().bincount()
    assert counts[0] == 0 and counts.max() < 30  # 8 are expected
    # A leaf's 8 pairs at distance 2 stand for 49,999.
    assert (pairs.draw(16, torch.Generator().manual_seed(0))[1][1:] == 1).sum() < 50
