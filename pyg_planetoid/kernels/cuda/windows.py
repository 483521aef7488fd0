# mypy: allow-untyped-defs, allow-incomplete-defs
"""The contexts of a node: where short walks from it stand after given numbers of steps."""

import triton
import triton.language as tl
from torch import Tensor

from pyg_planetoid.kernels.cuda.launch import launch
from pyg_planetoid.kernels.cuda.rng import draw, stream_of
from pyg_planetoid.kernels.cuda.step import take_step
from pyg_planetoid.kernels.cuda.walk import WALK_OPTIONS
from pyg_planetoid.kernels.tables import WalkTables


def draw_contexts(tables: WalkTables, nodes: Tensor, distances: Tensor, seed: int) -> Tensor:
    """Equals ``kernels.cpu.windows.draw_contexts``."""
    out = nodes.new_empty(len(nodes), len(distances))
    launch(_draw, len(nodes), *tables, nodes, distances, seed, out, len(distances), **WALK_OPTIONS)
    return out


@triton.jit(do_not_specialize=["count", "seed", "width"])
def _draw(
    count, rowptr, col, alias, weight, total, bias, nodes, distances, seed: tl.int64, out, width,
    BLOCK: tl.constexpr,
):  # fmt: skip
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = index < count
    start = tl.load(nodes + index, inside, other=0)
    root = stream_of(seed, start)
    j = 0
    while j < width:  # one walk
        stream = draw(root, j)
        previous, node, moving = tl.zeros_like(start), start, inside
        step, goal = 0, tl.load(distances + j)
        while step < goal:
            step += 1
            target, moving = take_step(
                rowptr, col, alias, weight, total, bias, stream, step, previous, node, moving
            )
            previous, node = node, target
            if step == goal:
                tl.store(out + index * width + j, node, inside)
                j += 1
                goal = tl.load(distances + j, j < width, other=0)
