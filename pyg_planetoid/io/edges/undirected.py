"""PyG's ``to_undirected``, with half the keys to sort and no permutation to carry."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.kernels.cpu.csr import sort
from pyg_planetoid.kernels.cpu.memory import empty
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

_BLOCK = 2**18


def both_directions(ends: np.ndarray, weight: np.ndarray | None) -> tuple[Tensor, Tensor | None]:
    """Lists each linked pair once in each direction, and each self-loop once.

    The weights of a pair add up, unless every edge already has its mirror image.
    """
    source, target = torch.from_numpy(ends)
    keys = empty(len(source), np.int64)
    halves = torch.from_numpy(keys.numpy().view(np.int32))
    torch.maximum(source, target, out=halves[0::2])
    torch.minimum(source, target, out=halves[1::2])
    if weight is None:
        sort(keys)
    else:
        keys, weight = _add_up(keys.numpy(), weight, np.sign(ends[0] - ends[1]))

    starts = np.zeros((len(keys) // _BLOCK + 2, 2), np.int64)
    parallel_for(_spread, len(starts) - 1, keys, starts, np.empty((2, 0), np.int64))
    starts = starts.cumsum(axis=0)
    num_pairs = starts[-1, 0]
    starts[:, 1] += num_pairs
    edge_index = empty((2, starts[-1, 1]), np.int64)
    if len(keys):
        parallel_for(_spread, len(starts) - 1, keys, starts, edge_index)
    if weight is None:
        return edge_index, None
    mirrored = np.not_equal(*edge_index.numpy()[:, :num_pairs])
    return edge_index, torch.from_numpy(np.r_[weight, weight[mirrored]]).float()


@jit
def _spread(begin: int, end: int, keys: Any, starts: Any, out: Any) -> None:
    """Writes each block's distinct pairs, and their mirror images, from its two ``starts`` on.

    With an empty ``out`` it counts both, into the next block's row of ``starts``.
    """
    for block in range(begin, end):
        ahead, back = (starts[block, 0], starts[block, 1]) if out.size else (0, 0)
        for i in range(block * _BLOCK, min((block + 1) * _BLOCK, len(keys))):
            if i == 0 or keys[i] != keys[i - 1]:
                low, high = keys[i] >> 32, keys[i] & 0xFFFFFFFF
                if out.size:
                    out[0, ahead], out[1, ahead] = low, high
                    if low != high:
                        out[0, back], out[1, back] = high, low
                ahead, back = ahead + 1, back + (low != high)
        if not out.size:
            starts[block + 1, 0], starts[block + 1, 1] = ahead, back


def without_mirror_images(ends: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """``weight``, with 0 for one direction if every edge has its mirror image."""
    keys = ends.min(axis=0).astype(np.int64) << 32 | ends.max(axis=0)
    return _one_way(np.unique(keys, return_inverse=True)[1], weight, np.sign(ends[0] - ends[1]))


def _add_up(keys: np.ndarray, weight: np.ndarray, side: np.ndarray) -> tuple[Tensor, np.ndarray]:
    keys, pair = np.unique(keys, return_inverse=True)
    return torch.from_numpy(keys), np.bincount(pair, _one_way(pair, weight, side))


def _one_way(pair: np.ndarray, weight: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The two directions may differ by rounding."""
    gap = np.abs(np.bincount(pair, weight * side))
    if (gap > 1e-3 * np.bincount(pair, weight)).any():
        return weight
    return np.where(side > 0, 0, weight)
