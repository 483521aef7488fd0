from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx, index_to_mask, scatter

from pyg_planetoid import build_model, explain, fit, predict
from pyg_planetoid.labelling import nearby, surrogate
from pyg_planetoid.labelling.explain import Explainer
from pyg_planetoid.labelling.view import View
from tests.graphs import planted


def fitted(method, data):
    fit(model := build_model(method, data), data, seed=0)
    return model


def test_weights_are_personalised_pagerank_and_paths_are_the_strongest():
    graph = nx.cycle_graph(7)
    graph.add_edges_from([(0, 7), (7, 3)])
    nx.set_edge_attributes(
        graph, {edge: 1.0 + sum(edge) % 3 for edge in graph.edges}, "edge_weight"
    )
    data = from_networkx(graph)
    data.y, data.train_mask = torch.zeros(8), index_to_mask(torch.tensor([0, 2, 3, 5]), 8)
    found = nearby.find_nearby(View(data), np.array([0]), with_paths=True)
    ranks = nx.pagerank(graph, 1 - nearby.RESTART, {0: 1}, weight="edge_weight", tol=1e-9)
    expected = {node: ranks[node] * (3 / graph.degree[node]) ** 0.5 for node in (2, 3, 5)}
    weights = dict(zip(found.labelled[0, :3], found.label_weight[0, :3], strict=True))
    assert weights == pytest.approx(expected, rel=1e-3)

    def cost(a, _, edge):
        return -np.log(0.8 * edge["edge_weight"] / graph.degree(a, "edge_weight"))

    for node, hops, path in zip(found.labelled[0, :3], found.hops[0], found.paths[0], strict=False):
        assert [0, *path[:hops][::-1]] == nx.dijkstra_path(graph, 0, node, cost)


def test_a_far_label_is_found_and_a_lone_node_has_no_evidence():
    data = from_networkx(nx.disjoint_union(nx.path_graph(40), nx.path_graph(2)))
    data.y, data.train_mask = (
        (torch.arange(42) > 20).long(),
        index_to_mask(torch.tensor([0, 39]), 42),
    )
    data.node_names, data.class_names = [f"n{node}" for node in range(42)], ["west", "east"]
    model = fitted("relational", data)
    reasons = explain(model, data, "n12")
    assert reasons.labels[0].path == [f"n{node}" for node in range(12, -1, -1)]
    assert (reasons.labels[0].classes, reasons.predicted, reasons.note) == (["west"], 0, None)
    assert reasons.labels[0].weight > 0
    assert torch.equal(reasons.probabilities, predict(model, data)[12])
    assert "no evidence" in str(explain(model, data, 41))
    assert explain(model, data, 39).given == ["east"]
    with pytest.raises(ValueError, match="no node 'N12'; there are names like"):
        explain(model, data, "N12")
    with pytest.raises(ValueError, match="42 nodes"):
        explain(model, data, 42)


def test_taking_away_the_named_words_costs_most():
    data = planted()
    model = fitted("planetoid-i", data)
    before, named, other = predict(model, data), data.clone(), data.clone()
    for node in range(200, 300):
        reasons = explain(model, data, node)
        assert reasons.labels == []  # The model reads none.
        words = [word.column for word in reasons.features if word.weight > 0][:2]
        named.x[node, words] = 0
        other.x[node, named.x[node].nonzero()[: len(words), 0]] = 0
    best = before.argmax(dim=1, keepdim=True)
    lost = [
        (before - predict(model, graph)).gather(1, best)[200:].mean() for graph in (named, other)
    ]
    assert lost[0] > 0.25
    assert lost[0] > 5 * lost[1]


def test_taking_away_the_named_label_costs_most():
    data = planted(degree=4)
    model, lost = fitted("relational", data), torch.zeros(2)
    for node in range(100, 110):
        reasons = explain(model, data, node, top=12)
        backing = [label.node for label in reasons.labels if label.weight > 0]
        assert all(feature.column is None for feature in reasons.features)
        for label in reasons.labels:
            steps = set(pairwise(map(int, label.path)))
            assert steps <= set(map(tuple, data.edge_index.T.tolist()))
        for place, gone in enumerate([backing[0], backing[-1]]):
            less = data.clone()
            less.y[gone] = -1
            after = predict(fitted("relational", less), less)[node]
            lost[place] += (reasons.probabilities - after)[reasons.predicted]
    assert lost[0] > 3 * lost[1].abs()


def test_a_middling_number_and_the_neighbours_number_are_told_apart():
    data = planted(900, 2, degree=4)
    data.x = torch.rand(900, 5)
    source, target = data.edge_index
    around = scatter(data.x[target, 3] - 0.5, source, dim_size=900, reduce="mean")
    for logit, expected in (
        (2 - 8 * (data.x[:, 1] - 0.5).abs(), (1, True)),
        (10 * around, (3, False)),
    ):
        probabilities = torch.stack([-logit, logit], dim=1).sigmoid()
        clear = (logit.abs() > 1).nonzero()[:, 0].numpy()
        found = [why.features[0] for why in Explainer(View(data), probabilities, None)(clear, 3)]
        assert np.mean([(f.column, f.is_own) == expected and f.weight > 0 for f in found]) > 0.9


def test_where_unlike_nodes_link_an_unlike_label_speaks_for_the_class():
    data = planted(num_classes=2, homophily=0.02)
    data.x, data.num_nodes = None, 300
    model = fitted("belief-prop", data)
    reasons = [explain(model, data, node) for node in range(200, 260)]
    direct = [(why, label) for why in reasons for label in why.labels if len(label.path) == 2]
    assert len(direct) > 50
    assert all(
        (label.weight > 0) == (label.classes != [str(why.predicted)]) for why, label in direct
    )


def test_a_change_of_the_graph_or_the_model_is_noticed():
    data = planted()
    model = fitted("feat", data)
    first = explain(model, data, 200)
    data.x[200] = data.x[201]
    second = explain(model, data, 200)
    assert {word.column for word in second.features} <= set(data.x[201].nonzero()[:, 0].tolist())
    data.y = (data.y + 1) % 3
    explain(model, data, 200)
    fit(model, data)
    assert not torch.equal(first.probabilities, second.probabilities)
    assert explain(model, data, 200).predicted == (second.predicted + 1) % 3


def test_with_too_many_classes_to_fit_a_label_speaks_for_its_own(monkeypatch):
    monkeypatch.setattr(surrogate, "MAX_WEIGHTS", 1)
    data = planted()
    why = Explainer(View(data), torch.eye(3)[data.y], None)(np.array([200]), 5)[0]
    assert {label.classes[0] for label in why.labels} == {"2"}


def test_features_alone_need_no_edges():
    data = planted()
    reasons = explain(fitted("feat", data), Data(x=data.x), 200)
    assert data.x[200, reasons.features[0].column] == 1
