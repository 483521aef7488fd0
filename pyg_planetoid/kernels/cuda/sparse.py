"""Chosen rows of a CSR matrix times a dense matrix; see ``kernels.cpu.sparse``."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyg_planetoid.kernels.cuda.launch import launch
from pyg_planetoid.kernels.cuda.rng import draw, stream_of


def matmul(
    csr: tuple[Tensor, ...], rows: Tensor | None, dense: Tensor, drop: int, key: Tensor | None
) -> Tensor:
    """``csr[rows] @ dense``, for ``csr = (rowptr, col, value)``; ``None`` is every row."""
    out = dense.new_empty(len(csr[0]) - 1 if rows is None else len(rows), dense.size(1))
    _launch(len(out), csr, rows, dense, drop, key, out, None)
    return out


def matmul_transposed(
    csr: tuple[Tensor, ...],
    rows: Tensor | None,
    dense: Tensor,
    drop: int,
    key: Tensor | None,
    num_cols: int,
) -> Tensor:
    """``csr[rows].T @ dense``, summed in fixed point so the order of atomics changes nothing."""
    out = dense.new_zeros(num_cols, dense.size(1), dtype=torch.int64)
    if dense.numel() == 0 or csr[2].numel() == 0:
        return out.float()
    largest = torch.linalg.vector_norm(csr[2], torch.inf).double()
    bound = _gain(drop) * largest * torch.linalg.vector_norm(dense, 1, dtype=torch.float64)
    unit = (bound * 2.0**-60).clamp(min=1e-300)
    _launch(len(dense), csr, rows, dense, drop, key, out, unit)
    return (out * unit.view(1, 1)).float()


def _gain(drop: int) -> float:
    return 2**24 / (2**24 - drop)


def _launch(
    count: int,
    csr: tuple[Tensor, ...],
    rows: Tensor | None,
    dense: Tensor,
    drop: int,
    key: Tensor | None,
    out: Tensor,
    unit: Tensor | None,
) -> None:
    width = dense.size(1)
    lanes = min(triton.next_power_of_2(max(width, 1)), 64)
    args = *csr, rows, dense, width, drop, _gain(drop), key, out, unit
    launch(_product, count * triton.cdiv(width, lanes), *args, block=1, num_warps=1, LANES=lanes)


@triton.jit(do_not_specialize=["count", "drop"])
def _product(
    count: int,
    rowptr: tl.tensor,
    col: tl.tensor,
    value: tl.tensor,
    rows: tl.tensor,
    dense: tl.tensor,
    width: int,
    drop: int,
    gain: float,
    key: tl.tensor,
    out: tl.tensor,
    unit: tl.tensor,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program takes ``LANES`` columns of one row. With ``unit``, the product is transposed."""
    tiles = (width + LANES - 1) // LANES
    position = tl.program_id(0).to(tl.int64) // tiles
    lane = tl.program_id(0) % tiles * LANES + tl.arange(0, LANES)
    row = position
    if rows is not None:
        row = tl.load(rows + position)
    first, end = tl.load(rowptr + row), tl.load(rowptr + row + 1)
    if unit is not None:
        given = tl.load(dense + position * width + lane, lane < width, 0.0)
        given = given.to(tl.float64) / tl.load(unit)
    total = tl.zeros([LANES], tl.float32)
    while first < end:
        entry = first + tl.arange(0, 16)
        stays = entry < end
        column = tl.load(col + entry, stays, 0).to(tl.int64)
        if key is not None:
            bits = draw(stream_of(tl.load(key), position), column)
            stays &= (bits >> 40).to(tl.int32) >= drop
        weight = tl.load(value + entry, stays, 0.0)[:, None] * gain
        cells, mask = (
            column[:, None] * width + lane[None, :],
            stays[:, None] & (lane < width)[None, :],
        )
        if unit is not None:
            tl.atomic_add(out + cells, (weight * given[None, :]).to(tl.int64), mask, sem="relaxed")
        else:
            total += tl.sum(weight * tl.load(dense + cells, mask, 0.0), 0)
        first += 16
    if unit is None:
        tl.store(out + position * width + lane, total, lane < width)
