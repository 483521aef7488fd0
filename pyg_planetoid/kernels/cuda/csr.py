"""Sorts edges and compresses them into rows. An edge is the key ``source << shift | target``."""

import torch
from torch import Tensor


def pack(high: Tensor, low: Tensor, shift: int) -> Tensor:
    """``high << shift | low`` as int64."""
    return torch.add(low, high.long(), alpha=1 << shift)


def sort(keys: Tensor) -> Tensor:
    """Sorts ``keys``, and may overwrite them."""
    return keys.sort().values


def compress(keys: Tensor, shift: int, num_nodes: int, wide: bool) -> tuple[Tensor, Tensor]:
    """Returns the offsets (int64 if ``wide``) and targets of sorted ``keys``."""
    firsts = torch.arange(num_nodes + 1, device=keys.device) << shift
    rowptr = torch.searchsorted(keys, firsts, out_int32=not wide)
    return rowptr, keys.int().bitwise_and_((1 << shift) - 1)
