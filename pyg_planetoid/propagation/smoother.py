"""Smooths predictions over a graph by personalised PageRank."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.data.labels import select_labels
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count, check_positive, check_ratio
from pyg_planetoid.kernels.cpu.hops import hops
from pyg_planetoid.kernels.cpu.memory import large_empty
from pyg_planetoid.nn.chunks import chunk_size
from pyg_planetoid.propagation.adjacency import Adjacency
from pyg_planetoid.propagation.collective import is_tall
from pyg_planetoid.runtime.ranks import Ranks
from pyg_planetoid.sampler.graph import Graph

_WORTH_SHARING = 4  # hops; fewer cost less than sending their result


@dataclass(frozen=True)
class Smoothing:
    """How far predictions spread, and how much a known label counts beside them.

    Attributes:
        restart: The chance, at each hop, that a walk ends. With 1, nothing spreads.
        hops: The longest walk.
        label_weight: The weight of a known label; that of a prediction is 1.

    Example:
        >>> import torch
        >>> from pyg_planetoid import GraphSmoother, Smoothing
        >>> smoother = GraphSmoother(torch.tensor([[0], [1]]))
        >>> smoother(torch.eye(2), smoothing=Smoothing(restart=0.5, hops=1))
        tensor([[0.7500, 0.2500],
                [0.2500, 0.7500]])
    """

    restart: float = 0.2
    hops: int = 10
    label_weight: float = 2.0

    def __post_init__(self) -> None:
        check_ratio("restart", self.restart)
        check_count("hops", self.hops, minimum=0)
        check_positive("label_weight", self.label_weight)


class GraphSmoother:
    r"""Replaces each node's class probabilities by a weighted mean of those around it.

    The weights are :math:`\sum_k \alpha (1 - \alpha)^k \hat A^k`, where :math:`\hat A` is the
    symmetrically normalised adjacency of the undirected graph with self-loops.

    Args:
        edge_index: The edges in any form that ``RandomWalker`` takes, or an undirected ``Graph``.
        num_nodes: The number of nodes, if that is more than the edges show.
        edge_weight: ``[E]`` weights.

    Attributes:
        ranks: The processes that share the columns of the result, which then has no gradient.

    Example:
        >>> import torch
        >>> from pyg_planetoid import GraphSmoother
        >>> path = torch.tensor([[0, 1, 2], [1, 2, 3]])
        >>> unsure = torch.full((4, 2), 0.5)
        >>> y = torch.tensor([0, -1, -1, 1])
        >>> GraphSmoother(path)(unsure, y, y >= 0).argmax(dim=1)
        tensor([0, 0, 1, 1])
    """

    def __init__(
        self, edge_index: Any, *, num_nodes: int | None = None, edge_weight: Tensor | None = None
    ) -> None:
        graph = edge_index
        if not isinstance(graph, Graph | Adjacency):
            edges = check_edges(edge_index, num_nodes=num_nodes, edge_weight=edge_weight)
            what = f"smoothing over {edges.num_nodes:,} nodes"
            check_memory(20 * edges.num_nodes, what, edges.source.device)
            graph = Graph.from_edges(edges, undirected=True)
        self.adjacency = graph if isinstance(graph, Adjacency) else Adjacency(graph)
        self.root = (self.adjacency.degree[:, None] + 1).sqrt()
        self.ranks = Ranks()

    def __call__(
        self,
        probabilities: Tensor,
        y: Tensor | None = None,
        train_mask: Tensor | None = None,
        smoothing: Smoothing | None = None,
    ) -> Tensor:
        """Returns the smoothed probabilities, ``[N, C]``.

        Args:
            probabilities: ``[N, C]``, with a row for each node.
            y: Labels, which replace the rows under ``train_mask`` before anything spreads.
            train_mask: ``[N]`` booleans: the labels that may be read. It goes with ``y``.
            smoothing: How far to spread; by default ``Smoothing()``.
        """
        if probabilities.dim() != 2 or len(probabilities) != len(self.adjacency):
            shape = list(probabilities.shape)
            raise ValueError(
                f"'probabilities' must have shape [{len(self.adjacency)}, C], got {shape}"
            )
        if (y is None) != (train_mask is None):
            raise ValueError("'y' and 'train_mask' go together")
        labels = None if y is None else select_labels(y, train_mask, name="train_mask")
        if y is not None and len(y) != len(probabilities):
            raise ValueError(f"'y' has {len(y)} rows, but the graph has {len(probabilities)} nodes")
        if labels is not None and labels.num_classes > probabilities.size(1):
            raise ValueError(f"'y' has {labels.num_classes} classes, more than 'probabilities'")
        smoothing, votes = smoothing or Smoothing(), votes_of(probabilities)
        if labels is not None:
            known = votes_of(labels.one_hot(probabilities.size(1))) * smoothing.label_weight
            votes = votes.index_put((labels.index,), known.to(votes.dtype))
        return shares_of(self.spread(votes, smoothing))

    def spread(
        self,
        x: Tensor,
        smoothing: Smoothing,
        rows: Tensor | None = None,
        around: Tensor | None = None,
    ) -> Tensor:
        """The weighted sums of ``[N, D]`` values around each node.

        With ``rows``, ``x`` and the result are those of just these nodes, and the others hold still
        at ``around``: an earlier result for all nodes, divided by ``root``. It is overwritten.
        """
        if rows is None and len(x) != len(self.root):
            raise ValueError(f"'x' has {len(x)} rows, but the graph has {len(self.root)} nodes")

        def spread(columns: Tensor) -> Tensor:
            if rows is None and smoothing.hops and is_tall(columns) and not x.requires_grad:
                csr = tuple(vars(self.adjacency.scaled).values())
                return hops(csr, columns, self.root, float(smoothing.restart), smoothing.hops)
            # With a self-loop in the degrees D, Â = D^½ (D⁻¹ (A + I)) D^-½ needs no new edges.
            own = (self.root if rows is None else self.root[rows]).to(x.dtype)
            start = reached = (columns / own).contiguous()
            going = (1 - smoothing.restart) / own.square()
            # torch vectorises along rows, so over short ones a broadcast is several times slower.
            going = going.expand_as(start).contiguous() if start.size(1) < 16 else going

            def hop(summed: Tensor, part: slice) -> Tensor:
                summed.add_(reached[part]).mul_(going[part])
                return summed.add_(start[part], alpha=smoothing.restart)

            size, spare = chunk_size(start) if start.is_cpu else len(start), start
            for _ in range(smoothing.hops):
                everywhere = reached if around is None else around.index_put_((rows,), reached)
                if rows is not None or len(start) <= size or start.requires_grad:
                    reached = hop(self.adjacency.sum(everywhere, rows), slice(None))
                    continue
                if spare is start:
                    spare = large_empty(start.shape, start.dtype, start.device)
                for part in (slice(first, first + size) for first in range(0, len(start), size)):
                    spare[part] = hop(self.adjacency.sum(reached, part), part)
                reached, spare = spare, reached
            return reached * own if reached.requires_grad else reached.mul_(own)

        # Up to eight columns cost as much as one.
        is_shared = rows is None and smoothing.hops >= _WORTH_SHARING and not is_tall(x)
        return self.ranks.by_columns(spread, x) if is_shared else spread(x)


def votes_of(probabilities: Tensor) -> Tensor:
    """Appends a column of ones. Rows can then be weighted and summed, and it holds their weight."""
    return F.pad(probabilities, (0, 1), value=1.0)


def shares_of(votes: Tensor) -> Tensor:
    """Turns summed votes back into probabilities."""
    return votes[..., :-1] / votes[..., -1:].clamp(min=1e-30)
