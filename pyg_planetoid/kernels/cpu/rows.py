"""Makes CSR matrices from dense ones and from rows of others, and normalises their rows."""

from typing import Any

import numpy as np
import torch
from numba import uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import prefetch
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

_BITS, _AHEAD = 32, 8
_FEW = 16  # columns for each entry, past which sorting those is quicker than a pass over all


def compress(dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The int64 offsets, int32 columns and values of the entries that are not 0."""
    grain = 1 + 100_000 // (1 + dense.size(1))
    rowptr = np.zeros(len(dense) + 1, np.int64)
    masks = np.empty((len(dense), -(-dense.size(1) // _BITS)), np.uint32)
    parallel_for(_mark, len(dense), dense, masks, rowptr[1:], grain=grain)
    rowptr.cumsum(out=rowptr)
    col, value = np.empty(rowptr[-1], np.int32), np.empty(rowptr[-1], np.float32)
    parallel_for(_fill, len(dense), dense, masks, rowptr, col, value, grain=grain)
    return torch.from_numpy(rowptr), torch.from_numpy(col), torch.from_numpy(value)


def compact(csr: tuple[Tensor, ...], rows: Tensor, num_cols: int) -> tuple[Tensor, ...]:
    """The columns that ``rows`` use, and those rows as a CSR matrix of these columns alone."""
    first, last = (csr[0].take(ends) for ends in (rows, rows + 1))
    offsets = torch.nn.functional.pad((last - first).cumsum(dim=0), (1, 0))
    col, value = (part.new_empty(int(offsets[-1])) for part in csr[1:])
    is_used = np.zeros(num_cols, np.bool_)
    parallel_for(_gather, len(rows), first, offsets, *csr[1:], col, value, is_used, grain=512)
    if _FEW * len(col) < num_cols:
        used, col = col.unique(return_inverse=True)
        return used.long(), offsets, col.int(), value
    used, place = torch.from_numpy(np.flatnonzero(is_used)), col.new_empty(num_cols)
    place[used] = torch.arange(len(used), dtype=col.dtype)
    return used, offsets, place.index_select(0, col), value


def normalize(csr: tuple[Tensor, ...], scale: Tensor, length: Tensor) -> Tensor:
    """The values with each column times its ``scale``, and then each row brought to ``length``."""
    out = torch.empty_like(csr[2])
    parallel_for(_normalize, len(csr[0]) - 1, *csr, scale, float(length), out, grain=300)
    return out


@jit
def _gather(
    begin: int,
    end: int,
    first: Any,
    offsets: Any,
    col: Any,
    value: Any,
    out_col: Any,
    out_value: Any,
    is_used: Any,
) -> None:
    for row in range(begin, end):
        ahead = first[min(row + _AHEAD, end - 1)]
        prefetch(col, ahead)
        prefetch(value, ahead)
        for at in range(offsets[row], offsets[row + 1]):
            entry = uint64(first[row] + at - offsets[row])
            out_col[uint64(at)], out_value[uint64(at)] = col[entry], value[entry]
            if not is_used[uint64(col[entry])]:  # or threads would fight over the common columns
                is_used[uint64(col[entry])] = True


@jit
def _mark(begin: int, end: int, dense: Any, masks: Any, counts: Any) -> None:
    """Sets a bit for each entry, so that the matrix is scanned once, with vector instructions."""
    width = uint64(dense.shape[1])
    for row in range(uint64(begin), uint64(end)):
        for word in range(uint64(masks.shape[1])):
            first, mask, count = word * uint64(_BITS), uint32(0), uint32(0)
            for bit in range(min(uint64(_BITS), width - first)):
                held = uint32(dense[row, first + bit] != 0)
                mask, count = uint32(mask | (held << uint32(bit))), uint32(count + held)
            masks[row, word] = mask
            counts[row] += count


@jit
def _fill(begin: int, end: int, dense: Any, masks: Any, rowptr: Any, col: Any, value: Any) -> None:
    for row in range(begin, end):
        at = rowptr[row]
        for word in range(masks.shape[1]):
            mask = np.int64(masks[row, word])
            while mask:
                column = word * _BITS + trailing_zeros(mask)  # type: ignore[call-arg]
                col[at], value[at] = column, dense[row, column]
                at, mask = at + 1, mask & (mask - 1)


@jit
def _normalize(
    begin: int, end: int, rowptr: Any, col: Any, value: Any, scale: Any, length: float, out: Any
) -> None:
    for row in range(begin, end):
        first, last, total = uint64(rowptr[row]), uint64(rowptr[row + 1]), 0.0
        for entry in range(first, last):
            out[entry] = value[entry] * scale[uint64(col[entry])]
            total += np.float64(out[entry]) ** 2
        factor = length / max(np.sqrt(total), 1e-12)
        for entry in range(first, last):
            out[entry] *= factor
