"""Draws each node's contexts from the windows around its visits in a batch of walks."""

from typing import Any

import numpy as np
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty, prefetch
from pyg_planetoid.kernels.cpu.rng import below, draw, stream_of
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for


def draw_contexts(walks: Tensor, num_nodes: int, window: int, count: int, seed: int) -> Tensor:
    """Returns ``[num_nodes, count]`` int32 contexts, with a row of -1 for a node not visited.

    The draws are spread evenly over a node's visits. Each picks a reach from 1 to ``window``, as
    word2vec does, and then another position within it. A walk ends with its last move.
    """
    nodes = empty(walks.numel(), np.int32).copy_(walks.view(-1))
    lengths, visitptr, visits = _index(nodes.numpy(), walks.size(1), num_nodes)
    out = empty((num_nodes, count), np.int32)
    index = nodes, walks.size(1), lengths, visitptr, visits
    parallel_for(_draw, num_nodes, *index, window, seed, out, grain=128)
    return out


@jit
def _index(nodes: Any, width: int, num_nodes: int) -> Any:
    """The length of each walk, and a counting sort of the positions within those lengths."""
    lengths = np.empty(len(nodes) // width, np.int32)
    visitptr = np.zeros(num_nodes + 2, np.int64)
    for walk in range(len(lengths)):
        first, length = walk * width, width
        while length > 1 and nodes[first + length - 1] == nodes[first + length - 2]:
            length -= 1
        lengths[walk] = length if length > 1 else 0
        for visit in range(first, first + lengths[walk]):
            visitptr[nodes[visit] + 2] += 1
    for node in range(num_nodes):
        visitptr[node + 2] += visitptr[node + 1]
    visits = np.empty(len(nodes), np.int64)
    for walk in range(len(lengths)):
        for visit in range(walk * width, walk * width + lengths[walk]):
            slot = nodes[visit] + 1
            visits[visitptr[slot]] = visit
            visitptr[slot] += 1
    return lengths, visitptr, visits


@jit
def _draw(
    begin: int, end: int, nodes: Any, width: int, lengths: Any, visitptr: Any, visits: Any,
    window: int, seed: int, out: Any,
) -> None:  # fmt: skip
    count = out.shape[1]
    for node in range(begin, end):
        first, total = visitptr[node], visitptr[node + 1] - visitptr[node]
        stream = stream_of(seed, node)
        offset = below(draw(stream, 0), total)
        for j in range(count):
            if total == 0:
                out[node, j] = -1
                continue
            slot = first + (j * total + offset) // count
            prefetch(nodes, visits[min(slot + count, len(visits) - 1)])
            visit = visits[slot]
            walk = visit // width
            reach = 1 + below(draw(stream, 2 * j + 1), window)
            low = max(visit - reach, walk * width)
            high = min(visit + reach, walk * width + lengths[walk] - 1)
            other = low + below(draw(stream, 2 * j + 2), high - low)
            out[node, j] = nodes[other + (other >= visit)]
