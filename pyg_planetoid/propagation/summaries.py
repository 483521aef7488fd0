"""A table with a row for each node that describes its neighbourhood, for trees to read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.kernels.entries import entries_of
from pyg_planetoid.propagation.adjacency import Adjacency
from pyg_planetoid.sampler.graph import Graph

_FEW_COLUMNS = 16  # up to here, neighbours' minimum, maximum and deviation are added
_PSEUDO_COUNTS = 0.5, 0.02  # pull the shares of classes at one and two hops toward the prior


class Link(NamedTuple):
    """One way to follow edges, and the way back. No node is its own neighbour."""

    there: Adjacency
    back: Adjacency

    @classmethod
    def of(cls, edges: Edges, direction: str, unit: float | None = None) -> "Link":
        """``direction`` is ``"out"``, ``"in"`` or ``"both"``; see :class:`Adjacency`."""
        if (loops := edges.source == edges.target).any():
            weight = None if edges.weight is None else edges.weight[~loops]
            edges = Edges(edges.source[~loops], edges.target[~loops], weight, edges.num_nodes)
        if direction == "both":
            return cls(*[Adjacency(Graph.from_edges(edges, undirected=True), unit)] * 2)
        turned = replace(edges, source=edges.target, target=edges.source)
        ways = (edges, turned) if direction == "out" else (turned, edges)
        return cls(*(Adjacency(_merged(Graph.from_edges(way)), unit) for way in ways))


def is_symmetric(edges: Edges) -> bool:
    """Whether each edge is also listed the other way. Sums of hashes tell without sorting."""

    def mark(first: Tensor, second: Tensor) -> Tensor:
        mixed = (first.long() * edges.num_nodes + second) * 0x2545F4914F6CDD1D
        return mixed.mul_(mixed >> 29).sum()

    return bool(mark(edges.source, edges.target) == mark(edges.target, edges.source))


class Summaries:
    """The columns of the table, for any rows.

    Along each link they describe the neighbours, and the nodes that share a neighbour: their mean
    features, their degrees, and the classes of the labels among them. A node's own label is never
    counted, so a labelled node's row looks like any other.

    Args:
        x: ``[N, D]``, dense features. The table begins with a node's own.
        links: The ways to its neighbours.
    """

    def __init__(self, x: Tensor, links: Sequence[Link]) -> None:
        self.x, self.links = x, links
        self._shared = [
            torch.cat([back.mean(x), back.degree.log1p()[:, None]], dim=1) for _, back in links
        ]
        is_narrow = 0 < x.size(1) <= _FEW_COLUMNS
        self._spread = (torch.cat([-x, x], dim=1), x * x) if is_narrow else None

    def features(self, rows: Tensor) -> Tensor:
        """The columns that depend on no label: own features, then each link's mean of them."""
        x = self.x
        means, others = [there.mean(x, rows) for there, _ in self.links], []
        for (there, _), mean, shared in zip(self.links, means, self._shared, strict=True):
            others += [there.mean(shared, rows), there.degree[rows, None].log1p()]
            if self._spread is not None:
                signed, squares = self._spread
                others += _extremes(there.graph, signed, rows)
                others.append((there.mean(squares, rows) - mean * mean).clamp_(min=0).sqrt_())
        return torch.cat([x[rows], *means, *others], dim=1)

    def label_counter(self, labels: Labels, prior: Tensor) -> "LabelCounter":
        return LabelCounter(self.links, labels, prior, len(self.x))


class LabelCounter:
    """The columns that count ``labels``, which are rows of 0 and 1 with the mean ``prior``."""

    def __init__(self, links: Sequence[Link], labels: Labels, prior: Tensor, size: int) -> None:
        self._links, self._prior = links, prior
        self._votes = prior.new_zeros(size, len(prior) + 1)
        self._votes[labels.index] = torch.nn.functional.pad(labels.y, (0, 1), value=1.0)
        self._passed = []
        for there, back in links:
            part = 1 / back.degree.clamp(min=1e-30)[:, None]
            squared = replace(there.matrix, value=there.matrix.value.square())
            self._passed.append((back.sum(self._votes) * part, squared.matmul(part)))

    def __call__(self, rows: Tensor) -> Tensor:
        columns = []
        for (there, _), (passed, returning) in zip(self._links, self._passed, strict=True):
            two_hops = there.sum(passed, rows) - returning[rows] * self._votes[rows]
            # Rounding errors of that difference would tell a tree the node's own label.
            hops = there.sum(self._votes, rows), two_hops.round_(decimals=3).clamp_(min=0)
            for votes, pseudo in zip(hops, _PSEUDO_COUNTS, strict=True):
                counts, total = votes[:, :-1], votes[:, -1:]
                columns += [(counts + pseudo * self._prior) / (total + pseudo), total.log1p()]
                columns += [counts.log1p()] if len(self._prior) == 2 else []
        return torch.cat(columns, dim=1)


def _extremes(graph: Graph, signed: Tensor, rows: Tensor) -> list[Tensor]:
    """From ``[-x, x]``, the neighbours' minimum and maximum of ``x``; 0 for a node with none."""
    offsets, entries = entries_of(graph.rowptr.long(), rows)
    found = torch.nn.functional.embedding_bag(
        graph.col[entries].long(), signed, offsets, mode="max", include_last_offset=True
    )
    negated, highest = found.chunk(2, dim=1)
    return [-negated, highest]


def _merged(graph: Graph) -> Graph:
    """With repeats of an edge as one edge of their summed weight."""
    row = graph.row()
    is_first = (row.diff(prepend=row[:1] - 1) != 0) | (graph.col.diff(prepend=graph.col[:1]) != 0)
    if is_first.all():
        return graph
    before = torch.nn.functional.pad(is_first.cumsum(dim=0), (1, 0))
    weight = torch.ones_like(is_first).float() if graph.weight is None else graph.weight
    summed = torch.segment_reduce(weight, "sum", lengths=(before[1:] - 1).bincount())
    return Graph(before[graph.rowptr].to(graph.rowptr.dtype), graph.col[is_first], summed)
