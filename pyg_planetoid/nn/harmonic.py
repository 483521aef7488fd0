"""Harmonic functions on a graph, by conjugate gradients."""

import torch
from torch import Tensor

from pyg_planetoid.nn.collective import neighbor_sum
from pyg_planetoid.sampler.graph import Graph


def solve_harmonic(
    graph: Graph, index: Tensor, values: Tensor, alpha: float, max_iterations: int, tolerance: float
) -> tuple[Tensor, Tensor, bool, int]:
    """Finds f with ``f[index] = values`` that is elsewhere ``alpha`` times the neighbours' mean.

    Averaging again and again has the same fixed point, but needs the square of the iterations.
    Where no fixed node is in reach, f is 0.

    Returns:
        The free nodes that have an edge, f at those, whether it settled, and the iterations run.
    """
    # Weights can spread over more orders of magnitude than single precision resolves.
    dtype = torch.float32 if graph.weight is None else torch.float64
    ones = values.new_ones(graph.num_nodes, 1, dtype=dtype)
    degree = neighbor_sum(graph, ones).view(-1).index_fill_(0, index, 0)
    nodes = degree.nonzero().view(-1)
    diagonal = degree[nodes, None] / alpha

    # The system is (D / alpha - A) f = A values, preconditioned by its diagonal. Dividing A by the
    # degrees beforehand would save a pass, but its rounding errors add up along a long path.
    to_free, to_fixed = _blocks(graph, nodes, index)
    residual = neighbor_sum(to_fixed, values.to(dtype))
    solution, direction = torch.zeros_like(residual), residual / diagonal
    gap, size = direction.clone(), _dot(residual, direction)
    # The residual's length is at hand, and rules out most iterations without a look at each entry.
    bound = tolerance**2 * float(diagonal.sum()) * values.size(1)
    iterations = 0

    def settled() -> bool:
        return size == 0 or (size <= bound and float(gap.abs().max()) <= tolerance)

    while not settled() and iterations < max_iterations:
        change = neighbor_sum(to_free, direction).addcmul_(diagonal, direction, value=-1)
        if (curvature := -_dot(direction, change)) <= 0:
            break  # nothing but rounding errors is left to follow
        solution.add_(direction, alpha=size / curvature)
        residual.add_(change, alpha=size / curvature)
        previous, size = size, _dot(residual, torch.div(residual, diagonal, out=gap))
        torch.add(gap, direction, alpha=size / previous, out=direction)
        iterations += 1
    return nodes, solution, settled(), iterations


def _blocks(graph: Graph, free: Tensor, fixed: Tensor) -> tuple[Graph, Graph]:
    """The edges from ``free`` to ``free``, and from ``free`` to ``fixed``, renumbered in each."""
    number = graph.col.new_empty(graph.num_nodes)
    is_free = torch.zeros_like(number, dtype=torch.bool).index_fill_(0, free, True)
    for part in (free, fixed):
        number[part] = torch.arange(len(part), dtype=number.dtype, device=number.device)
    from_free = is_free.repeat_interleave(graph.degree(), output_size=graph.num_edges)
    to_free = is_free.index_select(0, graph.col)
    starts = torch.cat([graph.rowptr[free], graph.rowptr[-1:]]).long()

    def block(mask: Tensor) -> Graph:
        kept = mask.nonzero().view(-1)
        return Graph(
            torch.searchsorted(kept, starts).to(graph.rowptr.dtype),
            number.index_select(0, graph.col.index_select(0, kept)),
            None if graph.weight is None else graph.weight.index_select(0, kept).double(),
        )

    return block(from_free & to_free), block(from_free & ~to_free)


def _dot(a: Tensor, b: Tensor) -> float:
    return float(a.view(-1) @ b.view(-1))
