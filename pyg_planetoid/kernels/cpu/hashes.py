"""A hash of each node's features, and one of its edges. Neither depends on the order of entries.

Saved models hold these hashes, so the formulas belong to the file format.
"""

from typing import Any

import numpy as np
import torch
from numba import uint32, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.threads import inline_function, jit, parallel_for
from pyg_planetoid.kernels.tables import COUNT_BITS, MIX_32, MIX_64

_LINK_BITS = 2**32 - 2**COUNT_BITS


def hash_rows(x: Tensor) -> Tensor:
    """``[N]`` int32 for a float32 matrix, the same whether strided or CSR; 0 for a row of zeros."""
    out = torch.empty(len(x), dtype=torch.int32)
    if x.layout == torch.strided:
        bits = x.contiguous().view(torch.int32)
        parallel_for(_dense, len(x), bits, out, grain=1 + 100_000 // x.size(1))
    else:
        parts = x.crow_indices().long(), x.col_indices().long(), x.values().view(torch.int32)
        parallel_for(_sparse, len(x), *(part.contiguous() for part in parts), out, grain=2000)
    return out


def add_links(
    out: Tensor, source: Tensor, target: Tensor, ids: Tensor | int, tags: Tensor, tag: int
) -> None:
    """Adds a term for each edge to the int64 sums of both its ends.

    The low 32 bits of a sum tell which other nodes with an id a node is linked to, and the lowest
    ``COUNT_BITS`` of them count those links. The high 32 bits tell all else about its edges.

    Args:
        out: ``[N]``, the sums.
        source: ``[E]``.
        target: ``[E]``.
        ids: ``[N]`` int32, what each node is called, or -1; or how many of the first nodes go by
            their own number, while the others have no id.
        tags: ``[E]`` int64, what tells edges apart; empty for none.
        tag: Added to every tag.
    """
    known, ids = (ids, torch.empty(0, dtype=torch.int32)) if isinstance(ids, int) else (0, ids)
    arrays = (part.contiguous().numpy() for part in (out, source, target, ids, tags))
    _links(*arrays, tag, known)


@inline_function
def _entry(bits: Any, column: Any) -> Any:
    bits = uint32(bits) if uint32(bits) != uint32(2**31) else uint32(0)  # -0.0
    bits = uint32(uint32(bits ^ uint32(bits >> uint32(15))) * uint32(MIX_32[0]))
    factor = uint32(uint32(uint32(column) * uint32(2 * MIX_32[1])) + uint32(MIX_32[0]))
    bits = uint32(uint32(bits ^ uint32(bits >> uint32(16))) * factor)
    return uint32(uint32(bits ^ uint32(bits >> uint32(15))) * uint32(MIX_32[1]))


@jit
def _dense(begin: int, end: int, bits: Any, out: Any) -> None:
    for row in range(uint64(begin), uint64(end)):
        total = uint32(0)
        for column in range(uint64(bits.shape[1])):
            total = uint32(total + _entry(bits[row, column], column))
        out[row] = total


@jit
def _sparse(begin: int, end: int, rowptr: Any, col: Any, bits: Any, out: Any) -> None:
    for row in range(begin, end):
        total = uint32(0)
        for at in range(uint64(rowptr[row]), uint64(rowptr[row + 1])):
            total = uint32(total + _entry(bits[at], col[at]))
        out[row] = total


@inline_function
def _mix(bits: Any) -> Any:
    bits = uint64(bits) * uint64(MIX_64[0])
    bits = (bits ^ (bits >> uint64(32))) * uint64(MIX_64[1])
    return bits ^ (bits >> uint64(32))


@inline_function
def _link(own: Any, other: Any, tag: Any) -> Any:
    bits = _mix(other + 2)
    low = (bits & uint64(_LINK_BITS)) | uint64(1) if other >= 0 and other != own else uint64(0)
    return np.int64(low | (_mix(bits + uint64(tag)) << uint64(32)))


@jit
def _links(out: Any, source: Any, target: Any, ids: Any, tags: Any, tag: int, known: int) -> None:
    for edge in range(len(source)):
        a, b = uint64(source[edge]), uint64(target[edge])
        first = np.int64(a) if np.int64(a) < known else -1
        second = np.int64(b) if np.int64(b) < known else -1
        if len(ids):
            first, second = np.int64(ids[a]), np.int64(ids[b])
        both = 2 * (tag + (tags[edge] if len(tags) else 0))
        out[a] += _link(first, second, both)
        out[b] += _link(second, first, both + 1)
