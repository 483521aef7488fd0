"""The hashes of ``kernels.cpu.hashes``, by torch's operators, whose integers wrap around."""

import torch
from torch import Tensor

from pyg_planetoid.kernels.tables import COUNT_BITS, MIX_32, MIX_64

_LOW = 2**32 - 1
_BLOCK = 2**22


def hash_rows(x: Tensor) -> Tensor:
    """``[N]`` int32 for a float32 matrix, the same whether strided or CSR; 0 for a row of zeros."""
    if x.layout == torch.strided:
        return _entries(x, torch.arange(x.size(1), device=x.device)).sum(dim=1).int()
    sums = torch.nn.functional.pad(_entries(x.values(), x.col_indices().long()).cumsum(0), (1, 0))
    return sums[x.crow_indices()].diff().int()


def add_links(
    out: Tensor, source: Tensor, target: Tensor, ids: Tensor | int, tags: Tensor, tag: int
) -> None:
    """Adds a term for each edge to the int64 sums of both its ends."""
    for start in range(0, len(source), _BLOCK):
        a, b = source[start : start + _BLOCK].long(), target[start : start + _BLOCK].long()
        first, second = (
            end.masked_fill(end >= ids, -1) if isinstance(ids, int) else ids[end].long()
            for end in (a, b)
        )
        both = 2 * (tag + (tags[start : start + _BLOCK] if len(tags) else 0))
        out.index_add_(0, a, _link(first, second, both))
        out.index_add_(0, b, _link(second, first, both + 1))


def _entries(values: Tensor, columns: Tensor) -> Tensor:
    bits = (values + 0.0).view(torch.int32).long() & _LOW
    bits = (bits ^ (bits >> 15)) * MIX_32[0] & _LOW
    bits = (bits ^ (bits >> 16)) * (columns * 2 * MIX_32[1] + MIX_32[0]) & _LOW
    return (bits ^ (bits >> 15)) * MIX_32[1] & _LOW


def _mix(bits: Tensor) -> Tensor:
    bits = bits * MIX_64[0]
    bits = (bits ^ (bits >> 32 & _LOW)) * MIX_64[1]
    return bits ^ (bits >> 32 & _LOW)


def _link(own: Tensor, other: Tensor, tag: Tensor | int) -> Tensor:
    bits = _mix(other + 2)
    low = (bits & (2**32 - 2**COUNT_BITS) | 1) * ((other >= 0) & (other != own))
    return low | (_mix(bits + tag) << 32)
