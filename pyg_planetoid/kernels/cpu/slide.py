# mypy: allow-untyped-defs, allow-incomplete-defs
"""The batches of ``Node2Vec`` and ``MetaPath2Vec``: windows that slide along walks, and noise."""

import numpy as np
from numba import uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty
from pyg_planetoid.kernels.cpu.rng import below, draw, stream_of
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

_BLOCK = 64  # walks that stay in the cache while the window slides


def slide(walks: Tensor, size: int) -> Tensor:
    """The first window of every int64 walk, then the second, and so on: ``[windows, size]``."""
    out = empty((walks.size(1) - size + 1, len(walks), size), np.int64)
    # Numba compiles for the length of a tuple, and so unrolls the copy of a window.
    parallel_for(_slide, len(walks), walks.contiguous(), (0,) * min(size, 16), out, grain=_BLOCK)
    return out.view(-1, size)


def noise(start: Tensor, firsts: Tensor, sizes: Tensor, seed: int) -> Tensor:
    """``firsts`` plus ``start`` in column 0, and elsewhere plus a uniform int below ``sizes``."""
    out = empty((len(start), len(sizes)), np.int64)
    parallel_for(_noise, len(start), start, firsts, sizes, seed, out, grain=4 * _BLOCK)
    return out


def renumber(walks: Tensor, shifts: Tensor, ended: int) -> Tensor:
    """Adds a shift to each column of ``walks``, in place. The entries 0 become ``ended``."""
    parallel_for(_renumber, walks.size(0), walks, shifts, ended, grain=16 * _BLOCK)
    return walks


@jit
def _renumber(begin, end, walks, shifts, ended):
    for i in range(uint64(begin), uint64(end)):
        for j in range(uint64(len(shifts))):
            walks[i, j] = walks[i, j] + shifts[j] if walks[i, j] else ended


@jit
def _slide(begin, end, walks, head, out):
    for first in range(begin, end, _BLOCK):
        for j in range(uint64(len(out))):
            for i in range(uint64(first), uint64(min(first + _BLOCK, end))):
                for k in range(uint64(len(head))):
                    out[j, i, k] = walks[i, j + k]
                for k in range(uint64(len(head)), uint64(out.shape[2])):
                    out[j, i, k] = walks[i, j + k]


@jit
def _noise(begin, end, start, firsts, sizes, seed, out):
    for i in range(uint64(begin), uint64(end)):
        stream, out[i, 0] = stream_of(seed, i), firsts[0] + start[i]
        for j in range(uint64(1), uint64(len(sizes))):
            out[i, j] = firsts[j] + below(draw(stream, j), sizes[j])
