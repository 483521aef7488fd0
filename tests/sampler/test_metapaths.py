from collections import Counter

import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric.data import Batch

from pyg_planetoid import MetaPathWalker, PlanetoidContextLoader, PlanetoidContextSampler
from tests.graphs import planted
from tests.sampler.exact import assert_follows, context_law, triples
from tests.sampler.typed import CYCLE, metapath_law, rows_of, shop


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("metapath", "num_steps"), [(CYCLE, 7), (CYCLE[:2], 2), (CYCLE * 2, 4)])
def test_walks_follow_the_exact_law(device, weighted, metapath, num_steps):
    data = shop(weighted)
    steps = [rows_of(data, step) for step in metapath]
    walker = MetaPathWalker(data, metapath).to(device)
    for start in (0, 2, 3, 4):
        walks = walker.walk(torch.full((20_000,), start), num_steps, seed=start)
        assert_follows(walks, metapath_law(steps, start, num_steps))
    assert walker.node_types(num_steps) == (["user", "item", "brand"] * 3)[: num_steps + 1]


def test_every_form_of_the_graph_gives_the_same_walks():
    data, start = shop(weighted=True), torch.arange(100) % 5
    expected = MetaPathWalker(data, CYCLE).walk(start, 6, seed=0)
    apart = MetaPathWalker(data.edge_index_dict, CYCLE, edge_weight_dict=data.edge_weight_dict)
    assert torch.equal(apart.walk(start, 6, seed=0), expected)
    compressed = MetaPathWalker(T.ToSparseTensor(layout=torch.sparse_coo)(shop()), CYCLE)
    law = metapath_law([rows_of(shop(), step) for step in CYCLE], 0, 3)
    assert_follows(compressed.walk(torch.zeros(10_000, dtype=torch.long), 3), law)


@pytest.mark.parametrize("weighted", [False, True])
def test_context_follows_the_exact_law(device, weighted):
    data = shop(weighted)
    steps = [rows_of(data, step) for step in CYCLE]
    for k in (1, 0):  # only edges from which a round can be finished
        rows = {i: {c: w for c, w in steps[k][i].items() if c in steps[k + 1]} for i in steps[k]}
        steps[k] = {i: row for i, row in rows.items() if row}
    rounds = {user: Counter() for user in steps[0]}
    for user, row in rounds.items():
        for path, chance in metapath_law(steps, user, 3).items():
            row[path[-1]] += chance
    rule = {"positive_ratio": 0.7, "graph_ratio": 0.8, "walk_length": 4, "window_size": 3}
    law = context_law(rounds, 5, {0: {0}, 1: {0}, 2: {1}, 3: {1}}, *rule.values())
    sampler = PlanetoidContextSampler(60_000, metapath=CYCLE, **rule)
    assert_follows(triples(sampler(data.to(device)).context), law)
    assert_follows(triples(next(iter(PlanetoidContextLoader(data, 30_000, sampler=sampler)))), law)


def test_typed_contexts_are_batched_and_know_their_nodes():
    sampler, data = PlanetoidContextSampler(50, metapath=CYCLE), shop()
    for nodes in data.node_stores:
        nodes.n_id = 10 + torch.arange(nodes.num_nodes)
    first, second = sampler(data), sampler(data)
    pairs = [first.context["pair_index"], second.context["pair_index"]]
    batch = Batch.from_data_list([first, second])
    assert torch.equal(batch.context["pair_index"], torch.cat([pairs[0], pairs[1] + 5], dim=1))
    assert torch.equal(batch.context["pair_id"].T, torch.cat(pairs, dim=1) + 10)
    assert torch.equal(triples(batch[1].context), triples(second.context))


def test_a_typed_context_leaks_nothing_to_a_later_split():
    data = T.ToUndirected()(PlanetoidContextSampler(200, metapath=CYCLE)(shop()))
    assert len(data.context["sign"]) == 200
    train = T.RandomLinkSplit(0.3, 0.3, edge_types=CYCLE[1], neg_sampling_ratio=0)(data)[0]
    with pytest.raises(ValueError, match="after any split"):
        triples(train.context)
    data["user"].train_mask[0] = False
    labelled = data.context["pair_index"][:, data.context["from_labels"]]
    assert labelled.unique().tolist() == [1, 2, 3]


def test_a_relation_without_edges():
    data = shop()
    data[CYCLE[0]].edge_index = torch.empty(2, 0, dtype=torch.long)
    assert MetaPathWalker(data, CYCLE).walk(torch.tensor([1]), 3).tolist() == [[1, -1, -1, -1]]
    sampler = PlanetoidContextSampler(50, positive_ratio=1, graph_ratio=1, metapath=CYCLE)
    node, context = sampler(data).context["pair_index"]
    assert torch.equal(node, context) and node.unique().tolist() == [0, 1, 2, 3, 4]


def test_bad_input():
    data, start = shop(), torch.tensor([0])
    cases = {
        "no relation .*'sells'": lambda: MetaPathWalker(data, [("user", "sells", "item")]),
        "breaks": lambda: MetaPathWalker(data, CYCLE[::2]),
        "must be a list": lambda: MetaPathWalker(data, CYCLE[0]),
        "cannot repeat": lambda: MetaPathWalker(data, CYCLE[:2]).walk(start, 3),
        "'start' holds the node id 5": lambda: MetaPathWalker(data, CYCLE).walk(start + 5, 3),
        "'buys'.* holds the node id 3": lambda: MetaPathWalker(
            data.edge_index_dict, CYCLE, num_nodes_dict={"item": 3}
        ),
        "end where it begins": lambda: PlanetoidContextSampler(metapath=CYCLE[:2]),
        "no meaning": lambda: PlanetoidContextSampler(metapath=CYCLE, q=2),
        "needs a HeteroData": lambda: PlanetoidContextSampler(metapath=CYCLE)(planted()),
        "no relation": lambda: PlanetoidContextSampler(metapath=[("a", "b", "a")])(data),
    }
    for message, call in cases.items():
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert data.metadata() == shop().metadata()
