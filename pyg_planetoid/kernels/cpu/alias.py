# mypy: allow-untyped-defs, allow-incomplete-defs
"""Alias tables (Walker 1977), by one sweep over each row's light and heavy edges.

Masses are integers, so that every order of summation, and so every device, gives the same table.
"""

import numpy as np
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for
from pyg_planetoid.kernels.tables import SLOT_MASS


def alias_tables(rowptr: Tensor, col: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the ``alias`` and ``total`` of :class:`WalkTables`, for weights above 0."""
    alias, total = empty((len(col), 3), np.int32), empty(len(rowptr) - 1, np.float64)
    parallel_for(_build, len(total), rowptr, col, weight, alias, total, grain=256)
    return alias, total


@jit
def _build(begin, end, rowptr, col, weight, alias, total):
    widest = 0
    for node in range(begin, end):
        widest = max(widest, rowptr[node + 1] - rowptr[node])
    mass, order = np.empty(widest, np.int64), np.empty(widest + 1, np.int64)
    for node in range(begin, end):
        first, degree = rowptr[node], rowptr[node + 1] - rowptr[node]
        total[node] = _share_out(weight, first, degree, mass) if degree else 0.0
        _sweep(col, first, degree, mass, order, alias)


@jit(inline="always")
def _share_out(weight, first, degree, mass):
    """Fills ``mass`` with integers that add up to ``degree`` slots; returns the row's weight."""
    largest = 0.0
    for i in range(degree):
        largest = max(largest, weight[first + i])
    scale = 2.0**62 / (degree * largest)
    running = 0
    for i in range(degree):
        running += int(weight[first + i] * scale)
        mass[i] = running
    before = 0
    for i in range(degree):
        upto = int(mass[i] / running * (degree * SLOT_MASS))
        mass[i], before = upto - before, upto
    return running / scale


@jit(inline="always")
def _sweep(col, first, degree, mass, order, alias):
    """Each light edge is topped up by the current heavy one; a drained heavy one by the next."""
    lights, heavy = 0, degree  # light edges fill `order` from the front, heavy ones from the back
    for i in range(degree):
        alias[first + i, 0] = min(mass[i], SLOT_MASS)
        alias[first + i, 1] = alias[first + i, 2] = col[first + i]
        order[lights] = order[heavy] = i
        lights += mass[i] < SLOT_MASS
        heavy -= mass[i] > SLOT_MASS
    heavy = degree
    for light in range(lights):
        while mass[order[heavy]] == SLOT_MASS:
            heavy -= 1
        alias[first + order[light], 2] = col[first + order[heavy]]
        mass[order[heavy]] -= SLOT_MASS - mass[order[light]]
        while mass[order[heavy]] < SLOT_MASS:
            drained, heavy = order[heavy], heavy - 1
            alias[first + drained, 0] = mass[drained]
            alias[first + drained, 2] = col[first + order[heavy]]
            mass[order[heavy]] -= SLOT_MASS - mass[drained]
