# mypy: allow-untyped-defs, allow-incomplete-defs
"""Random walks."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from pyg_planetoid.kernels.cuda.launch import launch
from pyg_planetoid.kernels.cuda.rng import stream_of
from pyg_planetoid.kernels.cuda.step import take_step
from pyg_planetoid.kernels.tables import WalkTables

#: One warp to a program, so that a walk with many rejections holds up only 31 others.
WALK_OPTIONS: dict[str, Any] = {"block": 32, "num_warps": 1, "enable_fp_fusion": False}


def walk(tables: WalkTables, start: Tensor, num_steps: int, seed: int) -> Tensor:
    """Walks from each of the int64 nodes ``start``. Walk ``i`` draws from stream ``i``."""
    out = start.new_empty(len(start), num_steps + 1)
    tile = 16 if tables.bias is None else 4  # second-order steps need the registers
    launch(_walk, len(start), *tables, start, seed, out, num_steps, tile, **WALK_OPTIONS)
    return out


@triton.jit(do_not_specialize=["count", "seed", "num_steps"])
def _walk(
    count, rowptr, col, alias, weight, total, bias, start, seed: tl.int64, out, num_steps,
    TILE: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = index < count
    stream = stream_of(seed, index)
    node = tl.load(start + index, inside, other=0).to(tl.int32)
    previous, moving, last = tl.zeros_like(node), inside, tl.where(inside, num_steps, -1)
    rows, columns = out + index * (num_steps + 1), tl.arange(0, TILE)[None, :]
    # Nodes are gathered in tiles, so that a store fills whole memory sectors.
    tile = tl.broadcast_to(node[:, None], (BLOCK, TILE))
    step = 0
    while step <= num_steps:
        tile = tl.where(columns == step % TILE, node[:, None], tile)
        if (step % TILE == TILE - 1) | (step == num_steps):
            filled = columns <= tl.where(inside, step % TILE, -1)[:, None]
            tl.store(rows[:, None] + (step - step % TILE) + columns, tile.to(tl.int64), filled)
        step += 1
        target, moving = take_step(
            rowptr, col, alias, weight, total, bias, stream, step, previous, node,
            moving & (step <= last),
        )  # fmt: skip
        previous, node = node, target
