"""Makes CSR matrices, and normalises their rows; see ``kernels.cpu.rows``."""

import torch
from torch import Tensor

from pyg_planetoid.kernels.entries import entries_of


def compress(dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The int64 offsets, int32 columns and values of the entries that are not 0."""
    row, col = dense.nonzero(as_tuple=True)
    bounds = torch.arange(len(dense) + 1, device=dense.device)
    return torch.searchsorted(row.contiguous(), bounds), col.int(), dense[row, col]


def compact(csr: tuple[Tensor, ...], rows: Tensor, num_cols: int) -> tuple[Tensor, ...]:
    """The columns that ``rows`` use, and those rows as a CSR matrix of these columns alone."""
    rowptr, col, value = csr
    offsets, entries = entries_of(rowptr, rows)
    used, places = col[entries].unique(return_inverse=True)
    return used.long(), offsets, places.int(), value[entries]


def normalize(csr: tuple[Tensor, ...], scale: Tensor, length: Tensor) -> Tensor:
    """The values with each column times its ``scale``, and then each row brought to ``length``."""
    rowptr, col, value = csr
    value = value * scale[col]
    total = torch.segment_reduce(value.double().square(), "sum", offsets=rowptr, unsafe=True)
    factor = (length / total.sqrt().clamp(min=1e-12)).float()
    return value * factor.repeat_interleave(rowptr.diff(), output_size=len(value))
