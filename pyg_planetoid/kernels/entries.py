"""Rows of a CSR matrix, by torch's operators on any device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def entries_of(rowptr: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The offsets of some ``rows`` of a CSR matrix alone, and where their entries stand in it."""
    first = rowptr[rows]
    counts = rowptr[rows + 1] - first
    offsets = F.pad(counts.cumsum(0), (1, 0))
    entries = (first - offsets[:-1]).repeat_interleave(counts)
    return offsets, entries.add_(torch.arange(len(entries), device=entries.device))
