# mypy: allow-untyped-defs, allow-incomplete-defs
"""One step of skip-gram or GloVe: scores, gradient and update, fused for each node.

A node reads an int8 snapshot that stands still during the step, and writes only its own row. So
there are no locks, no sums of stale updates at hubs, and no order of threads to show in the result.
"""

import numpy as np
from numba import float32, int32, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import prefetch
from pyg_planetoid.kernels.cpu.threads import inline_function, jit, parallel_for
from pyg_planetoid.kernels.tables import NOISE_GROUP, SNAPSHOT_UNIT

_FAST = {"reassoc", "contract", "nsz"}
_LINE = 64


def round_rows(rows: Tensor, snapshot: Tensor) -> None:
    """Writes float32 ``rows`` within [-1, 1] to the int8 ``snapshot``, where 1 is SNAPSHOT_UNIT."""
    parallel_for(_round, rows.numel(), rows.view(-1), snapshot.view(-1), grain=1 << 16)


def descend(
    table: Tensor, snapshot: Tensor, nodes: Tensor, contexts: Tensor, targets: Tensor | None,
    noise: Tensor, center: Tensor, rate: float, repulsion: float,
) -> None:  # fmt: skip
    """Moves the rows ``nodes`` of ``table`` down their gradient, and scales them to length 1.

    A row is scored against the rows of ``snapshot``. It gets ``rate`` times the mean gradient of
    its contexts, and ``repulsion`` times as much of its noise. A node never pairs with itself.

    Args:
        table: ``[N, D]`` float32, with no row longer than 1.
        snapshot: ``[N, D]``, from :func:`round_rows` of the same table or another.
        nodes: ``[K]`` distinct int32, fastest in order.
        contexts: ``[K, M]`` int32, for a multiple ``M`` of 4.
        targets: ``[K, M]`` scores to fit by least squares, where noise has the target 0; or
            ``None`` for the logistic loss. Its noise gradient has a term that is linear in the
            noise vectors. That is left out: it is all variance once the table is centred.
        noise: ``[G, M]`` int32. Node ``i`` takes row ``i // NOISE_GROUP % G``.
        center: ``[D]``, taken off every vector that enters the update.
        rate: The learning rate.
        repulsion: The weight of the noise.
    """
    args = table, snapshot, nodes, contexts, targets, noise, center, rate, repulsion
    parallel_for(_descend, len(nodes), *args, grain=NOISE_GROUP)


@jit
def _round(begin, end, values, out):
    for i in range(uint64(begin), uint64(end)):
        out[i] = int32(np.rint(values[i] * float32(SNAPSHOT_UNIT)))


@jit(fastmath=_FAST)
def _descend(begin, end, table, snapshot, nodes, contexts, targets, noise, center, rate, repulsion):
    width, count, unit = uint64(table.shape[1]), contexts.shape[1], float32(1 / SNAPSHOT_UNIT)
    # A node's contexts, and then the noise of its group.
    rows, pull = np.empty((2 * count, width), np.float32), np.empty(2 * count, np.float32)
    flat, group = snapshot.reshape(snapshot.size), -1
    attract, repel = float32(rate / count), float32(rate * repulsion / count)
    for index in range(begin, end):
        k, ahead, node = uint64(index), uint64(min(index + 2, end - 1)), nodes[index]
        i = uint64(node)
        if node // NOISE_GROUP != group:
            group = node // NOISE_GROUP
            shared = uint64(group % len(noise))
            for j in range(uint64(count)):
                row = uint64(noise[shared, j])
                for d in range(width):
                    rows[uint64(count) + j, d] = snapshot[row, d]
        for j in range(uint64(count)):
            for line in range(0, table.shape[1], _LINE):
                prefetch(flat, contexts[ahead, j] * table.shape[1] + line)
            row = uint64(contexts[k, j])
            for d in range(width):
                rows[j, d] = snapshot[row, d]

        for j in range(0, 2 * count, 4):
            a, b, c, e = uint64(j), uint64(j + 1), uint64(j + 2), uint64(j + 3)
            sa = sb = sc = se = float32(0)
            for d in range(width):
                x = table[i, d]
                sa, sb = sa + x * rows[a, d], sb + x * rows[b, d]
                sc, se = sc + x * rows[c, d], se + x * rows[e, d]
            pull[a], pull[b], pull[c], pull[e] = sa, sb, sc, se

        total = float32(1)
        for j in range(uint64(count)):
            near, far = pull[j] * unit, pull[uint64(count) + j] * unit
            if targets is None:
                near, far = float32(0.5) - _centred_sigmoid(near), _centred_sigmoid(far)
            else:
                near = targets[k, j] - near
            near *= attract * float32(contexts[k, j] != node)
            far *= -repel * float32(noise[shared, j] != node)
            pull[j], pull[uint64(count) + j] = near * unit, far * unit
            total += near + far

        for d in range(width):
            table[i, d] -= total * center[d]
        for j in range(0, 2 * count, 4):
            a, b, c, e = uint64(j), uint64(j + 1), uint64(j + 2), uint64(j + 3)
            sa, sb, sc, se = pull[a], pull[b], pull[c], pull[e]
            for d in range(width):
                table[i, d] += sa * rows[a, d] + sb * rows[b, d] + sc * rows[c, d] + se * rows[e, d]
        square = float32(1e-30)
        for d in range(width):
            square += table[i, d] * table[i, d]
        scale = float32(1) / np.sqrt(square)
        for d in range(width):
            table[i, d] *= scale


@inline_function
def _centred_sigmoid(x):
    """``sigmoid(x) - 1/2`` as a Padé approximant, within 3e-6 on [-1, 1]."""
    return x * (float32(15) + float32(0.25) * x * x) / (float32(60) + float32(6) * x * x)
