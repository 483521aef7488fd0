"""What the iterative classifier tells a node about its neighbours' labels."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pyg_planetoid.inputs.edges import Edges
from pyg_planetoid.nn.collective import neighbor_sum
from pyg_planetoid.sampler.graph import Graph

AGGREGATIONS = ("count", "mode", "proportion", "mean", "exists")


def check_aggr(aggr: str | Sequence[str]) -> list[str]:
    names = list(aggr) if isinstance(aggr, list | tuple) else [aggr]
    if not names or any(name not in AGGREGATIONS for name in names):
        raise ValueError(f"'aggr' must be one or more of {', '.join(AGGREGATIONS)}, got {aggr!r}")
    return names  # type: ignore[return-value]


def neighborhoods(edges: Edges, directed: bool | None) -> list[Graph]:
    """The in- and the out-neighbours, or both as one. No node is its own neighbour.

    ``directed=None`` keeps the two apart unless they are the same.
    """
    keep = edges.source != edges.target
    weight = None if edges.weight is None else edges.weight[keep]
    edges = Edges(edges.source[keep], edges.target[keep], weight, edges.num_nodes)
    if directed is not None and not directed:
        return [Graph.from_edges(edges, undirected=True)]
    leaving = Graph.from_edges(edges)
    entering = Graph.from_edges(replace(edges, source=edges.target, target=edges.source))
    same = torch.equal(leaving.rowptr, entering.rowptr) and torch.equal(leaving.col, entering.col)
    return [leaving] if same and directed is None else [entering, leaving]


def summarize(graphs: list[Graph], names: list[str], hard: Tensor, soft: Tensor) -> list[Tensor]:
    """One ``[N, C]`` summary for each neighbourhood and aggregation.

    Args:
        graphs: The neighbourhoods.
        names: The aggregations.
        hard: ``[N, C]`` labels as 0 and 1. A node that has none yet does not count.
        soft: ``[N, C]`` class probabilities, which ``"mean"`` averages.
    """
    summaries = []
    for graph in graphs:
        count = neighbor_sum(graph, hard)
        for name in names:
            summary = neighbor_sum(graph, soft) if name == "mean" else count
            if name in ("proportion", "mean"):
                summary = summary / summary.sum(dim=1, keepdim=True).clamp(min=1e-38)
            elif name == "exists":
                summary = count.sign()
            elif name == "mode":  # classes that tie share it, so none gains by its number
                summary = count.sign() * (count == count.amax(dim=1, keepdim=True))
                summary /= summary.sum(dim=1, keepdim=True).clamp(min=1)
            summaries.append(summary)
    return summaries
