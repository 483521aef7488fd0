# mypy: allow-untyped-defs, allow-incomplete-defs
"""Draws each node's contexts from the windows around its visits in a batch of walks."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyg_planetoid.kernels.cuda.launch import launch
from pyg_planetoid.kernels.cuda.rng import below, draw, stream_of


def draw_contexts(walks: Tensor, num_nodes: int, window: int, count: int, seed: int) -> Tensor:
    """Equals ``kernels.cpu.windows.draw_contexts``."""
    nodes, width = walks.int(), walks.size(1)
    position = torch.arange(width, dtype=torch.int32, device=walks.device)
    lengths = ((nodes.diff() != 0) * (position[1:] + 1)).amax(dim=1)
    visited, visits = nodes.where(position < lengths[:, None], num_nodes).view(-1).sort(stable=True)
    every = torch.arange(num_nodes + 1, dtype=torch.int32, device=walks.device)
    visitptr, out = torch.searchsorted(visited, every), nodes.new_empty(num_nodes, count)
    index = nodes, width, lengths, visitptr, visits
    launch(_draw, out.numel(), *index, window, seed, out, count, block=256, num_warps=4)
    return out


@triton.jit(do_not_specialize=["size", "width", "window", "seed"])
def _draw(
    size, nodes, width, lengths, visitptr, visits, window, seed: tl.int64, out,
    COUNT: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    node, j, inside = index // COUNT, index % COUNT, index < size
    first = tl.load(visitptr + node, inside, other=0)
    total = tl.load(visitptr + node + 1, inside, other=0) - first
    stream, active = stream_of(seed, node), total > 0
    offset = below(draw(stream, 0), total)
    visit = tl.load(visits + first + (j * total + offset) // COUNT, active, other=0)
    walk = visit // width
    reach = 1 + below(draw(stream, 2 * j + 1), window)
    low = tl.maximum(visit - reach, walk * width)
    high = tl.minimum(visit + reach, walk * width + tl.load(lengths + walk, active, other=1) - 1)
    partner = low + below(draw(stream, 2 * j + 2), high - low)
    partner += (partner >= visit).to(tl.int64)
    tl.store(out + index, tl.load(nodes + partner, active, other=-1), inside)
