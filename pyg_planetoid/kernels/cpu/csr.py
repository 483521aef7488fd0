"""Sorts edges and compresses them into rows. An edge is the key ``source << shift | target``."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty

_MIN_PIECE = 1 << 17
_PACKED = 1 << 20


def pack(high: Tensor, low: Tensor, shift: int) -> Tensor:
    """``high << shift | low`` as int64."""
    out = empty(len(low), np.int64)
    # Ends of 32 bits are widened in copies, so those are kept short.
    for part, lows, highs in zip(*(t.split(_PACKED) for t in (out, low, high)), strict=True):
        torch.add(lows, highs.long(), alpha=1 << shift, out=part)
    return out


def sort(keys: Tensor) -> Tensor:
    """Sorts ``keys``, and may overwrite them. NumPy's vectorised quicksort beats a radix sort."""
    array = keys.numpy()
    if (array[1:] >= array[:-1]).all():
        return keys
    pieces, threads = [array], torch.get_num_threads()
    with ThreadPoolExecutor(threads) as pool:
        while len(pieces) < threads and len(pieces[0]) >= 2 * _MIN_PIECE:
            pieces = [half for halves in pool.map(_halve, pieces) for half in halves]
        list((pool.map if len(pieces) > 1 else map)(np.ndarray.sort, pieces))
    return keys


def compress(keys: Tensor, shift: int, num_nodes: int, wide: bool) -> tuple[Tensor, Tensor]:
    """Returns the offsets (int64 if ``wide``) and targets of sorted ``keys``; overwrites them."""
    col = empty(len(keys), np.int32).copy_(keys).bitwise_and_((1 << shift) - 1)
    rows = keys.bitwise_right_shift_(shift)
    rowptr = empty(num_nodes + 1, np.int64 if wide else np.int32)
    torch._convert_indices_from_coo_to_csr(rows, num_nodes, out_int32=not wide, out=rowptr)
    return rowptr, col


def _halve(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle = len(array) // 2
    array.partition(middle)
    return array[:middle], array[middle:]
