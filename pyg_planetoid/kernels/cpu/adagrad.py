# mypy: allow-untyped-defs, allow-incomplete-defs
"""One step of Adagrad with one sum of squares for each row."""

import numpy as np
from numba import float32, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import prefetch
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

_AHEAD, _LINE = 8, 16
_NO_ROWS = np.empty(0, np.int64)


def descend(
    weight: Tensor, squares: Tensor, moved: Tensor, rows: Tensor | None, slope: Tensor,
    rate: float, decay: float,
) -> None:  # fmt: skip
    """Moves rows of ``weight`` down their gradient, with weight decay.

    Args:
        weight: ``[F, D]``.
        squares: ``[F, 1]``, each row's sum of mean squared gradients.
        moved: ``[F]`` booleans, set for the rows that move.
        rows: The distinct int64 rows of ``slope``. ``None`` is all, of which those move whose
            gradient is not 0.
        slope: The gradient, which may be overwritten.
        rate: The learning rate.
        decay: The weight decay.
    """
    args = weight, squares, moved, _NO_ROWS if rows is None else rows, slope.contiguous()
    parallel_for(_descend, len(slope), *args, rate, decay, grain=512)


@jit(fastmath={"reassoc", "contract"})
def _descend(begin, end, weight, squares, moved, rows, slope, rate, decay):
    width, flat = uint64(weight.shape[1]), weight.reshape(weight.size)
    for index in range(begin, end):
        at = row = uint64(index)
        if len(rows):
            row, ahead = uint64(rows[at]), rows[min(index + _AHEAD, end - 1)]
            prefetch(squares, ahead)
            for line in range(0, weight.shape[1], _LINE):
                prefetch(flat, ahead * weight.shape[1] + line)
        total, is_used = float32(0), len(rows) > 0
        for j in range(width):
            is_used |= slope[at, j] != 0
            slope[at, j] += float32(decay) * weight[row, j]
            total += slope[at, j] * slope[at, j]
        if is_used:
            squares[row, 0] += total / float32(width)
            moved[row], step = True, float32(rate / np.sqrt(squares[row, 0] + 1e-16))
            for j in range(width):
                weight[row, j] -= step * slope[at, j]
