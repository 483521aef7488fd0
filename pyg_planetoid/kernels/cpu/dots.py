# mypy: allow-untyped-defs, allow-incomplete-defs
"""Products of chosen pairs of rows, and their gradient, without gathering the rows."""

import numpy as np
import torch
from numba import uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty, prefetch
from pyg_planetoid.kernels.cpu.threads import inline_function, jit, parallel_for

_WORK = 100_000  # multiplications worth a thread
_AHEAD = 8  # pairs between asking for a row and using it
_CHUNK = 1024  # pairs that are filtered at a time


def dots(z: Tensor, i: Tensor, w: Tensor, c: Tensor) -> Tensor:
    """``(z[i] * w[c]).sum(dim=1)``, for contiguous float32 matrices and int64 rows."""
    out = empty(len(i), np.float32)
    parallel_for(_dots, len(i), z, i, w, c, out, grain=1 + _WORK // (1 + z.size(1)))
    return out


def add_rows(out: Tensor, i: Tensor, factor: Tensor, w: Tensor, c: Tensor) -> None:
    """Adds ``factor[:, None] * w[c]`` to the rows ``i`` of ``out``, in the order of the pairs."""
    parts = min(torch.get_num_threads(), 1 + len(i) * w.size(1) // _WORK)
    parallel_for(_add_rows, parts, parts, out, i, factor, w, c)


@jit(fastmath={"contract", "reassoc"})
def _dots(begin, end, z, i, w, c, out):
    for pair in range(uint64(begin), uint64(end)):
        later = min(pair + uint64(_AHEAD), uint64(end - 1))
        _fetch(z, i[later])
        _fetch(w, c[later])
        a, b, total = uint64(i[pair]), uint64(c[pair]), np.float32(0)
        for j in range(uint64(z.shape[1])):
            total += z[a, j] * w[b, j]
        out[pair] = total


@jit(fastmath={"contract"})
def _add_rows(begin, end, parts, out, i, factor, w, c):
    """Each thread owns a range of the rows of ``out``."""
    low, high = len(out) * begin // parts, len(out) * end // parts
    own = np.empty(_CHUNK, np.uint64)
    for first in range(0, len(i), _CHUNK):
        count = uint64(0)
        for pair in range(uint64(first), uint64(min(first + _CHUNK, len(i)))):
            own[count] = pair
            count += uint64((low <= i[pair]) & (i[pair] < high))
        for k in range(count):
            later = own[min(k + uint64(_AHEAD), count - uint64(1))]
            _fetch(out, i[later])
            _fetch(w, c[later])
            a, b, scale = uint64(i[own[k]]), uint64(c[own[k]]), factor[own[k]]
            for j in range(uint64(w.shape[1])):
                out[a, j] += scale * w[b, j]


@inline_function
def _fetch(table, row):
    """Asks for the first four cache lines of a row. The processor finds the rest by itself."""
    for line in range(4):
        prefetch(table[row], 16 * line)
