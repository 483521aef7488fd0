"""What the iterative classifier tells a node about its neighbours' labels."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.kernels.entries import entries_of
from pyg_planetoid.propagation.collective import adjacency_of
from pyg_planetoid.sampler.graph import Graph

AGGREGATIONS = ("count", "mode", "proportion", "mean", "exists")


def check_aggr(aggr: str | Sequence[str]) -> list[str]:
    names = list(aggr) if isinstance(aggr, list | tuple) else [aggr]
    if not names or any(name not in AGGREGATIONS for name in names):
        raise ValueError(f"'aggr' must be one or more of {', '.join(AGGREGATIONS)}, got {aggr!r}")
    return names  # type: ignore[return-value]


class Neighborhoods:
    """The in- and the out-neighbours of each node, or both as one. No node is its own neighbour.

    Args:
        edges: The graph.
        directed: Whether to keep the two apart; ``None`` does so unless they are the same.
    """

    def __init__(self, edges: Edges, directed: bool | None) -> None:
        keep = edges.source != edges.target
        weight = None if edges.weight is None else edges.weight[keep]
        edges = Edges(edges.source[keep], edges.target[keep], weight, edges.num_nodes)
        graphs = []
        if directed is None or directed:
            back = replace(edges, source=edges.target, target=edges.source)
            graphs = [Graph.from_edges(back), Graph.from_edges(edges)]
        if directed is None:
            entering, leaving = graphs
            directed = not (
                entering.rowptr.equal(leaving.rowptr) and entering.col.equal(leaving.col)
            )
        if not directed:
            graphs = [Graph.from_edges(edges, undirected=True)]
        self.edges, self.directed = edges, directed
        self._adjacencies = [adjacency_of(graph) for graph in graphs]

    def summarize(
        self, nodes: Tensor, names: list[str], hard: Tensor, soft: Tensor
    ) -> list[Tensor]:
        """One ``[len(nodes), C]`` summary for each neighbourhood and aggregation.

        Args:
            nodes: Whose neighbours to summarise.
            names: The aggregations.
            hard: ``[N, C]`` labels as 0 and 1.
            soft: ``[N, C]`` class probabilities, which ``"mean"`` averages.
        """
        summaries = []
        for adjacency in self._adjacencies:
            rows = adjacency[nodes]
            count, degree = rows.matmul(hard), rows.row_sums().to(hard)[:, None].clamp(min=1e-38)
            for name in names:
                if name == "count":
                    summaries.append(count)
                elif name == "mode":  # classes that tie share it, so none gains by its number
                    top = count.sign() * (count == count.amax(dim=1, keepdim=True))
                    summaries.append(top / top.sum(dim=1, keepdim=True).clamp(min=1))
                elif name == "exists":
                    summaries.append(count.sign())
                else:
                    summaries.append((rows.matmul(soft) if name == "mean" else count) / degree)
        return summaries

    def next_to(self, nodes: Tensor) -> Tensor:
        """Which nodes have a neighbour among ``nodes``, ``[N]``."""
        found = torch.zeros(self.edges.num_nodes, dtype=torch.bool, device=nodes.device)
        for rows in self._adjacencies:  # together they lead both ways
            _, entries = entries_of(rows.rowptr, nodes.to(rows.col.device))
            found[rows.col[entries].to(nodes.device)] = True
        return found
