# mypy: allow-untyped-defs, allow-incomplete-defs
"""One step of skip-gram or GloVe. A node writes only its own row, so there are no atomics."""

import triton
import triton.language as tl
from torch import Tensor

from pyg_planetoid.kernels import tables
from pyg_planetoid.kernels.cuda.launch import launch

FLOATS_PER_PROGRAM = 512
_UNIT = tl.constexpr(tables.SNAPSHOT_UNIT)
_GROUP = tl.constexpr(tables.NOISE_GROUP)


def round_rows(rows: Tensor, snapshot: Tensor) -> None:
    """As ``kernels.cpu.skipgram.round_rows``, except at ties."""
    launch(_round, rows.numel(), rows, snapshot, block=1024, num_warps=4)


def descend(
    table: Tensor, snapshot: Tensor, nodes: Tensor, contexts: Tensor, targets: Tensor | None,
    noise: Tensor, center: Tensor, rate: float, repulsion: float,
) -> None:  # fmt: skip
    """As ``kernels.cpu.skipgram.descend``, up to rounding."""
    width, count = table.size(1), contexts.size(1)
    padded = triton.next_power_of_2(width)
    launch(
        _descend, len(nodes), table, snapshot, nodes, contexts, targets, noise, len(noise), center,
        rate / count, rate * repulsion / count, count, width, padded,
        block=max(FLOATS_PER_PROGRAM // padded, 1), num_warps=4,
    )  # fmt: skip


@triton.jit
def _round(size, values, out, BLOCK: tl.constexpr):
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    scaled = tl.load(values + index, index < size, other=0.0) * _UNIT
    tl.store(out + index, tl.floor(scaled + 0.5).to(tl.int8), index < size)


@triton.jit(do_not_specialize=["size", "groups"])
def _descend(
    size, table, snapshot, nodes, contexts, targets, noise, groups, center, attract, repel,
    COUNT: tl.constexpr, WIDTH: tl.constexpr, PADDED: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    index = (tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK))[:, None]
    column = tl.arange(0, PADDED)[None, :]
    active, used = index < size, column < WIDTH
    node = tl.load(nodes + index, active, other=0).to(tl.int64)
    shared = noise + node // _GROUP % groups * COUNT
    vector = tl.load(table + node * WIDTH + column, active & used, other=0.0)
    mean = tl.load(center + column, used, other=0.0)
    moved = vector - mean
    for j in tl.static_range(COUNT):
        row = tl.load(contexts + index * COUNT + j, active, other=0).to(tl.int64)
        near = _widen(snapshot + row * WIDTH + column, active & used)
        score = tl.sum(vector * near, axis=1, keep_dims=True)
        if targets is None:
            pull = tl.sigmoid(-score)
        else:
            pull = tl.load(targets + index * COUNT + j, active, other=0.0) - score
        moved += tl.where(row != node, attract * pull, 0.0) * (near - mean)

        row = tl.load(shared + j, active, other=0).to(tl.int64)
        far = _widen(snapshot + row * WIDTH + column, active & used)
        push = tl.sum(vector * far, axis=1, keep_dims=True)
        if targets is None:
            push = tl.sigmoid(push) - 0.5
        moved -= tl.where(row != node, repel * push, 0.0) * (far - mean)
    moved *= tl.rsqrt(tl.sum(moved * moved, axis=1, keep_dims=True) + 1e-30)
    tl.store(table + node * WIDTH + column, moved, active & used)


@triton.jit
def _widen(pointers, mask):
    return tl.load(pointers, mask, other=0).to(tl.float32) * (1 / _UNIT)
