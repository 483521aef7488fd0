# mypy: allow-untyped-defs, allow-incomplete-defs
"""One step of skip-gram or GloVe. A node writes only its own row, so there are no atomics."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyg_planetoid.kernels.cuda.launch import launch

FLOATS_PER_PROGRAM = 512


def descend(
    own: Tensor, other: Tensor, contexts: Tensor, targets: Tensor | None, noise: Tensor,
    center: Tensor, rate: float, repulsion: float,
) -> Tensor:  # fmt: skip
    """As ``kernels.cpu.skipgram.descend``, up to rounding."""
    out, (num_nodes, width), count = torch.empty_like(own), own.shape, contexts.size(1)
    padded, group = triton.next_power_of_2(width), triton.cdiv(num_nodes, len(noise))
    launch(
        _descend, num_nodes, own, other, contexts, targets, noise, group, center, rate / count,
        rate * repulsion / count, out, count, width, padded,
        block=max(FLOATS_PER_PROGRAM // padded, 1), num_warps=4,
    )  # fmt: skip
    return out


@triton.jit(do_not_specialize=["num_nodes", "group"])
def _descend(
    num_nodes, own, other, contexts, targets, noise, group, center, attract, repel, out,
    COUNT: tl.constexpr, WIDTH: tl.constexpr, PADDED: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    node = (tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK))[:, None]
    column = tl.arange(0, PADDED)[None, :]
    inside, used = node < num_nodes, column < WIDTH
    active = tl.load(contexts + node * COUNT, inside, other=-1) >= 0
    shared = noise + node // group * COUNT
    vector = tl.load(own + node * WIDTH + column, inside & used, other=0.0)
    mean = tl.load(center + column, used, other=0.0)
    moved = vector - mean
    for j in tl.static_range(COUNT):
        row = tl.load(contexts + node * COUNT + j, active, other=0).to(tl.int64)
        near = tl.load(other + row * WIDTH + column, active & used, other=0.0)
        score = tl.sum(vector * near, axis=1, keep_dims=True)
        if targets is None:
            pull = tl.sigmoid(-score)
        else:
            pull = tl.load(targets + node * COUNT + j, active, other=0.0) - score
        moved += tl.where(row != node, attract * pull, 0.0) * (near - mean)

        row = tl.load(shared + j, active, other=0).to(tl.int64)
        far = tl.load(other + row * WIDTH + column, active & used, other=0.0)
        push = tl.sum(vector * far, axis=1, keep_dims=True)
        if targets is None:
            push = tl.sigmoid(push) - 0.5
        moved -= tl.where(row != node, repel * push, 0.0) * (far - mean)
    moved *= tl.rsqrt(tl.sum(moved * moved, axis=1, keep_dims=True) + 1e-30)
    tl.store(out + node * WIDTH + column, tl.where(active, moved, vector), inside & used)
