"""Compresses a dense matrix to CSR, and normalises the rows of one; see ``kernels.cpu.rows``."""

import torch
from torch import Tensor


def compress(dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The int64 offsets, int32 columns and values of the entries that are not 0."""
    row, col = dense.nonzero(as_tuple=True)
    bounds = torch.arange(len(dense) + 1, device=dense.device)
    return torch.searchsorted(row.contiguous(), bounds), col.int(), dense[row, col]


def normalize(csr: tuple[Tensor, ...], scale: Tensor, length: Tensor) -> Tensor:
    """The values with each column times its ``scale``, and then each row brought to ``length``."""
    rowptr, col, value = csr
    value = value * scale[col]
    total = torch.segment_reduce(value.double().square(), "sum", offsets=rowptr, unsafe=True)
    factor = (length / total.sqrt().clamp(min=1e-12)).float()
    return value * factor.repeat_interleave(rowptr.diff(), output_size=len(value))
