"""Smooths predictions over a graph by personalised PageRank."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.data.labels import Labels, select_labels
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count, check_positive, check_ratio
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.runtime.ranks import Ranks
from pyg_planetoid.sampler.graph import Graph

_BLOCK = 2**18  # rows
_WORTH_SHARING = 4  # hops; fewer cost less than sending their result


@dataclass(frozen=True)
class Smoothing:
    """How far predictions spread, and how much a known label counts beside them.

    Attributes:
        restart: The chance, at each hop, that a walk ends. With 1, nothing spreads.
        hops: The longest walk.
        label_weight: The weight of a known label; that of a prediction is 1.
    """

    restart: float = 0.2
    hops: int = 10
    label_weight: float = 2.0

    def __post_init__(self) -> None:
        check_ratio("restart", self.restart)
        check_count("hops", self.hops, minimum=0)
        check_positive("label_weight", self.label_weight)

    def at_most(self, hops: int) -> "Smoothing":
        return replace(self, hops=min(self.hops, hops))

    def hop_weights(self) -> list[float]:
        going = [(1 - self.restart) ** hop for hop in range(self.hops + 1)]
        return [self.restart * share for share in going[:-1]] + going[-1:]


class GraphSmoother:
    r"""Replaces each node's class probabilities by a weighted mean of those around it.

    The weights are :math:`\sum_k \alpha (1 - \alpha)^k \hat A^k`, where :math:`\hat A` is the
    symmetrically normalised adjacency of the undirected graph with self-loops.

    Args:
        edge_index: The edges in any form that ``RandomWalker`` takes, or an undirected ``Graph``.
        num_nodes: The number of nodes, if that is more than the edges show.
        edge_weight: ``[E]`` weights.

    Attributes:
        ranks: The processes that share the columns of :meth:`spread`, which then has no gradient.
    """

    def __init__(
        self, edge_index: Any, *, num_nodes: int | None = None, edge_weight: Tensor | None = None
    ) -> None:
        graph = edge_index
        if not isinstance(graph, Graph):
            edges = check_edges(edge_index, num_nodes=num_nodes, edge_weight=edge_weight)
            what = f"smoothing over {edges.num_nodes:,} nodes"
            check_memory(20 * edges.num_nodes, what, edges.source.device)
            graph = Graph.from_edges(edges, undirected=True)
        if graph.weight is None:
            weight = torch.ones(graph.num_edges, device=graph.device)
        else:  # a self-loop weighs as much as the mean edge, in any unit
            weight = graph.weight / graph.weight.mean(dtype=torch.float64).float()
        self._adjacency = SparseRows(graph.rowptr.long(), graph.col, weight, graph.num_nodes)
        scale = (self._adjacency.row_sums() + 1).rsqrt()
        for first in range(0, graph.num_nodes, _BLOCK):  # in place, since edges may be billions
            offsets = self._adjacency.rowptr[first : first + _BLOCK + 1]
            entries = slice(*offsets[[0, -1]].tolist())
            weight[entries] *= scale[first : first + _BLOCK].repeat_interleave(offsets.diff())
            weight[entries] *= scale[graph.col[entries]]
        self._loops = scale.square()[:, None]
        self.ranks = Ranks()

    def __call__(
        self,
        probabilities: Tensor,
        y: Tensor | None = None,
        train_mask: Tensor | None = None,
        smoothing: Smoothing | None = None,
    ) -> Tensor:
        """Smooths ``[N, C]`` probabilities, with the labels under ``train_mask`` put in first."""
        if probabilities.dim() != 2 or len(probabilities) != len(self._loops):
            shape = list(probabilities.shape)
            raise ValueError(
                f"'probabilities' must have shape [{len(self._loops)}, C], got {shape}"
            )
        if (y is None) != (train_mask is None):
            raise ValueError("'y' and 'train_mask' go together")
        labels = None if y is None else select_labels(y, train_mask, name="train_mask")
        if y is not None and len(y) != len(probabilities):
            raise ValueError(f"'y' has {len(y)} rows, but the graph has {len(probabilities)} nodes")
        if labels is not None and labels.num_classes > probabilities.size(1):
            raise ValueError(f"'y' has {labels.num_classes} classes, more than 'probabilities'")
        return self.mean(votes_of(probabilities), labels, smoothing or Smoothing())

    def mean(self, votes: Tensor, labels: Labels | None, smoothing: Smoothing) -> Tensor:
        """The smoothed probabilities of :func:`votes_of`."""
        if labels is not None:
            known = votes_of(labels.one_hot(votes.size(1) - 1)) * smoothing.label_weight
            votes = votes.index_put((labels.index,), known.to(votes.dtype))
        return shares_of(self.spread(votes, smoothing))

    def spread(self, x: Tensor, smoothing: Smoothing) -> Tensor:
        def summed(columns: Tensor) -> Tensor:
            total = torch.zeros_like(columns)
            for weight, reached in zip(smoothing.hop_weights(), self.hops(columns), strict=False):
                total.add_(reached, alpha=weight)
            return total

        return summed(x) if smoothing.hops < _WORTH_SHARING else self.ranks.by_columns(summed, x)

    def hops(self, x: Tensor) -> Iterator[Tensor]:
        """``x`` after 0, 1, 2, ... hops."""
        # torch vectorises along rows, so over short ones a broadcast is several times slower.
        loops = self._loops.expand_as(x).contiguous() if x.size(1) < 16 else self._loops
        while True:
            yield x
            x = self.from_neighbours(x).addcmul_(x, loops)

    def from_neighbours(self, x: Tensor) -> Tensor:
        """One hop, without the self-loops."""
        return self._adjacency.matmul(x)


def votes_of(probabilities: Tensor) -> Tensor:
    """Appends a column of ones. Rows can then be weighted and summed, and it holds their weight."""
    return F.pad(probabilities, (0, 1), value=1.0)


def shares_of(votes: Tensor) -> Tensor:
    """Turns summed votes back into probabilities."""
    return votes[..., :-1] / votes[..., -1:].clamp(min=1e-30)


def softmax_rows(logits: Tensor) -> Tensor:
    """``softmax(dim=1)``, which torch does several times sooner across rows if they are short."""
    return logits.T.softmax(dim=0).T if logits.size(1) < 16 else logits.softmax(dim=1)
