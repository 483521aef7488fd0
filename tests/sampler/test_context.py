"""Algorithm 1's contract, on both back ends."""

import pytest
import torch

from pyg_planetoid import RandomWalker
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.sampler.context import ContextSampler
from tests.kernels.runtime import threads
from tests.sampler.exact import adjacency, assert_follows, both_ways, context_law, star, triples

KITE = both_ways((0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5))  # node 6 has no edge
DOWNHILL = torch.tensor([[0, 1, 2, 2, 4, 5], [6, 6, 3, 6, 2, 4]])
CLASSES = {0: {3}, 1: {0}, 2: {3}, 4: {3}, 5: {0}, 6: {8}}
SEVERAL = {0: {0, 70}, 1: {0, 70}, 2: {70}, 3: {1}, 4: {1, 5}, 6: {5, 0}}


def make(device, edge_index, classes, r1, r2, length, window, sharing=1, **options):
    labels = None
    if classes:
        y = torch.tensor([[c in own for c in range(71)] for own in classes.values()]).float()
        labels = Labels(torch.tensor(list(classes)), y if y.sum(1).max() > 1 else y.argmax(1))
    return ContextSampler(
        RandomWalker(edge_index.to(device), num_nodes=7, **options),
        labels,
        positive_ratio=r1,
        graph_ratio=r2,
        walk_length=length,
        window_size=window,
        pairs_per_walk=sharing,
    )


@pytest.mark.parametrize(
    "case",
    [
        pytest.param((KITE, CLASSES, 5 / 6, 0.5, 6, 3), id="both contexts"),
        pytest.param((KITE, CLASSES, 0.5, 0.0, 2, 2), id="labels alone"),
        pytest.param((KITE, CLASSES, 1.0, 1.0, 5, 4), id="true graph pairs alone"),
        pytest.param((KITE, CLASSES, 0.0, 0.5, 2, 2), id="negatives alone"),
        pytest.param((KITE, {}, 0.7, 0.2, 4, 9), id="no labels, window past the walk"),
        pytest.param((KITE, {1: {2}, 3: {2}}, 0.5, 0.0, 3, 2), id="one class"),
        pytest.param((KITE, {1: {0}, 3: {1}}, 0.5, 0.3, 3, 2), id="classes of one node"),
        pytest.param((KITE, {4: {0}}, 0.5, 0.0, 3, 2), id="one label"),
        pytest.param((KITE, SEVERAL, 0.5, 0.1, 3, 2), id="multi-label"),
        pytest.param((KITE, {0: {0, 1}, 1: {1}}, 0.5, 0.1, 3, 2), id="no two label sets apart"),
        pytest.param((DOWNHILL, CLASSES, 0.7, 0.8, 10, 3), id="dead ends"),
    ],
)
def test_triples_follow_the_exact_law(device, case):
    context = make(device, *case).sample(100_000, seed=3)
    assert_follows(triples(context), context_law(adjacency(case[0]), 7, *case[1:]))


def test_weights_and_second_order_walks(device):
    weight, rule = torch.rand(KITE.size(1)), (CLASSES, 0.8, 0.9, 5, 3)
    context = make(device, KITE, *rule, edge_weight=weight, p=0.3, q=3).sample(100_000, seed=3)
    assert_follows(triples(context), context_law(adjacency(KITE, weight), 7, *rule, p=0.3, q=3))


@pytest.mark.parametrize("edge_index", [KITE, DOWNHILL])
def test_sharing_a_walk_keeps_the_law_of_each_triple(device, edge_index):
    rule = CLASSES, 0.8, 0.7, 6, 3
    drawn = triples(make(device, edge_index, *rule, sharing=5).sample(150_000, seed=1))
    for place in (0, 4):
        assert_follows(drawn[place::5], context_law(adjacency(edge_index), 7, *rule))


def test_no_pair_is_wasted_on_a_stalled_walk(device):
    node, context = make(device, DOWNHILL, {}, 1.0, 1.0, 10, 3).sample(2000, seed=0)["pair_index"]
    assert (node != context).all() and node.unique().tolist() == list(range(7))


def test_a_graph_with_no_edges(device):
    node, context = make(device, KITE[:, :0], {}, 1.0, 0.5, 10, 3).sample(500, 0)["pair_index"]
    assert torch.equal(node, context) and node.unique().tolist() == list(range(7))


def test_large_classes_need_no_list_of_pairs(device):
    y = (torch.arange(50_001, device=device) >= 50_000).long()
    walker, labels = RandomWalker(star(50_000).to(device)), Labels(torch.arange(50_001), y)
    rule = {"positive_ratio": 0.5, "graph_ratio": 0.0, "walk_length": 2, "window_size": 2}
    sampler = ContextSampler(walker, labels, **rule)
    assert sum(table.nbytes for table in sampler._labels) < 16 * len(y)
    context = sampler.sample(5000, seed=0)
    node, other = context["pair_index"]
    assert torch.equal(y[node] == y[other], context["sign"] > 0) and context["from_labels"].all()


@pytest.mark.parametrize("sharing", [1, 7, 5000])
def test_threads_and_batching_do_not_change_the_triples(device, sharing):
    sampler = make(device, DOWNHILL, CLASSES, 0.8, 0.7, 6, 3, sharing)
    with threads(1):
        expected = triples(sampler.sample(9000, seed=4))
    with threads(2):
        batches = sampler.sample_batches(90, 100, seed=4)
    assert torch.equal(torch.cat([triples(batch) for batch in batches]), expected)
