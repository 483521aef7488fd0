# mypy: allow-untyped-defs, allow-incomplete-defs
"""Draws from the nodes that a breadth-first search has found. The search itself runs on the CPU."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyg_planetoid.kernels import tables
from pyg_planetoid.kernels.cuda.launch import launch
from pyg_planetoid.kernels.cuda.rng import below, draw, stream_of

_MASS = tl.constexpr(tables.NEARBY_MASS)


def draw_nearby(
    found: tables.NearbyTables, nodes: Tensor, count: int, seed: int
) -> tuple[Tensor, Tensor]:
    """Equals ``kernels.cpu.nearby.draw_nearby``."""
    partners = nodes.new_empty(len(nodes), count)
    scores = torch.empty_like(partners, dtype=torch.float32)
    args = *found, nodes, len(found.scores), seed, partners, scores, count
    launch(_draw, partners.numel(), *args, block=256, num_warps=4)
    return partners, scores


@triton.jit(do_not_specialize=["size", "depth", "seed"])
def _draw(
    size, levelptr, members, bounds, level_scores, nodes, depth, seed: tl.int64, partners, scores,
    COUNT: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    j, inside = index % COUNT, index < size
    node = tl.load(nodes + index // COUNT, inside, other=0).to(tl.int64)
    stream = stream_of(seed, node)
    point = (j * _MASS + below(draw(stream, 0), _MASS)) // COUNT
    level, tried = tl.zeros_like(node), 0
    while tried < depth - 1:
        level += (tl.load(bounds + node * depth + tried) <= point).to(tl.int64)
        tried += 1
    first = tl.load(levelptr + node * depth + level)
    kept = tl.load(levelptr + node * depth + level + 1) - first
    slot = first + below(draw(stream, j + 1), kept)
    tl.store(partners + index, tl.load(members + slot, inside), inside)
    tl.store(scores + index, tl.load(level_scores + level), inside)
