"""Counts what a feature matrix holds, and tells its continuous columns from its sparse ones."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pyg_planetoid.data.features import check_columns, check_no_infinity, row_blocks
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.kernels import kernel_device

#: Up to this many columns are too few to be words.
NARROW = 32
# The shares of the rows in which a column must have an entry to be dense, and to be a quantity.
_MOSTLY, _OFTEN = 0.9, 0.05
# A quantity among words has entries this many times larger or smaller than theirs,
_OTHER_UNIT = 16.0
# or a mean this many times its geometric mean. The sizes of normal values have 1.5.
_SKEWED = 2.5
# A mean this many times the geometric mean is the work of outliers.
_SPOILT = 8.0
# A sparse column whose entries are more than this many times the usual size is scaled down.
_LARGE = 4.0


@dataclass(frozen=True)
class Census:
    """What a matrix holds. An entry is a value that is neither 0 nor missing.

    Attributes:
        filled: ``[N]``, which rows have an entry.
        counts: ``[F]``, the entries of each column.
        continuous: ``[F]``, which columns are continuous.
        scale: ``[F]``, what brings a sparse column to the usual size; 0 for a continuous one.
    """

    filled: Tensor
    counts: Tensor
    continuous: Tensor
    scale: Tensor

    @property
    def entries(self) -> int:
        return int(self.counts.sum())

    @property
    def words(self) -> int:
        """The entries in sparse columns."""
        return int(self.counts[~self.continuous].sum())


def take_census(x: Tensor) -> Census:
    """Reads a matrix from ``check_features`` once, a block of rows at a time."""
    filled, counts, missing, sizes, logs = _count(check_columns(x))
    num_rows, used = filled.sum().clamp(min=1), counts > 0
    mean, typical = (sizes / counts.clamp(min=1)).float(), (logs / counts.clamp(min=1)).exp()
    size = mean.where(mean <= _SPOILT * typical, typical.float())

    known = (len(filled) - missing).minimum(num_rows)
    continuous = counts > _MOSTLY * known
    ratio = size / size[used & ~continuous].median()
    is_quantity = (ratio > _OTHER_UNIT) | (ratio < 1 / _OTHER_UNIT) | (mean > _SKEWED * typical)
    continuous |= is_quantity & (counts > _OFTEN * num_rows)
    if x.size(1) <= NARROW or (continuous.any() and (used & ~continuous).sum() <= NARROW):
        continuous = used

    usual = size[used & ~continuous].median().nan_to_num(1.0)
    scale = (1 / torch.maximum(usual, size / _LARGE)).masked_fill(continuous, 0)
    return Census(filled, counts, continuous, scale)


def _count(x: Tensor) -> tuple[Tensor, ...]:
    """The filled rows; each column's entries, missing values, summed size and summed log size."""
    counts = torch.zeros(x.size(1), dtype=torch.long, device=kernel_device(x.device))
    missing, filled = torch.zeros_like(counts), []
    sizes, logs = torch.zeros(2, len(counts), dtype=torch.float64, device=counts.device)
    for _, block in row_blocks(x):
        entries = SparseRows.of(check_no_infinity(block))
        col, size = entries.col, entries.value.abs()
        log, held = size.log(), col
        if not log.sum().isfinite():  # some values are missing, or are stored zeros
            missing += col[size.isnan()].bincount(minlength=len(missing))
            held = col[size.nan_to_num_(0.0) > 0]
            log.nan_to_num_(0.0, 0.0, 0.0)
        counts += held.bincount(minlength=len(counts))
        sizes.index_add_(0, col, size.double())
        logs.index_add_(0, col, log.double())
        filled.append(replace(entries, value=size).row_sums() > 0)
    return torch.cat(filled), counts, missing, sizes, logs
