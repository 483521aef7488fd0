import pytest
import torch
import torch.nn.functional as F

from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.sampler.windows import WindowPairs


def frequencies(pairs, num_nodes):
    contexts = torch.cat([pairs.draw(pairs.nodes, 400, seed)[0] for seed in range(0, 100, 2)], 1)
    return F.one_hot(contexts.cpu().long(), num_nodes).float().mean(dim=1)


@pytest.mark.parametrize(("walk_length", "window_size"), [(20, 6), (4, 9), (2, 2), (50, 30)])
def test_contexts_have_the_frequencies_of_windows_on_walks(device, walk_length, window_size):
    adjacency = (torch.rand(7, 7) + torch.eye(7).roll(1, 0)).sub(0.7).relu()
    adjacency += adjacency.T.clone()
    edge_index, weight = adjacency.nonzero().T, adjacency[adjacency > 0]
    walker = RandomWalker(edge_index.to(device), edge_weight=weight.to(device))
    expected, step = torch.zeros(7, 7), F.normalize(adjacency, p=1)
    for reach in range(1, min(walk_length, window_size)):
        for distance in range(1, reach + 1):
            expected += step.matrix_power(distance) * (walk_length - distance) / reach
    actual = frequencies(WindowPairs(walker, None, walk_length, window_size), 7)
    torch.testing.assert_close(actual, F.normalize(expected, p=1), atol=0.015, rtol=0)


def test_directed_contexts_come_from_both_sides(device):
    # A path from 0 to 2. Node 3 has only a loop, and 4 nothing.
    edge_index = torch.tensor([[0, 1, 3], [1, 2, 3]], device=device)
    ahead, behind = (RandomWalker(edges, num_nodes=5) for edges in (edge_index, edge_index.flip(0)))
    expected = torch.tensor([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])
    assert torch.equal(frequencies(WindowPairs(ahead, behind, 20, 2), 3), expected)


def test_a_node_draws_the_same_in_any_company(device):
    pairs = WindowPairs(RandomWalker(torch.randint(300, (2, 900)).to(device), q=0.5), None, 20, 6)
    whole, part = (pairs.draw(nodes, 16, seed=1)[0] for nodes in (pairs.nodes, pairs.nodes[101:]))
    assert torch.equal(whole[101:], part)
