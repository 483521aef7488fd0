"""A small typed graph with a dead end in every type, and the exact law of its walks."""

from collections import Counter

import torch
from torch_geometric.data import HeteroData

from tests.sampler.exact import adjacency

CYCLE = [("user", "buys", "item"), ("item", "from", "brand"), ("brand", "hires", "user")]
EDGES = [
    [[0, 0, 0, 1, 1, 2, 2, 3], [0, 1, 3, 1, 1, 2, 0, 3]],
    [[0, 0, 1, 1, 2, 2], [0, 1, 1, 2, 0, 1]],
    [[0, 0, 1, 1, 1], [0, 4, 1, 2, 3]],
]


def shop(weighted=False):
    data = HeteroData(user={"num_nodes": 5}, item={"num_nodes": 4}, brand={"num_nodes": 3})
    data["user"].y = torch.tensor([0, 0, 1, 1, 0])
    data["user"].train_mask = torch.tensor([True, True, True, True, False])
    for step, edges in zip(CYCLE, EDGES, strict=True):
        data[step].edge_index = torch.tensor(edges)
    if weighted:
        data[CYCLE[0]].edge_weight = torch.tensor([1.0, 3, 2, 1, 5, 0.5, 4, 0])
        data[CYCLE[2]].edge_weight = torch.tensor([2.0, 1, 1, 0, 3])
    return data


def rows_of(data, step):
    return adjacency(data[step].edge_index, data[step].get("edge_weight"))


def metapath_law(steps, start, num_steps):
    """The probability of each walk, where ``steps`` holds the rows of each relation."""
    law = {(start,): 1.0}
    for k in range(num_steps):
        longer = Counter()
        for path, chance in law.items():
            options = steps[k % len(steps)].get(path[-1], {-1: 1.0})
            for node, weight in options.items():
                longer[*path, node] += chance * weight / sum(options.values())
        law = longer
    return law
