"""Brings features of any kind and scale to rows of about unit length."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn import functional as F

from pyg_planetoid.data.features import (
    as_features,
    check_columns,
    check_features,
    check_finite,
    row_blocks,
)
from pyg_planetoid.data.fitted_module import FittedModule
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.kernels import kernel_device

_MOSTLY, _NARROW = 0.9, 32
# A sparse column whose entries are more than this many times the usual size is scaled down.
_OUTLIER = 4.0
# From this many cells on, compressing a dense matrix of words is quicker than multiplying it.
_WORTH_COMPRESSING = 50_000


@dataclass(frozen=True, eq=False)
class Features:
    """Scaled features in two blocks, either of which may be missing.

    Attributes:
        words: ``[R, F]``, the sparse columns. The others are 0 here.
        numbers: ``[R, K]``, the continuous columns.
        columns: ``[K]``, where those stand among the ``F``.
        width: ``F``.
        filled: ``[R]``, which rows held anything. Only :meth:`FeatureScaler.fit` gives it.
    """

    words: SparseRows | Tensor | None
    numbers: Tensor | None
    columns: Tensor
    width: int
    filled: Tensor | None = None

    def __getitem__(self, rows: Tensor) -> "Features":
        words = None if self.words is None else self.words[rows]
        numbers = None if self.numbers is None else self.numbers[rows]
        return Features(words, numbers, self.columns, self.width)

    @property
    def entries_per_row(self) -> float:
        """How many values the mean row holds."""
        count = self.columns.numel()
        if isinstance(self.words, SparseRows):
            return count + int(self.words.value.count_nonzero()) / (len(self.words.rowptr) - 1)
        return count if self.words is None else self.width

    def matmul(self, weight: Tensor, *, dropout: float = 0.0, sparse_grad: bool = False) -> Tensor:
        """The ``[R, H]`` product with ``[F, H]`` weights; see :meth:`SparseRows.matmul`."""
        parts = []
        if isinstance(self.words, SparseRows):
            parts.append(self.words.matmul(weight, dropout=dropout, sparse_grad=sparse_grad))
        elif self.words is not None:
            parts.append(drop(self.words.to(weight.dtype), dropout) @ weight)
        if self.numbers is not None:
            if self.words is not None:
                weight = F.embedding(self.columns, weight, sparse=sparse_grad)
            # A few continuous columns cannot stand in for each other, as many can.
            dropout *= len(weight) / (len(weight) + 2 * _NARROW)
            parts.append(drop(self.numbers.to(weight.dtype), dropout) @ weight)
        return sum(parts[1:], parts[0])


def drop(x: Tensor, rate: float) -> Tensor:
    """Dropout. On the CPU this is several times quicker than torch's own."""
    return x * torch.rand_like(x).ge_(rate).div_(max(1 - rate, 1e-9)) if rate else x


class Census(NamedTuple):
    """Which rows of a matrix hold anything, its entries, and those of them in sparse columns."""

    filled: Tensor
    entries: int
    words: int


