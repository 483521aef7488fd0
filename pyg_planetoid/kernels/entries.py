"""Rows of a CSR matrix, by torch's operators on any device."""

import torch
from torch import Tensor
from torch.nn import functional as F

RUN = 256  # rows


def as_run(rows: Tensor) -> slice | None:
    """The same rows as a slice, if they are many and consecutive, and no GPU must be asked."""
    if len(rows) < RUN or not rows.is_cpu:
        return None
    first, last = int(rows[0]), int(rows[-1])
    is_run = last - first + 1 == len(rows) and (rows.diff() == 1).all()
    return slice(first, last + 1) if is_run else None


def run_times(rowptr: Tensor, col: Tensor, value: Tensor | None, x: Tensor) -> Tensor:
    """Consecutive rows of a CSR matrix, by their slice of its offsets, times ``x``."""
    first, last = int(rowptr[0]), int(rowptr[-1])
    offsets = (rowptr - first).to(torch.int32 if last - first < 2**31 else torch.int64)
    weights = None if value is None else value[first:last].to(x.dtype)
    columns = col[first:last].to(offsets.dtype)
    return F.embedding_bag(
        columns, x, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def entries_of(rowptr: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The offsets of some ``rows`` of a CSR matrix alone, and where their entries stand in it."""
    first = rowptr[rows]
    counts = rowptr[rows + 1] - first
    offsets = F.pad(counts.cumsum(0), (1, 0))
    entries = (first - offsets[:-1]).repeat_interleave(counts)
    return offsets, entries.add_(torch.arange(len(entries), device=entries.device))
