"""Numbers for the names of nodes.

pyarrow's and pandas' hash tables take ten times as long over a large edge list as parsing it
does. This one looks names up on all threads, and adds the few new ones on one.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import uint64

from pyg_planetoid.io.cells import bytes_of, tidy
from pyg_planetoid.kernels.cpu.memory import prefetch
from pyg_planetoid.kernels.cpu.rng import draw
from pyg_planetoid.kernels.cpu.threads import device_function, jit, parallel_for

_BATCH = 2**16
_LOW = np.uint64(2**32 - 1)


def number_names(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Returns each cell's number, and the names in the order in which they first appear.

    Padding and the Unicode form of an accent make no difference; everything else does.
    """
    numbers, names = _number(cells)
    _, data = bytes_of(names)
    if data.min(initial=255) > ord("'") and data.max(initial=0) < 128:
        return numbers, names
    tidied = tidy(names)
    merged, distinct = _number(pa.chunked_array([pc.utf8_normalize(tidied, "NFD")]))
    if len(distinct) == len(names):
        return numbers, tidied
    # Of two spellings, the shorter has its accents composed.
    order = np.argsort(pc.binary_length(tidied).to_numpy(), kind="stable")
    return merged[numbers], tidied.take(order[np.unique(merged[order], return_index=True)[1]])


def _number(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    numbers = np.empty(len(cells), np.int32)
    slots = np.zeros((0, 2), np.uint64)
    names, done, count = [pa.array([], pa.string())], 0, 0
    for batch in (c[at : at + _BATCH] for c in cells.chunks for at in range(0, len(c), _BATCH)):
        if 3 * (count + len(batch)) > 2 * len(slots):
            slots = np.zeros((2 << (2 * (count + len(batch))).bit_length(), 2), np.uint64)
            names = [_add(slots, pa.concat_arrays(names), 0, np.empty(count, np.int32))]
        names.append(_add(slots, batch, count, numbers[done : done + len(batch)]))
        done, count = done + len(batch), count + len(names[-1])
    return numbers, pa.concat_arrays(names)


def _add(slots: np.ndarray, cells: pa.Array, count: int, numbers: np.ndarray) -> pa.Array:
    """Fills ``numbers``, and returns the names that were not among the ``count`` in ``slots``.

    A slot holds a name's 96-bit fingerprint, and in the low bits one more than its number. Among
    a billion names, two share a fingerprint with a chance of 1e-11.
    """
    if not len(cells):
        return cells
    bounds, data = bytes_of(cells)
    padded = np.concatenate([data, np.zeros(16, np.uint8)])
    words = np.ndarray(len(data) + 9, "<u8", padded, strides=(1,))  # One starts at every byte.
    prints = np.empty((len(cells), 2), np.uint64)
    args = bounds - bounds[0], words, slots, prints, numbers
    parallel_for(_look_up, len(cells), *args, grain=4096)
    missed = np.flatnonzero(numbers < 0)
    found = _insert(slots, prints, missed, count, numbers)
    return cells.take(missed[:found]) if found else cells[:0]


@jit
def _look_up(
    begin: int, end: int, bounds: Any, words: Any, slots: Any, prints: Any, out: Any
) -> None:
    for block in range(begin, end, 128):
        rows = range(uint64(block), uint64(min(block + 128, end)))
        for row in rows:
            start, stop = bounds[row], bounds[row + uint64(1)]
            a, b = uint64(stop - start) * uint64(0x94D049BB133111EB), uint64(0)
            for at in range(start, stop, 8):
                word = words[uint64(at)] << uint64(8 * max(at + 8 - stop, 0))
                a = draw(a, word)
                b = (b ^ (b >> uint64(32))) * uint64(0xD6E8FEB86659FD93) + a
            prints[row, 0], prints[row, 1] = a, b & ~_LOW
            prefetch(slots, a & uint64(len(slots) - 1))
        for row in rows:
            out[row] = (slots[_slot(slots, prints[row, 0], prints[row, 1]), 1] & _LOW) - uint64(1)


@jit
def _insert(slots: Any, prints: Any, rows: Any, count: int, numbers: Any) -> int:
    """Moves the ``rows`` that bring a new name to the front, and returns how many they are."""
    found = 0
    for i in range(len(rows)):
        row = rows[i]
        at = _slot(slots, prints[row, 0], prints[row, 1])
        if not slots[at, 1]:
            rows[found] = row
            found += 1
            slots[at, 0], slots[at, 1] = prints[row, 0], prints[row, 1] | uint64(count + found)
        numbers[row] = (slots[at, 1] & _LOW) - uint64(1)
    return found


@device_function
def _slot(slots: Any, a: Any, b: Any) -> Any:
    """The slot that holds a fingerprint, or the empty one where it belongs."""
    mask = uint64(len(slots) - 1)
    at = a & mask
    while (slots[at, 0] != a or slots[at, 1] & ~_LOW != b) and slots[at, 1]:
        at = (at + uint64(1)) & mask
    return at
