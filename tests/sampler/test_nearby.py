import pytest
import torch
from scipy.sparse.csgraph import shortest_path
from torch_geometric.utils import to_scipy_sparse_matrix

from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.nearby import NearbyPairs


def pairs_of(edge_index, num_nodes, max_distance, max_pairs, weighting="balanced"):
    graph = Graph.from_edges(check_edges(edge_index, num_nodes=num_nodes))
    return NearbyPairs(graph, max_distance, max_pairs, weighting, scale=2.0, seed=0)


def members_of(pairs):
    """The node, the distance and the partner of every pair."""
    levels = torch.repeat_interleave(pairs.tables.levelptr.diff())
    depth = len(pairs.tables.scores)
    return levels // depth, levels % depth + 1, pairs.tables.members.long()


def scipy_distances(edge_index, num_nodes):
    adjacency = to_scipy_sparse_matrix(edge_index.cpu(), num_nodes=num_nodes).tocsr()
    return torch.from_numpy(shortest_path(adjacency, unweighted=True)).float()


@pytest.mark.parametrize("cap", [1, 2, 4])
def test_pairs_and_distances_equal_scipy(cap):
    edge_index = (torch.rand(2, 200) ** 2 * 78).long()  # with loops, repeats and dead ends
    expected = scipy_distances(edge_index, 80)
    node, distance, partner = members_of(pairs_of(edge_index, 80, cap, 80))
    actual = torch.zeros(80, 80).index_put_((node, partner), distance.float(), accumulate=True)
    assert torch.equal(actual, expected.where(expected <= cap, 0))


@pytest.mark.parametrize("cap", [1, 2, 3])
def test_sampled_pairs_have_exact_distances(device, cap):
    edge_index = (torch.rand(2, 3000) ** 2 * 300).long()
    expected = scipy_distances(edge_index, 302)
    pairs = pairs_of(edge_index.to(device), 302, cap, 3)
    partners, scores = (t.cpu() for t in pairs.draw(pairs.nodes, 16, seed=0))
    active = (expected == 1).any(dim=1).nonzero().view(-1)
    assert pairs.nodes.tolist() == active.tolist()
    distances = expected[active].gather(1, partners.long())
    torch.testing.assert_close(scores, 2 / distances)
    assert distances.unique().tolist() == list(range(1, cap + 1))


@pytest.mark.parametrize(
    ("weighting", "share"), [("balanced", 1 / 2), ("inverse", 1 / 4), ("uniform", 1 / 7)]
)
def test_weightings(device, weighting, share):
    edge_index = torch.tensor([[0, 1, 1, 1, 1, 1, 1], [1, 2, 3, 4, 5, 6, 7]], device=device)
    pairs = pairs_of(edge_index, 8, 2, 8, weighting)
    partners, _ = pairs.draw(pairs.nodes, 10_000, seed=0)
    expected = torch.tensor([0, share] + [(1 - share) / 6] * 6)
    torch.testing.assert_close(partners[0].bincount().cpu() / 10_000, expected, atol=0.015, rtol=0)


def test_a_hub_is_sampled_evenly():
    leaves = torch.arange(1, 50_001)
    spokes = torch.stack([leaves, 0 * leaves])
    pairs = pairs_of(torch.cat([spokes, spokes.flip(0)], dim=1), 50_001, 2, 8, "uniform")
    node, distance, partner = members_of(pairs)
    assert node.bincount().tolist() == [8] + [9] * 50_000
    counts = partner[distance == 2].bincount()
    assert counts[0] == 0 and counts.max() < 30  # 8 are expected
    # A leaf's 8 pairs at distance 2 stand for 49,999.
    assert (pairs.draw(pairs.nodes[1:], 16, seed=0)[0] == 0).sum() < 50


def test_refuses_more_distances_than_fit():
    with pytest.raises(ValueError, match=r"'max_distance'.* 20\.0 TB"):
        pairs_of(torch.tensor([[0], [1]]), 10**6, 10**6, 8)
