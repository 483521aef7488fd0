"""Chosen rows of a CSR matrix times a dense matrix, with dropout on the sparse entries.

An entry is dropped if the top 24 bits of ``draw(stream_of(key, position), column)`` are under
``drop``, where ``position`` is its row's place among the chosen rows; the others grow to make
up for it. The transposed product drops the same entries, so it is the gradient. Sums have a fixed
order on any number of threads.
"""

from typing import Any

import numpy as np
import torch
from numba import float32, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty, prefetch
from pyg_planetoid.kernels.cpu.rng import draw, stream_of
from pyg_planetoid.kernels.cpu.threads import device_function, inline_function, jit, parallel_for
from pyg_planetoid.kernels.entries import RUN, as_run, run_times

_CHUNK = 256  # entries of a row that are filtered at a time
_WORK = 200_000  # multiplications worth a thread
_NARROW = 8  # up to this many columns, the sums of a row stay in registers
_AHEAD = 24  # entries between asking for a narrow row and using it
_LINE, _CACHED = 16, 2**20  # floats in a line of the cache, and about how many it keeps
_NO_ROWS = np.empty(0, np.int64)


def matmul(
    csr: tuple[Tensor, ...], rows: Tensor | None, dense: Tensor, drop: int, key: Tensor | None
) -> Tensor:
    """``csr[rows] @ dense``, for ``csr = (rowptr, col, value)``; ``None`` is every row."""
    count = len(csr[0]) - 1 if rows is None else len(rows)
    is_plain = not drop and count >= RUN and 0 < dense.numel() <= 2 * _CACHED
    if is_plain and (run := slice(0, count) if rows is None else as_run(rows)):
        # For consecutive rows and a matrix that stays in the cache, torch takes half the time.
        return run_times(csr[0][run.start : run.stop + 1], csr[1], csr[2], dense.detach())
    out = empty((count, dense.size(1)), np.float32)
    chosen, seed = _NO_ROWS if rows is None else rows, int(key) if key is not None else 0
    grain = 1 + _WORK // _work_per_row(csr, dense)
    if 0 < dense.size(1) <= _NARROW and not drop:
        parallel_for(_matmul_narrow, count, *csr, chosen, dense, out, grain=grain)
    else:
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


@inline_function
def _prefetch_rows(flat: Any, width: Any, col: Any, begin: Any, end: Any) -> None:
    for entry in range(begin, min(end, len(col))):
        for offset in range(0, width + _LINE - 1, _LINE):
            prefetch(flat, col[entry] * width + min(offset, width - 1))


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
    flat, is_large = dense.reshape(dense.size), dense.size > _CACHED
    for position in range(begin, end):
        row = rows[position] if len(rows) else position
        stream, at = stream_of(seed, position), uint64(position)
        for j in range(width):
            out[at, j] = 0
        for first in range(rowptr[row], rowptr[row + 1], _CHUNK):
            last = min(first + _CHUNK, rowptr[row + 1])
            count = _keep(col, first, last, drop, stream, 0, len(dense), kept)
            if is_large:
                _prefetch_rows(flat, dense.shape[1], col, first + _AHEAD // 3, last + _AHEAD // 3)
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
def _matmul_narrow(
    begin: int, end: int, rowptr: Any, col: Any, value: Any, rows: Any, dense: Any, out: Any
) -> None:
    """Smoothing a few classes over short rows, where the loops of :func:`_matmul` cost most."""
    top, last = dense.shape[1] - 1, uint64(len(col) - 1)
    j1, j2, j3 = uint64(min(1, top)), uint64(min(2, top)), uint64(min(3, top))
    j4, j5, j6, j7 = uint64(min(4, top)), uint64(min(5, top)), uint64(min(6, top)), uint64(top)
    for at in range(uint64(begin), uint64(end)):
        row = uint64(rows[at]) if len(rows) else at
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = float32(0)
        for entry in range(uint64(rowptr[row]), uint64(rowptr[row + uint64(1)])):
            ahead = col[min(entry + uint64(_AHEAD), last)]
            prefetch(dense, ahead)
            prefetch(dense, ahead + 1)  # a row may lie across two cache lines
            v, a = value[entry], uint64(col[entry])
            s0, s1 = s0 + v * dense[a, 0], s1 + v * dense[a, j1]
            s2, s3 = s2 + v * dense[a, j2], s3 + v * dense[a, j3]
            s4, s5 = s4 + v * dense[a, j4], s5 + v * dense[a, j5]
            s6, s7 = s6 + v * dense[a, j6], s7 + v * dense[a, j7]
        out[at, 0], out[at, j1], out[at, j2], out[at, j3] = s0, s1, s2, s3
        out[at, j4], out[at, j5], out[at, j6], out[at, j7] = s4, s5, s6, s7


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
