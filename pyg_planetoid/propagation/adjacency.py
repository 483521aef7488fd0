"""Sums and means over the neighbours of all nodes, or of a few."""

from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.kernels.entries import run_times
from pyg_planetoid.propagation.collective import adjacency_of, is_tall
from pyg_planetoid.sampler.graph import Graph


class Adjacency:
    """A graph as a matrix. ``rows`` name the nodes to answer for, by default all.

    Args:
        graph: The edges that lead from each node to its neighbours.
        unit: The weight that counts as 1, by default that of the mean edge.

    Attributes:
        degree: ``[N]``, the summed weight of each node's edges.
        scaled: The graph, with its weights in that unit.
    """

    def __init__(self, graph: Graph, unit: float | None = None) -> None:
        self.graph, self.unit = graph, unit or 1.0
        if graph.weight is not None and graph.num_edges:
            self.unit = unit or float(graph.weight.mean(dtype=torch.float64))
            graph = replace(graph, weight=graph.weight / self.unit)
        self.scaled = graph
        degree = graph.degree() if graph.weight is None else self.matrix.row_sums()
        self.degree = degree.to(graph.device, torch.float32)

    def __len__(self) -> int:
        return self.graph.num_nodes

    @cached_property
    def matrix(self) -> SparseRows:
        return adjacency_of(self.scaled)

    def sum(self, x: Tensor, rows: Tensor | slice | None = None) -> Tensor:
        """The weighted sum of the neighbours' rows of ``[N, D]`` values."""
        if isinstance(rows, Tensor):
            return self.matrix[rows].matmul(x)
        first, last, _ = (rows or slice(None)).indices(len(self))
        if not x.is_cpu or x.requires_grad or (is_tall(x) and x.dtype == torch.float32):
            rowptr = self.matrix.rowptr[first : last + 1]
            return replace(self.matrix, rowptr=rowptr).matmul(x)
        if not x.size(1):
            return x[first:last].clone()
        graph = self.scaled
        return run_times(graph.rowptr[first : last + 1], graph.col, graph.weight, x)

    def mean(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """Their weighted mean, which is 0 for a node with no neighbour."""
        degree = self.degree if rows is None else self.degree[rows]
        return self.sum(x, rows).div_(degree[:, None].clamp(min=1e-30))
