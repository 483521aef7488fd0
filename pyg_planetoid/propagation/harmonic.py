"""Harmonic functions on a graph, by conjugate gradients."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.kernels.cpu.memory import large_empty
from pyg_planetoid.propagation.collective import NARROW, adjacency_of, is_tall, neighbor_sum
from pyg_planetoid.sampler.graph import Graph


def solve_harmonic(
    graph: Graph, index: Tensor, values: Tensor, alpha: float, max_iterations: int, tolerance: float
) -> tuple[Tensor, Tensor, bool, int]:
    """Finds f with ``f[index] = values`` that is elsewhere ``alpha`` times the neighbours' mean.

    Averaging again and again has the same fixed point, but needs the square of the iterations.
    Where no fixed node is in reach, f is 0.

    Returns:
        The free nodes where f may be above 0, f there, whether it settled, and the iterations run.
    """
    # Weights can spread over more orders of magnitude than single precision resolves.
    dtype = torch.float32 if graph.weight is None else torch.float64
    values = values.to(dtype)
    is_fixed = torch.zeros_like(graph.degree(), dtype=torch.bool).index_fill_(0, index, True)

    # A free leaf is alpha times its one neighbour, so it drops out of the system. Graphs of
    # entities and lists are mostly leaves.
    is_leaf = (graph.degree() == 1) & ~is_fixed
    kinds = torch.stack([~is_leaf, is_leaf], dim=1).to(dtype)
    to_others, to_leaves = neighbor_sum(graph, kinds).t()
    diagonal = to_others / alpha + to_leaves * (1 / alpha - alpha)
    is_free = (diagonal > 0) & ~is_fixed & ~is_leaf
    nodes, leaves = is_free.nonzero().view(-1), is_leaf.nonzero().view(-1)
    what = f"propagating {values.size(1):,} classes over {graph.num_nodes:,} nodes"
    rows = max(5 * len(nodes), 2 * (len(nodes) + len(leaves)))
    check_memory(rows * values.size(1) * dtype.itemsize, what, graph.device)

    number = graph.col.new_zeros(graph.num_nodes)
    for part in (nodes, index):
        number[part] = torch.arange(len(part), dtype=number.dtype, device=number.device)
    to_free, to_fixed = _blocks(graph, is_free, [is_free, is_fixed], number)
    solution, converged, iterations = _conjugate_gradients(
        diagonal[nodes, None], to_free, neighbor_sum(to_fixed, values), max_iterations, tolerance
    )

    parent = graph.col[graph.rowptr[leaves]]
    row = (number[parent] + len(nodes) * is_fixed[parent]).long()
    reached = (is_free | is_fixed)[parent, None]
    at_leaves = torch.cat([solution, values]).index_select(0, row).mul_(reached.to(dtype) * alpha)
    return torch.cat([nodes, leaves]), torch.cat([solution, at_leaves]), converged, iterations


def _conjugate_gradients(
    diagonal: Tensor, to_free: Graph, residual: Tensor, max_iterations: int, tolerance: float
) -> tuple[Tensor, bool, int]:
    """Solves ``(diagonal - A) f = residual``, preconditioned by the diagonal.

    Dividing A by it beforehand would save a pass, but the rounding errors add up on a long path.
    """
    # The residual's length is at hand, and rules out most iterations without a look at each entry.
    bound = tolerance**2 * float(diagonal.sum()) * residual.size(1)
    product: Callable[[Tensor], Tensor] = partial(neighbor_sum, to_free)
    direction = residual / diagonal
    if residual.is_cpu and residual.size(1) <= NARROW:
        diagonal = diagonal.expand_as(residual).contiguous()
    if is_tall(residual):
        product = adjacency_of(to_free).matmul
        direction = large_empty(residual.shape, residual.dtype, residual.device).copy_(direction)
    solution, gap, size = torch.zeros_like(residual), direction.clone(), _dot(residual, direction)
    iterations = 0

    def settled() -> bool:
        return size == 0 or (
            size <= bound and float(torch.stack(gap.aminmax()).abs().max()) <= tolerance
        )

    while not settled() and iterations < max_iterations:
        change = product(direction).addcmul_(diagonal, direction, value=-1)
        if (curvature := -_dot(direction, change)) <= 0:
            break  # nothing but rounding errors is left to follow
        solution.add_(direction, alpha=size / curvature)
        residual.add_(change, alpha=size / curvature)
        previous, size = size, _dot(residual, torch.div(residual, diagonal, out=gap))
        torch.add(gap, direction, alpha=size / previous, out=direction)
        iterations += 1
    return solution, settled(), iterations


def _blocks(graph: Graph, is_row: Tensor, columns: list[Tensor], number: Tensor) -> list[Graph]:
    """The edges from the nodes ``is_row`` to each set of ``columns``, renumbered by ``number``."""
    in_rows = is_row.repeat_interleave(graph.degree(), output_size=graph.num_edges)
    starts = torch.cat([graph.rowptr[:-1][is_row], graph.rowptr[-1:]]).long()

    def block(mask: Tensor) -> Graph:
        kept = mask.nonzero().view(-1)
        return Graph(
            torch.searchsorted(kept, starts).to(graph.rowptr.dtype),
            number.index_select(0, graph.col.index_select(0, kept)),
            None if graph.weight is None else graph.weight.index_select(0, kept).double(),
        )

    return [block(in_rows & is_column.index_select(0, graph.col)) for is_column in columns]


def _dot(a: Tensor, b: Tensor) -> float:
    return a.view(-1).dot(b.view(-1)).item()
