"""Compresses a dense matrix to CSR, and normalises the rows of one."""

from typing import Any

import numpy as np
import torch
from numba import uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.threads import jit, parallel_for


def compress(dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The int64 offsets, int32 columns and values of the entries that are not 0."""
    grain = 1 + 100_000 // (1 + dense.size(1))
    rowptr = np.zeros(len(dense) + 1, np.int64)
    parallel_for(_count, len(dense), dense, rowptr[1:], grain=grain)
    rowptr.cumsum(out=rowptr)
    col, value = np.empty(rowptr[-1], np.int32), np.empty(rowptr[-1], np.float32)
    parallel_for(_fill, len(dense), dense, rowptr, col, value, grain=grain)
    return torch.from_numpy(rowptr), torch.from_numpy(col), torch.from_numpy(value)


def normalize(csr: tuple[Tensor, ...], scale: Tensor, length: Tensor) -> Tensor:
    """The values with each column times its ``scale``, and then each row brought to ``length``."""
    out = torch.empty_like(csr[2])
    parallel_for(_normalize, len(csr[0]) - 1, *csr, scale, float(length), out, grain=300)
    return out


@jit
def _count(begin: int, end: int, dense: Any, counts: Any) -> None:
    for row in range(uint64(begin), uint64(end)):
        count = np.int32(0)
        for column in range(uint64(dense.shape[1])):
            count = np.int32(count + (dense[row, column] != 0))
        counts[row] = count


@jit
def _fill(begin: int, end: int, dense: Any, rowptr: Any, col: Any, value: Any) -> None:
    for row in range(uint64(begin), uint64(end)):
        at, stop, column = uint64(rowptr[row]), uint64(rowptr[row + uint64(1)]), uint64(0)
        while at < stop:  # writes every column, and moves on only past those that count
            col[at] = column
            at += uint64(dense[row, column] != 0)
            column += uint64(1)
        for entry in range(uint64(rowptr[row]), stop):
            value[entry] = dense[row, uint64(col[entry])]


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
