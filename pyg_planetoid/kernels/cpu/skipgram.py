"""One step of skip-gram or GloVe: scores, gradient and update, fused for each node.

A node reads tables that stand still during the step, and writes its own row of a new one. So
there are no locks, no sums of stale updates at hubs, and no order of threads to show in the result.
"""

from typing import Any

import numpy as np
from numba import float32, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty, prefetch
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

_FAST = {"reassoc", "contract", "nsz"}
_FLOATS_PER_LINE = 16


def descend(
    own: Tensor, other: Tensor, contexts: Tensor, targets: Tensor | None, noise: Tensor,
    center: Tensor, rate: float, repulsion: float,
) -> Tensor:  # fmt: skip
    """Returns the rows of ``own``, each moved down its gradient and scaled to length 1.

    Row ``i`` is scored against the rows of ``other``. It gets ``rate`` times the mean gradient of
    its contexts, and ``repulsion`` times as much of its noise. A node never pairs with itself.

    Args:
        own: ``[N, D]`` float32, with no row longer than 1.
        other: The same, and it may be the same tensor.
        contexts: ``[N, M]`` int32 for an even ``M``. A row of -1 leaves the node as it is.
        targets: ``[N, M]`` scores to fit by least squares, where noise has the target 0; or
            ``None`` for the logistic loss. Its noise gradient has a term that is linear in the
            noise vectors. That is left out: it is all variance once the table is centred.
        noise: ``[G, M]`` int32. Each row serves ``ceil(N / G)`` consecutive nodes.
        center: ``[D]``, taken off every vector that enters the update.
        rate: The learning rate.
        repulsion: The weight of the noise.
    """
    out = empty(tuple(own.shape), np.float32)
    group = -(-len(own) // len(noise))
    args = own, other, contexts, targets, noise, group, center, rate, repulsion, out
    parallel_for(_descend, len(own), *args, grain=32)
    return out


@jit(fastmath=_FAST)
def _descend(
    begin: int, end: int, own: Any, other: Any, contexts: Any, targets: Any, noise: Any,
    group: int, center: Any, rate: float, repulsion: float, out: Any,
) -> None:  # fmt: skip
    width, count = uint64(own.shape[1]), contexts.shape[1]
    # Contexts and noise alternate, and go four at a time to share the loads of the node's row.
    rows, pull = np.empty(2 * count, np.uint64), np.empty(2 * count, np.float32)
    flat = other.reshape(other.size)
    attract, repel = float32(rate / count), float32(rate * repulsion / count)
    for node in range(begin, end):
        i, ahead, shared = uint64(node), min(node + 1, end - 1), node // group
        if contexts[i, 0] < 0:
            for d in range(width):
                out[i, d] = own[i, d]
            continue
        for j in range(count):
            rows[2 * j], rows[2 * j + 1] = contexts[i, j], noise[shared, j]

        for j in range(0, 2 * count, 4):
            for line in range(0, own.shape[1], _FLOATS_PER_LINE):
                prefetch(flat, contexts[ahead, j // 2] * own.shape[1] + line)
                prefetch(flat, contexts[ahead, j // 2 + 1] * own.shape[1] + line)
            a, b, c, e = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            sa = sb = sc = se = float32(0)
            for d in range(width):
                x = own[i, d]
                sa, sb = sa + x * other[a, d], sb + x * other[b, d]
                sc, se = sc + x * other[c, d], se + x * other[e, d]
            pull[j], pull[j + 1], pull[j + 2], pull[j + 3] = sa, sb, sc, se

        total = float32(1)
        for j in range(count):
            near, far = pull[2 * j], pull[2 * j + 1]
            if targets is None:
                near, far = float32(0.5) - _centred_sigmoid(near), _centred_sigmoid(far)
            else:
                near = targets[i, j] - near
            pull[2 * j] = attract * near * (rows[2 * j] != i)
            pull[2 * j + 1] = -repel * far * (rows[2 * j + 1] != i)
            total += pull[2 * j] + pull[2 * j + 1]

        for d in range(width):
            out[i, d] = own[i, d] - total * center[d]
        for j in range(0, 2 * count, 4):
            a, b, c, e = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            sa, sb, sc, se = pull[j], pull[j + 1], pull[j + 2], pull[j + 3]
            for d in range(width):
                first = sa * other[a, d] + sb * other[b, d]
                out[i, d] += first + sc * other[c, d] + se * other[e, d]
        square = float32(1e-30)
        for d in range(width):
            square += out[i, d] * out[i, d]
        scale = float32(1) / np.sqrt(square)
        for d in range(width):
            out[i, d] *= scale


@jit(fastmath=_FAST)
def _centred_sigmoid(x: Any) -> Any:
    """``sigmoid(x) - 1/2`` as a Padé approximant, within 3e-6 on [-1, 1]."""
    return x * (float32(15) + float32(0.25) * x * x) / (float32(60) + float32(6) * x * x)
