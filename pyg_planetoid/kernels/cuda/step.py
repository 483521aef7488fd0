# mypy: allow-untyped-defs, allow-incomplete-defs
"""One step of a block of walks, equal to that of ``kernels.cpu.step``.

Second-order steps match the CPU's only in kernels launched with ``enable_fp_fusion=False``.
"""

import triton
import triton.language as tl

from pyg_planetoid.kernels import tables
from pyg_planetoid.kernels.cuda.rng import below, draw, unit

_SLOT_MASS = tl.constexpr(tables.SLOT_MASS)
_MIN_TRIES = tl.constexpr(tables.MIN_TRIES)


@triton.jit
def take_step(rowptr, col, alias, weight, total, bias, stream, step, previous, node, moving):
    """Takes step number ``step``, from 1. The first six arguments are the WalkTables.

    Returns the int32 nodes after it, and which of the ``moving`` walks met no dead end.

    In a loop, do not start ``previous`` as ``node`` itself: Triton would then take
    ``previous = node`` for no change, and compile it away.
    """
    first, degree = _row(rowptr, node, moving)
    moving = moving & (degree > 0)
    if bias is None:  # noqa: SIM114  (this test is made when compiling, the next when running)
        target = _first_order(col, alias, first, degree, draw(stream, step), moving)
    elif step == 1:
        target = _first_order(col, alias, first, degree, draw(stream, step), moving)
    else:
        target = _second_order(
            rowptr, col, alias, weight, total, bias, stream, step, previous, node, first, degree,
            moving,
        )  # fmt: skip
    return tl.where(moving, target, node), moving


@triton.jit
def any_of(flags):
    return tl.max(flags.to(tl.int32), axis=0) > 0


@triton.jit
def _row(rowptr, node, mask):
    first = tl.load(rowptr + node, mask, other=0)
    return first, tl.load(rowptr + node + 1, mask, other=0) - first


@triton.jit
def _first_order(col, alias, first, degree, bits, mask):
    slot = first + below(bits, degree)
    if alias is None:
        target = tl.load(col + slot, mask, other=0)
    else:
        kept = tl.load(alias + 3 * slot, mask, other=0)
        coin = (bits & (_SLOT_MASS - 1)).to(tl.int32)
        target = tl.load(alias + 3 * slot + tl.where(coin < kept, 1, 2), mask, other=0)
    return target


@triton.jit
def _second_order(
    rowptr, col, alias, weight, total, bias, stream, step, previous, node, first, degree, pending
):
    back, near, far = tl.load(bias), tl.load(bias + 1), tl.load(bias + 2)
    envelope = tl.maximum(near, far)
    excess = tl.broadcast_to(back - envelope, node.shape)
    returning = _weight_to(col, weight, first, degree, previous, pending & (excess > 0))
    if total is None:
        row = tl.maximum(degree, 1).to(tl.float64)
    else:
        row = tl.load(total + node, pending, other=1.0)
    area = envelope + excess * (returning / row)

    behind = _row(rowptr, previous, pending)
    result, counter = node, tl.cast(step, tl.int64)
    limit = counter + ((_MIN_TRIES + (degree >> 1).to(tl.int64)) << 33)
    trying = pending
    while any_of(trying):
        target = _first_order(col, alias, first, degree, draw(stream, counter), trying)
        level = unit(draw(stream, counter + (1 << 32))) * area
        outlier = level >= envelope
        target = tl.where(outlier, previous, target)
        unsure = trying & (target != previous) & (level >= tl.minimum(near, far))
        linked = _holds(col, behind[0], behind[1], target, unsure)
        bar = tl.where(target == previous, back, tl.where(linked, near, far))
        result = tl.where(trying, target, result)
        pending = pending & ~(trying & (outlier | (level < bar)))
        counter += 1 << 33
        trying = pending & (counter < limit)
    if any_of(pending):
        coin = unit(draw(stream, limit))
        scanned = _scan(col, weight, bias, first, degree, previous, behind, coin, pending)
        result = tl.where(pending, scanned, result)
    return result


@triton.jit
def _search(col, first, size, target, mask):
    """The first of a row's edges to ``target`` or beyond; its last edge where there is none."""
    size = tl.where(mask, size, 0)
    while any_of(size > 1):
        half = size >> 1
        ahead = tl.load(col + first + half - 1, half > 0, other=0) < target
        first += tl.where(ahead, half, 0)
        size -= half
    return first


@triton.jit
def _holds(col, first, size, target, mask):
    return tl.load(col + _search(col, first, size, target, mask), mask, other=-1) == target


@triton.jit
def _weight_at(weight, at, mask):
    if weight is None:
        value = mask.to(tl.float64)
    else:
        value = tl.load(weight + at, mask, other=0.0).to(tl.float64)
    return value


@triton.jit
def _weight_to(col, weight, first, degree, target, mask):
    """The sum of the weights of a row's edges to ``target``."""
    at = _search(col, first, degree, target, mask)
    running = tl.zeros(at.shape, tl.float64)
    while any_of(mask):
        mask = tl.load(col + at, mask & (at < first + degree), other=-1) == target
        running += _weight_at(weight, at, mask)
        at += mask.to(at.dtype)
    return running


@triton.jit
def _scan(col, weight, bias, first, degree, previous, behind, coin, mask):
    """The exact step: one pass over the row adds up the biased weights, and a second one picks."""
    goal, result = tl.full(coin.shape, float("inf"), tl.float64), previous
    for _ in range(2):
        running, at, scanning = tl.zeros(coin.shape, tl.float64), first, mask
        while any_of(scanning):
            target = tl.load(col + at, scanning, other=0)
            linked = _holds(col, behind[0], behind[1], target, scanning)
            kind = tl.where(target == previous, 0, tl.where(linked, 1, 2))
            running += tl.load(bias + kind) * _weight_at(weight, at, scanning)
            result = tl.where(scanning, target, result)
            at += scanning.to(at.dtype)
            scanning = scanning & (at < first + degree) & (running <= goal)
        goal = coin * running
    return result
