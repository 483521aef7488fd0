import inspect

import pytest
import torch

from pyg_planetoid import random_walk
from tests.sampler.exact import adjacency, assert_follows, both_ways, walk_law


@pytest.fixture(params=["ours", "torch_cluster"])
def walk(request):
    """The peer passes the same tests, where it is installed."""
    if request.param == "ours":
        return random_walk
    peer = pytest.importorskip("torch_cluster").random_walk
    ours, theirs = (inspect.signature(f).parameters.values() for f in (random_walk, peer))
    assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in theirs]
    return peer


def test_the_exact_law(walk):
    edge_index = both_ways((0, 1), (1, 2), (2, 0), (2, 3))
    walks = walk(*edge_index, torch.zeros(20_000, dtype=torch.long), 3, 0.5, 2)
    assert_follows(walks, walk_law(adjacency(edge_index), 0, 3, p=0.5, q=2))


def test_edge_indices_and_dead_ends(walk):
    row, col, start = torch.tensor([1, 0]), torch.tensor([2, 1]), torch.tensor([0, 3])
    nodes, edges = walk(row, col, start, 3, return_edge_indices=True)
    assert nodes.tolist() == [[0, 1, 2, 2], [3] * 4] and edges.tolist() == [[0, 1, -1], [-1] * 3]


def test_edges_as_given_and_repeated(walk):
    row, col, start = torch.tensor([0, 0, 0]), torch.tensor([2, 1, 2]), torch.zeros(9000).long()
    nodes, edges = walk(row, col, start, 1, coalesced=False, return_edge_indices=True)
    assert_follows(
        torch.cat([nodes, edges], 1), dict.fromkeys([(0, 2, 0), (0, 1, 1), (0, 2, 2)], 1 / 3)
    )


def test_no_edges_and_bad_input():
    none, start = torch.empty(0).long(), torch.tensor([1])
    nodes, edges = random_walk(none, none, start, 1, coalesced=False, return_edge_indices=True)
    assert nodes.tolist() == [[1, 1]] and edges.tolist() == [[-1]]
    with pytest.raises(ValueError, match="'row' and 'col'"):
        random_walk(start, none, start, 1)
