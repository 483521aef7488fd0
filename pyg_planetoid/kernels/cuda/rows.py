"""Makes CSR matrices, and normalises their rows; see ``kernels.cpu.rows``."""

import torch
from torch import Tensor


def compress(dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The int64 offsets, int32 columns and values of the entries that are not 0."""
    row, col = dense.nonzero(as_tuple=True)
    bounds = torch.arange(len(dense) + 1, device=dense.device)
    return torch.searchsorted(row.contiguous(), bounds), col.int(), dense[row, col]


def compact(csr: tuple[Tensor, ...], rows: Tensor, num_cols: int) -> tuple[Tensor, ...]:
    """The columns that ``rows`` use, and those rows as a CSR matrix of these columns alone."""
    rowptr, col, value = csr
    first, lengths = rowptr[rows], rowptr[rows + 1] - rowptr[rows]
    offsets = torch.nn.functional.pad(lengths.cumsum(dim=0), (1, 0))
    entries = (first - offsets[:-1]).repeat_interleave(lengths)
    entries += torch.arange(len(entries), device=entries.device)
    used, places = col[entries].unique(return_inverse=True)
    return used.long(), offsets, places.int(), value[entries]


def normalize(csr: tuple[Tensor, ...], scale: Tensor, length: Tensor) -> Tensor:
    """The values with each column times its ``scale``, and then each row brought to ``length``."""
    rowptr, col, value = csr
    value = value * scale[col]
    total = torch.segment_reduce(value.double().square(), "sum", offsets=rowptr, unsafe=True)
    factor = (length / total.sqrt().clamp(min=1e-12)).float()
    return value * factor.repeat_interleave(rowptr.diff(), output_size=len(value))
