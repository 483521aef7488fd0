"""Chosen rows of a CSR matrix times a dense matrix, with dropout on the sparse entries.

An entry is dropped if the top 24 bits of ``draw(stream_of(key, position), column)`` are under
``drop``, where ``position`` is its row's place among the chosen rows; the others grow to make
up for it. The transposed product drops the same entries, so it is the gradient. Sums have a fixed
order on any number of threads.
"""

from typing import Any

import numpy as np
import torch
from numba import uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.rng import draw, stream_of
from pyg_planetoid.kernels.cpu.threads import device_function, jit, parallel_for

_CHUNK = 256  # entries of a row that are filtered at a time
_WORK = 200_000  # multiplications worth a thread
_NO_ROWS = np.empty(0, np.int64)


def matmul(
    csr: tuple[Tensor, ...], rows: Tensor | None, dense: Tensor, drop: int, key: Tensor | None
) -> Tensor:
    """``csr[rows] @ dense``, for ``csr = (rowptr, col, value)``; ``None`` is every row."""
    count = len(csr[0]) - 1 if rows is None else len(rows)
    out = dense.new_empty(count, dense.size(1))
    chosen, seed = _NO_ROWS if rows is None else rows, int(key) if key is not None else 0
    grain = 1 + _WORK // _work_per_row(csr, dense)
    parallel_for(_matmul, count, *csr, chosen, dense, drop, seed, out, grain=grain)
    return out


def matmul_transposed(
    csr: tuple[Tensor, ...],
    rows: Tensor | None,
    dense: Tensor,
    drop: int,
    key: Tensor | None,
    num_cols: int,
) -> Tensor:
    """``csr[rows].T @ dense``. Each thread owns a range of the result's rows."""
    out = dense.new_empty(num_cols, dense.size(1))
    chosen, seed = _NO_ROWS if rows is None else rows, int(key) if key is not None else 0
    parts = min(torch.get_num_threads(), 1 + len(dense) * _work_per_row(csr, dense) // _WORK)
    parallel_for(_matmul_transposed, parts, parts, *csr, chosen, dense, drop, seed, out)
    return out


def _work_per_row(csr: tuple[Tensor, ...], dense: Tensor) -> int:
    return (1 + len(csr[1]) // len(csr[0])) * max(dense.size(1), 16)


@device_function
def _keep(
    col: Any, begin: Any, end: Any, drop: Any, stream: Any, low: Any, high: Any, kept: Any
) -> Any:
    """Lists the entries that stay and have a column in ``[low, high)``, without branching."""
    count = 0
    for entry in range(uint64(begin), uint64(end)):
        column = col[entry]
        kept[uint64(count)] = entry
        stays = drop == 0 or draw(stream, column) >> uint64(40) >= uint64(drop)
        count += stays & (low <= column) & (column < high)
    return count


@jit(fastmath={"contract"})
def _matmul(
    begin: int,
    end: int,
    rowptr: Any,
    col: Any,
    value: Any,
    rows: Any,
    dense: Any,
    drop: int,
    seed: int,
    out: Any,
) -> None:
    width = uint64(dense.shape[1])
    kept, gain = np.empty(_CHUNK, np.uint64), np.float32(2**24 / (2**24 - drop))
    for position in range(begin, end):
        row = rows[position] if len(rows) else position
        stream, at = stream_of(seed, position), uint64(position)
        for j in range(width):
            out[at, j] = 0
        for first in range(rowptr[row], rowptr[row + 1], _CHUNK):
            last = min(first + _CHUNK, rowptr[row + 1])
            count = _keep(col, first, last, drop, stream, 0, len(dense), kept)
            for k in range(0, count - 3, 4):  # four rows for each store of the sum
                a, b, c, d = kept[k], kept[k + 1], kept[k + 2], kept[k + 3]
                va, vb, vc, vd = gain * value[a], gain * value[b], gain * value[c], gain * value[d]
                a, b, c, d = uint64(col[a]), uint64(col[b]), uint64(col[c]), uint64(col[d])
                for j in range(width):
                    out[at, j] += (va * dense[a, j] + vb * dense[b, j]) + (
                        vc * dense[c, j] + vd * dense[d, j]
                    )
            for k in range(count - count % 4, count):
                va, a = gain * value[kept[k]], uint64(col[kept[k]])
                for j in range(width):
                    out[at, j] += va * dense[a, j]


@jit(fastmath={"contract"})
def _matmul_transposed(
    begin: int,
    end: int,
    parts: int,
    rowptr: Any,
    col: Any,
    value: Any,
    rows: Any,
    dense: Any,
    drop: int,
    seed: int,
    out: Any,
) -> None:
    width = uint64(dense.shape[1])
    low, high = len(out) * begin // parts, len(out) * end // parts
    kept, gain = np.empty(_CHUNK, np.uint64), np.float32(2**24 / (2**24 - drop))
    for column in range(uint64(low), uint64(high)):
        for j in range(width):
            out[column, j] = 0
    for position in range(len(dense)):
        row = rows[position] if len(rows) else position
        stream, at = stream_of(seed, position), uint64(position)
        for first in range(rowptr[row], rowptr[row + 1], _CHUNK):
            last = min(first + _CHUNK, rowptr[row + 1])
            for k in range(_keep(col, first, last, drop, stream, low, high, kept)):
                weight, column = gain * value[kept[k]], uint64(col[kept[k]])
                for j in range(width):
                    out[column, j] += weight * dense[at, j]