class FeatureScaler(FittedModule):
    """Standardises continuous columns, and L2-normalises each row over the sparse ones.

    A column is continuous if it is not 0 in over 90% of the rows that hold anything, or if there
    are at most 32 columns. The two blocks share a row's unit length by how many entries each has
    in the mean row. Before :meth:`fit`, every column counts as sparse.
    """

    scale: Tensor
    length: Tensor
    columns: Tensor
    center: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("scale", "length", "columns", "center", "spread"):
            self.register_buffer(name, torch.empty(0))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.scale, self.center, self.spread = (self.scale.new_empty(0) for _ in range(3))
        self.length, self.columns = self.scale.new_ones(()), self.scale.long()

    @property
    def device(self) -> torch.device:
        return self.length.device

    @torch.no_grad()
    def fit(self, x: Tensor) -> Features:
        """Learns the columns' scales from ``x``, and returns it scaled.

        The result is the same, bit for bit, whether ``x`` is dense or sparse.
        """
        x = check_features(x)
        return self.compressed(x, self.learn(x, x.device).filled)

    @torch.no_grad()
    def learn(self, x: Tensor, device: torch.device) -> Census:
        """Learns the scales from ``x``, a block of rows at a time, and keeps them on ``device``."""
        filled, counts, sizes = _count(check_columns(x))
        num_rows = filled.sum().clamp(min=1)
        continuous = counts > (_MOSTLY * num_rows if x.size(1) > _NARROW else 0)
        sparse = (counts > 0) & ~continuous
        words = counts[sparse].sum()

        size = (sizes / counts.clamp(min=1)).float()
        usual = size[sparse].median().nan_to_num(1.0)
        scale = (1 / torch.maximum(usual, size / _OUTLIER)).masked_fill(continuous, 0)
        per_row = words / num_rows
        total = (per_row + continuous.sum()).clamp(min=1e-9)
        columns = continuous.nonzero().view(-1)
        center, deviation = _moments(x, columns, filled)
        spread = torch.where(deviation > 1e-7 * center.abs(), total.rsqrt() / deviation, 0.0)
        learnt = scale, (per_row / total).sqrt(), columns, center, spread
        self.scale, self.length, self.columns, self.center, self.spread = (
            value.to(device) for value in learnt
        )
        return Census(filled, int(counts.sum()), int(words))

    def compressed(self, x: Tensor, filled: Tensor | None = None) -> Features:
        """Scales ``x``, and holds its sparse columns as sparse rows however small it is."""
        x = self._check(x)
        entries = SparseRows.of(x) if self.columns.numel() < x.size(1) else None
        return self._blocks(x, entries, filled)

    def forward(self, x: Tensor) -> Features:
        x = self._check(x)
        compress = x.layout != torch.strided or (
            not torch.compiler.is_compiling()
            and x.is_cpu
            and not x.requires_grad
            and x.numel() >= _WORTH_COMPRESSING
            and 2 * len(self.columns) < x.size(1)
        )
        return self._blocks(x, SparseRows.of(x) if compress else None)

    def _check(self, x: Tensor) -> Tensor:
        x = as_features(x)
        if self.scale.numel() not in (0, x.size(1)):
            raise ValueError(f"'x' has {x.size(1)} columns, but the model knows {len(self.scale)}")
        return x

    def _blocks(
        self, x: Tensor, entries: SparseRows | None, filled: Tensor | None = None
    ) -> Features:
        words: SparseRows | Tensor | None = None
        scale, length, columns = self.scale, self.length, self.columns
        if columns.numel() < x.size(1):
            scale = scale.float() if scale.numel() else torch.ones(x.size(1), device=x.device)
            if entries is None:
                words = x * scale
                words = words * (length / vector_norm(words, dim=1, keepdim=True).clamp(min=1e-12))
            else:
                words = entries.normalized(scale, length)
        numbers = None
        if columns.numel():
            numbers = (_take_columns(x, columns) - self.center) * self.spread
        return Features(words, numbers, columns, x.size(1), filled)


def _count(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Which rows hold anything; and each column's number of entries, and their summed size."""
    counts = torch.zeros(x.size(1), dtype=torch.long, device=kernel_device(x.device))
    sizes, filled = torch.zeros_like(counts, dtype=torch.float64), []
    for _, block in row_blocks(x):
        entries = SparseRows.of(check_finite(block))
        col = entries.col.long()
        counts.index_add_(0, col, entries.value.ne(0).long())
        sizes.index_add_(0, col, entries.value.double().abs_())
        filled.append(entries.filled())
    return torch.cat(filled), counts, sizes


def _moments(x: Tensor, columns: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation of ``columns`` over the ``filled`` rows."""
    # Sums are taken around one of the rows, so that a large mean does not swallow the variance.
    sums = torch.zeros(2, len(columns), dtype=torch.float64, device=filled.device)
    origin = None
    for rows, block in row_blocks(x) if len(columns) else ():
        numbers = _take_columns(block, columns.to(x.device)).to(sums.device)[filled[rows]].double()
        if len(numbers):
            origin = numbers[0].clone() if origin is None else origin
            sums += torch.stack([numbers.sub_(origin).sum(dim=0), numbers.square_().sum(dim=0)])
    mean, square = sums / filled.sum().clamp(min=1)
    deviation = (square - mean.square()).clamp(min=0).sqrt()
    return (mean if origin is None else mean + origin).float(), deviation.float()


def _take_columns(x: Tensor, columns: Tensor) -> Tensor:
    """``x[:, columns]`` as a dense matrix."""
    if x.layout == torch.strided:
        return x if columns.numel() == x.size(1) else x.index_select(1, columns)
    slot = columns.new_full((x.size(1),), -1)
    slot[columns] = torch.arange(len(columns), device=x.device)
    slot = slot[x.col_indices()]
    row = torch.repeat_interleave(x.crow_indices().diff(), output_size=len(slot))
    kept = slot >= 0
    out = torch.zeros(len(x), len(columns), device=x.device)
    return out.index_put_((row[kept], slot[kept]), x.values()[kept])
