"""Exact distributions on small graphs, by enumeration, and a test of sampled frequencies."""

from collections import Counter, defaultdict
from itertools import permutations

import torch
from scipy.stats import binom


def adjacency(edge_index, weight=None):
    rows = defaultdict(lambda: defaultdict(float))
    weights = [1.0] * edge_index.size(1) if weight is None else weight.tolist()
    for (source, target), value in zip(edge_index.t().tolist(), weights, strict=True):
        if value > 0:
            rows[source][target] += value
    return dict(rows)


def walk_law(rows, start, num_steps, p=1.0, q=1.0):
    """The probability of each walk from ``start``. A walk is cut short at a dead end."""
    law = {(start,): 1.0}
    for _ in range(num_steps):
        longer = {}
        for path, chance in law.items():
            options = dict(rows.get(path[-1], {}))
            for node in options if len(path) > 1 else ():
                options[node] /= p if node == path[-2] else 1 if node in rows[path[-2]] else q
            total = sum(options.values())
            steps = {(*path, node): chance * value / total for node, value in options.items()}
            longer |= steps or {path: chance}
        law = longer
    return law


def context_law(rows, num_nodes, classes, r1, r2, length, window, p=1.0, q=1.0):
    """Algorithm 1, as probabilities of (i, c, sign, from_labels). ``classes`` holds sets."""
    walked, law = Counter(), Counter()
    for start in rows:
        for path, chance in walk_law(rows, start, length - 1, p, q).items():
            near = [(j, k) for j, k in permutations(range(len(path)), 2) if abs(j - k) < window]
            for j, k in near:
                walked[path[j], path[k]] += chance / len(rows) / len(near)

    for sign, share in ((1, r1), (-1, 1 - r1)):
        shared = {(i, c): len(classes[i] & classes[c]) for i, c in permutations(classes, 2)}
        counts = {pair: n if sign > 0 else n == 0 for pair, n in shared.items()}
        total = sum(counts.values())
        for pair, count in counts.items() if total else ():
            law[*pair, sign, 1] += share * (1 - r2) * count / total
        for (i, c), chance in walked.items():
            contexts = [c] if sign > 0 else range(num_nodes)
            for context in contexts:
                law[i, context, sign, 0] += share * (r2 if total else 1) * chance / len(contexts)
    return law


def assert_follows(samples, law):
    """Each distinct row of ``samples`` is as frequent as ``law`` allows, at 1e-6 for the whole."""
    assert abs(sum(law.values()) - 1) < 1e-9
    seen = Counter(zip(*samples.t().tolist(), strict=True))
    assert all(law.get(outcome, 0) > 0 for outcome in seen), set(seen) - set(law)
    counts = [seen[outcome] for outcome in law]
    chances = [min(chance, 1.0) for chance in law.values()]
    lows, highs = binom.interval(1 - 1e-6 / len(law), len(samples), chances)
    for outcome, count, low, high in zip(law, counts, lows, highs, strict=True):
        assert low <= count <= high, outcome


def triples(context):
    fields = [*context["pair_index"], context["sign"].long(), context["from_labels"].long()]
    return torch.stack(fields, dim=1)


def both_ways(*edges):
    edge_index = torch.tensor(edges).t()
    return torch.cat([edge_index, edge_index.flip(0)], dim=1)


def star(num_leaves):
    leaves = torch.arange(1, num_leaves + 1)
    spokes = torch.stack([torch.zeros_like(leaves), leaves])
    return torch.cat([spokes, spokes.flip(0)], dim=1)
