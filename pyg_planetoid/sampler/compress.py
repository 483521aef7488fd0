"""Sorts a list of edges into compressed rows.

An edge is the key ``source << shift | target``. In an undirected graph it has a second key that
leads back, and both get a last bit, which is 1 in the second.
"""

from itertools import pairwise

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.kernels import kernel, kernel_device

#: A graph with more edges than this has int64 offsets.
MAX_NARROW_EDGES = 2**31 - 1
#: On the CPU, more edges than this are sorted in blocks of about ``BLOCK`` keys.
MAX_EDGES_AT_ONCE, BLOCK = 2**22, 2**19

Rows = tuple[Tensor, Tensor, Tensor | None]


def compress_edges(edges: Edges, undirected: bool) -> Rows:
    """The offsets, targets and weights of ``Graph.from_edges``, on the device of the kernels."""
    device, num_nodes = kernel_device(edges.source.device), edges.num_nodes
    what = f"a graph of {num_nodes:,} nodes and {len(edges):,} edges"
    check_memory(4 * num_nodes + 8 * len(edges), what, device)
    source, target = edges.source.to(device), edges.target.to(device)
    weight = None if edges.weight is None else _as_float32(edges.weight.to(device))
    shift = max(num_nodes - 1, 1).bit_length()

    # Plain keys are sorted in place, which is quicker and takes little more.
    if source.is_cpu and len(edges) > MAX_EDGES_AT_ONCE and (undirected or weight is not None):
        dealt: Rows = kernel("deal", device).deal(source, target, weight, num_nodes, undirected)
        return _compress_in_place(*dealt, shift, undirected)
    pack = kernel("csr", device).pack
    keys = pack(source, target, shift)
    if undirected:
        keys = torch.cat([keys.mul_(2), pack(target, source, shift).mul_(2).add_(1)])
        weight = None if weight is None else weight.repeat(2)
    return _compress(keys, weight, num_nodes, shift, undirected)


def _compress(
    keys: Tensor, weight: Tensor | None, num_rows: int, shift: int, undirected: bool
) -> Rows:
    if weight is not None and not (kept := weight > 0).all():
        keys, weight = keys[kept], weight[kept]
    keys, weight = _sort(keys, weight, num_rows.bit_length() + shift + undirected)
    if undirected:
        keys, weight = _heavier_way(*_add_repeats(keys, weight))
    compress = kernel("csr", keys.device).compress
    rowptr, col = compress(keys, shift, num_rows, len(keys) > MAX_NARROW_EDGES)
    return rowptr, col, weight


def _compress_in_place(
    offsets: Tensor, entries: Tensor, weight: Tensor | None, shift: int, undirected: bool
) -> Rows:
    """Sorts dealt rows a block at a time. The result is no longer, so it takes their place."""
    num_nodes, total = len(offsets) - 1, len(entries)
    cuts = {0, num_nodes, *torch.searchsorted(offsets, torch.arange(0, total, BLOCK)).tolist()}
    col, merged, begin, done = entries.view(torch.int32), weight, 0, 0
    for first, last in pairwise(sorted(cuts)):
        ends, end = offsets[first + 1 : last + 1], int(offsets[last])
        rows = torch.repeat_interleave(ends.diff(prepend=ends.new_tensor([begin])))
        keys = rows.bitwise_left_shift_(shift + undirected).add_(entries[begin:end].long())
        given = None if weight is None else weight[begin:end]
        rowptr, targets, found = _compress(keys, given, last - first, shift, undirected)
        span = slice(done, done + len(targets))
        if found is not None and merged is None:  # the first repeated edge
            merged = torch.empty(total, dtype=torch.float32)
            merged[:done] = 1
        if merged is not None:
            merged[span] = 1 if found is None else found
        col[span], ends[:] = targets, rowptr[1:].long() + done
        begin, done = end, span.stop
    rowptr = offsets if done > MAX_NARROW_EDGES else offsets.int()
    return rowptr, _head(col, done), None if merged is None else _head(merged, done)


def _head(values: Tensor, count: int) -> Tensor:
    """The first ``count`` values: a copy, if that frees much."""
    return values[:count].clone() if count < 0.75 * len(values) else values[:count]


def _as_float32(weight: Tensor) -> Tensor:
    if weight.dtype != torch.float32 and (weight := weight.float()).isinf().any():
        raise ValueError("'edge_weight' holds or adds up to values past float32; scale it down")
    return weight


def _sort(keys: Tensor, weight: Tensor | None, key_bits: int) -> tuple[Tensor, Tensor | None]:
    """Sorts by key, and equal keys by weight."""
    csr = kernel("csr", keys.device)
    if weight is None:
        return csr.sort(keys), None
    position_bits = len(keys).bit_length()
    if key_bits + position_bits < 64:  # carrying positions inside the keys is faster
        keys = csr.sort(csr.pack(keys, torch.arange(len(keys), device=keys.device), position_bits))
        order = keys & ((1 << position_bits) - 1)
        keys >>= position_bits
    else:
        keys, order = keys.sort()
    weight = weight.index_select(0, order)

    last = _is_last(keys)
    tied = (~(last & last.roll(1))).nonzero().view(-1)
    # The bits of positive floats are in the order of their values.
    runs = last[tied].roll(1).cumsum(0)
    ranked = csr.sort(csr.pack(runs, weight[tied].view(torch.int32), 32))
    weight[tied] = ranked.int().view(torch.float32)
    return keys, weight


def _is_last(keys: Tensor) -> Tensor:
    """Which of the sorted ``keys`` end a run of equal ones."""
    last = torch.ones_like(keys, dtype=torch.bool)
    torch.ne(keys[:-1], keys[1:], out=last[:-1])
    return last


def _add_repeats(keys: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor | None]:
    if (last := _is_last(keys)).all():
        return keys, weight
    ends = last.nonzero().view(-1)
    keys, counts = keys.index_select(0, ends), ends.diff(prepend=ends.new_full((1,), -1))
    if weight is None:
        return keys, counts.float()
    return keys, _as_float32(torch.segment_reduce(weight.double(), "sum", lengths=counts))


def _heavier_way(keys: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Drops the last bit of distinct ``keys``. Of two that are then equal, the heavier stays."""
    last = _is_last(keys.bitwise_right_shift_(1))
    ends = last.nonzero().view(-1)
    if weight is not None:
        weight = weight.maximum((weight * ~last).roll(1)).index_select(0, ends)
    return keys.index_select(0, ends), weight
