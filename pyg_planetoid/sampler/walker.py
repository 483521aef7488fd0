"""Random walks on a compressed graph."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges, check_edges, check_node_ids
from pyg_planetoid.data.memory import check_limit, check_memory
from pyg_planetoid.data.numbers import check_count, check_positive, check_seed
from pyg_planetoid.kernels import kernel, kernel_device
from pyg_planetoid.kernels.tables import WalkTables
from pyg_planetoid.sampler.graph import Graph

#: A step draws its edge with 32 bits.
MAX_DEGREE = 2**31 - 1
#: Of the walks that contexts come from. Each thread keeps hundreds of those at a time.
MAX_WALK_LENGTH = 2**20


class RandomWalker:
    r"""Uniform, weighted and second-order random walks, on the CPU or on CUDA.

    A walk that came to :math:`v` from :math:`t` takes the edge to :math:`x` with a probability in
    proportion to :math:`w_{vx} \, \alpha(t, x)`, as in `"node2vec: Scalable Feature Learning for
    Networks" <https://arxiv.org/abs/1607.00653>`_. Here :math:`\alpha` is :math:`1/p` if
    :math:`x = t`, 1 if there is an edge from :math:`t` to :math:`x`, and :math:`1/q` otherwise.

    Walks follow edges from source to target, and stay where they are at a dead end. A repeated
    edge counts each time it is listed, and an edge of weight 0 counts as absent.

    Args:
        edge_index: A ``[2, E]`` tensor in any order, an ``EdgeIndex``, or a transposed adjacency
            as a torch sparse tensor or a ``SparseTensor``; or checked ``Edges``, or a ``Graph``.
        num_nodes: The number of nodes, if that is more than the edges show.
        edge_weight: ``[E]`` weights, finite and not negative.
        p: The return parameter.
        q: The in-out parameter.

    Attributes:
        device: Where :meth:`walk` puts its result.
        graph: The compressed graph, on the device of the kernels.
        tables: What the kernels read.

    Example:
        >>> import torch
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import RandomWalker
        >>> data = KarateClub()[0]
        >>> walker = RandomWalker(data.edge_index, q=0.5)
        >>> walker.walk(torch.arange(4), 10, seed=0).shape
        torch.Size([4, 11])
    """

    def __init__(
        self,
        edge_index: Any,
        *,
        num_nodes: int | None = None,
        edge_weight: Tensor | None = None,
        p: float = 1.0,
        q: float = 1.0,
    ) -> None:
        self.p, self.q = check_positive("p", p), check_positive("q", q)
        graph = check_graph(edge_index, num_nodes, edge_weight)
        if isinstance(graph, Edges):
            if graph.weight is not None:
                what = f"a weighted walker over {graph.num_nodes:,} nodes and {len(graph):,} edges"
                size = 12 * graph.num_nodes + 20 * int(graph.weight.count_nonzero())
                check_memory(size, what, kernel_device(graph.source.device))
            graph = Graph.from_edges(_fit_float32(graph))
        self.device = graph.device
        self.graph = graph.to(kernel_device(self.device))
        self.tables = _walk_tables(self.graph, self.p, self.q)

    @property
    def num_nodes(self) -> int:
        return self.graph.num_nodes

    def walk(
        self, start: Tensor, num_steps: int, *, seed: int | None = None, check: bool = True
    ) -> Tensor:
        """Returns one walk from each node of ``start``, as ``[len(start), num_steps + 1]`` longs.

        Args:
            start: The first nodes, on any device.
            num_steps: How many steps each walk takes.
            seed: The same seed gives the same walks on every device and number of threads.
                ``None`` draws one from torch's global generator.
            check: Whether to check that the starts are nodes, which waits for their device.
                Without the check, a start out of range is clamped into it.
        """
        num_steps = check_count("num_steps", num_steps, minimum=0)
        if self._few_walks is not None:
            seed = check_seed(seed)
            if (walks := self._few_walks(start, num_steps, seed)) is not None:
                return walks
        if isinstance(start, Tensor) and start.dim() != 1:
            raise ValueError(f"'start' must have shape [walks], got {list(start.shape)}")
        if isinstance(start, Tensor):
            what = f"{len(start):,} walks of {num_steps:,} steps"
            check_memory(8 * len(start) * (num_steps + 1), what, self.graph.device)
        check_node_ids("start", start if check or not self.num_nodes else start[:0], self.num_nodes)
        start = start.to(self.graph.device, torch.long).contiguous()
        if not check:
            start = start.clamp(0, self.num_nodes - 1)
        walks = kernel("walk", start.device).walk(self.tables, start, num_steps, check_seed(seed))
        return walks.to(self.device)

    @cached_property
    def _few_walks(self) -> Any:
        few_walks = getattr(kernel("walk", self.graph.device), "few_walks", None)
        return few_walks(self.tables) if few_walks and self.device.type == "cpu" else None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_few_walks"}

    def to(self, device: torch.device | str | int) -> "RandomWalker":
        """Moves the walker in place, as a module does, and returns it.

        Args:
            device: Where it walks from now on.
        """
        self.device = torch.empty(0, device=device).device
        graph = self.graph = self.graph.to(kernel_device(self.device))
        _, _, alias, weight, total, bias = self.tables
        alias, total, bias = (t if t is None else t.to(graph.device) for t in (alias, total, bias))
        weight = None if weight is None else graph.weight
        self.tables = WalkTables(graph.rowptr, graph.col, alias, weight, total, bias)
        vars(self).pop("_few_walks", None)
        return self

    def __repr__(self) -> str:
        sizes = f"num_nodes={self.num_nodes}, num_edges={self.graph.num_edges}"
        return f"{type(self).__name__}({sizes}, p={self.p}, q={self.q})"


def check_graph(
    edge_index: Any, num_nodes: int | None, edge_weight: Tensor | None
) -> Edges | Graph:
    """Checks the arguments of :class:`RandomWalker` that describe the graph."""
    if not isinstance(edge_index, Edges | Graph):
        return check_edges(edge_index, num_nodes=num_nodes, edge_weight=edge_weight)
    if num_nodes is not None or edge_weight is not None:
        raise ValueError("'num_nodes' and 'edge_weight' cannot go with a checked graph")
    return edge_index


def _walk_tables(graph: Graph, p: float, q: float) -> WalkTables:
    if graph.num_edges > MAX_DEGREE:
        most, hint = int(graph.degree().max()), "give repeated edges as one with a weight"
        check_limit(most, MAX_DEGREE, "edges from one node", 4 * most, hint)
    alias = total = None
    if graph.weight is not None:
        build = kernel("alias", graph.device).alias_tables
        alias, total = build(graph.rowptr, graph.col, graph.weight)
    if p == q == 1:
        return WalkTables(graph.rowptr, graph.col, alias, None, None, None)
    # Scaled and floored so that no product with a weight overflows or vanishes.
    biases = [max(min(p, 1.0, q) / divisor, 1e-250) for divisor in (p, 1.0, q)]
    bias = torch.tensor(biases, dtype=torch.float64, device=graph.device)
    return WalkTables(graph.rowptr, graph.col, alias, graph.weight, total, bias)


def _fit_float32(edges: Edges) -> Edges:
    """Rescales each row if the weights are beyond float32: a walk needs only their ratios."""
    weight, limits = edges.weight, torch.finfo(torch.float32)
    if weight is None or weight.dtype == torch.float32:
        return edges
    if ((weight == 0) | (weight == weight.clamp(limits.tiny, limits.max))).all():
        return edges
    source = edges.source.long()
    largest = weight.new_zeros(edges.num_nodes).scatter_reduce_(0, source, weight, "amax")
    scaled = (weight / largest[source]).clamp(min=limits.tiny)
    return replace(edges, weight=scaled.where(weight > 0, 0.0))
