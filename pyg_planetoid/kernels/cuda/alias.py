"""Alias tables, equal to those of ``kernels.cpu.alias``.

That sweep has a closed form in the running sums of what light edges lack and heavy edges have
to spare (Hübschle-Schneider and Sanders 2019), so all edges are handled at once, hubs included.
"""

import torch
from torch import Tensor

from pyg_planetoid.kernels.tables import SLOT_MASS


def alias_tables(rowptr: Tensor, col: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the ``alias`` and ``total`` of :class:`WalkTables`, for weights above 0."""
    mass, total = _share_out(rowptr.long(), weight)
    alias = torch.stack([mass.clamp(max=SLOT_MASS).int(), col, col], dim=1)
    light, heavy = (mass < SLOT_MASS).nonzero().view(-1), (mass > SLOT_MASS).nonzero().view(-1)
    # The two sums meet at the end of every row, so no edge is paired with another row's.
    lack = SLOT_MASS - mass[light]
    lacked, spared = lack.cumsum(0), (mass[heavy] - SLOT_MASS).cumsum(0)
    alias[light, 2] = col[heavy[torch.searchsorted(spared, lacked - lack, right=True)]]
    overdrawn = lacked[torch.searchsorted(lacked, spared)] - spared
    alias[heavy, 0] = (SLOT_MASS - overdrawn).int()
    alias[heavy, 2] = col[torch.where(overdrawn > 0, heavy.roll(-1), heavy)]
    return alias, total


def _share_out(rowptr: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Integer masses that add up to one slot an edge in each row, and each row's weight."""
    degree = rowptr.diff()
    row = torch.repeat_interleave(degree, output_size=len(weight))
    largest = weight.new_zeros(len(degree)).scatter_reduce_(0, row, weight, "amax").double()
    scale = torch.full_like(largest, 2.0**62) / (degree * largest)
    # The sum over all rows wraps around, which leaves differences within a row exact.
    running = _after_zero((weight * scale[row]).long().cumsum(0))
    starts = running[rowptr]
    sums = starts.diff().double()
    upto = ((running[1:] - starts[row]) / sums[row] * (degree * SLOT_MASS)[row]).long()
    return _after_zero(upto + rowptr[row] * SLOT_MASS).diff(), sums / scale


def _after_zero(values: Tensor) -> Tensor:
    return torch.cat([values.new_zeros(1), values])
