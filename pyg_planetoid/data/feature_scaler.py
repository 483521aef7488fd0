"""Brings features of any kind and scale to rows of about unit length."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn import functional as F

from pyg_planetoid.data.census import NARROW, Census, take_census
from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.features import (
    as_features,
    check_features,
    row_blocks,
    sample_of,
    take_columns,
    take_rows,
)
from pyg_planetoid.data.fitted_module import FittedModule
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.relevance import relevance
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.data.tails import Tails

# No value ends further than this many standard deviations from its column's mean.
_FARTHEST = 12.0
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
        numbers = None if self.numbers is None else _take(self.numbers, rows)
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
            dropout *= len(weight) / (len(weight) + 2 * NARROW)
            parts.append(drop(self.numbers.to(weight.dtype), dropout) @ for_product(weight))
        return sum(parts[1:], parts[0])


def _take(x: Tensor, rows: Tensor) -> Tensor:
    """``x[rows]``. Whole rows are copied, where indexing goes value by value."""
    return x.index_select(0, rows.to(x.device))


def for_product(weight: Tensor) -> Tensor:
    """The same matrix. One of few columns is multiplied several times sooner in their order."""
    return weight.T.contiguous().T if weight.size(1) < 12 else weight


def random_like(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Integers over all of ``dtype``. torch draws on one thread, so each draw gives several."""
    words = x.new_empty(-(-x.numel() * dtype.itemsize // 8), dtype=torch.long)
    return words.random_(-(2**63), None).view(dtype)[: x.numel()].view(x.shape)


def drop(x: Tensor, rate: float) -> Tensor:
    """Dropout, at the nearest rate in 256ths. A random byte costs a fraction of a random float."""
    if not (dropped := round(256 * rate)):
        return x
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return F.dropout(x, dropped / 256)
    kept = random_like(x, torch.uint8).gt_(dropped - 1)
    return x * kept.to(x.dtype).mul_(256 / max(256 - dropped, 1))


class FeatureScaler(FittedModule):
    """Standardises continuous columns, and L2-normalises each row over the sparse ones.

    :func:`take_census` tells the two kinds apart. Continuous columns first lose their heavy tails
    and outliers (:class:`Tails`), and those that look like noise lose weight (:func:`relevance`).
    The two blocks share a row's unit length by how many entries each has in the mean row. NaN is a
    missing value, and becomes 0: the mean of a continuous column, and no entry in a sparse one.
    Before :meth:`fit`, every column counts as sparse.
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
        self.tails = Tails().to(self.device)

    @property
    def device(self) -> torch.device:
        return self.length.device

    @torch.no_grad()
    def fit(self, x: Tensor, labels: Labels | None = None, edges: Edges | None = None) -> Features:
        """Learns the columns' scales from ``x``, and returns it scaled.

        The result is the same, bit for bit, whether ``x`` is dense or sparse. Columns of noise are
        found only with the training ``labels``, and more surely with the ``edges`` too.
        """
        x = check_features(x)
        return self.compressed(x, self.learn(x, x.device, labels, edges).filled)

    @torch.no_grad()
    def learn(
        self,
        x: Tensor,
        device: torch.device,
        labels: Labels | None = None,
        edges: Edges | None = None,
    ) -> Census:
        """Learns the scales from ``x``, a block of rows at a time, and keeps them on ``device``."""
        census = take_census(x)
        filled, columns = census.filled, census.continuous.nonzero().view(-1)
        tails, center = Tails(), census.scale.new_empty(0)
        spread = weight = center

        def read(rows: Tensor) -> Tensor:
            return _read_columns(x, rows.to(x.device), columns.to(x.device)).to(filled.device)

        def standardised(rows: Tensor) -> Tensor:
            held = filled[rows.to(filled.device), None]
            return ((tails(read(rows)) - center) * spread).nan_to_num(0.0) * held

        if len(columns):
            rows = filled.nonzero().view(-1)
            sample = read(rows[sample_of(len(rows), len(columns)).to(rows.device)])
            tails.learn(sample if filled.all() else F.pad(sample, (0, 0, 0, 1)))
            center, deviation = _moments(x, columns, filled, tails)
            spread = torch.where(deviation > 0, 1 / deviation, 0.0)
            tails.low = tails.low.maximum(center - _FARTHEST * deviation)
            tails.high = tails.high.minimum(center + _FARTHEST * deviation)
            weight = relevance(standardised, len(columns), labels, edges, alone=not census.words)
            weight = weight.to(spread.device)

        per_row = census.words / filled.sum().clamp(min=1)
        total = (per_row + weight.sum()).clamp(min=1e-9)
        length, spread = (per_row / total).sqrt(), spread * (weight / total).sqrt()
        self.scale, self.length, self.columns, self.center, self.spread = (
            value.to(device) for value in (census.scale, length, columns, center, spread)
        )
        self.tails = tails.to(device)
        return census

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
                words = (x * scale).nan_to_num(0.0)
                words = words * (length / vector_norm(words, dim=1, keepdim=True).clamp(min=1e-12))
            else:
                words = entries.without_missing().normalized(scale, length)
        numbers = None
        if columns.numel():
            numbers = (self.tails(take_columns(x, columns)) - self.center) * self.spread
            numbers = numbers.nan_to_num(0.0)
        return Features(words, numbers, columns, x.size(1), filled)


def _moments(x: Tensor, columns: Tensor, filled: Tensor, tails: Tails) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation of the known values in the ``filled`` rows."""
    # Sums are taken around one of the values, so that a large mean does not swallow the variance.
    sums = torch.zeros(3, len(columns), dtype=torch.float64, device=filled.device)
    origin = torch.full_like(sums[0], torch.nan)
    for rows, block in row_blocks(x):
        numbers = take_columns(block, columns.to(x.device)).to(sums.device)[filled[rows]]
        if len(numbers := tails(numbers).double()):
            known = numbers == numbers
            if origin.isnan().any():
                first = numbers.gather(0, known.byte().argmax(dim=0, keepdim=True))[0]
                origin = first.where(origin.isnan(), origin)
            numbers.sub_(origin).nan_to_num_(0.0)
            sums += torch.stack([known.sum(0), numbers.sum(0), numbers.square_().sum(0)])
    mean, square = sums[1:] / sums[0].clamp(min=1)
    center, deviation = (mean + origin).float(), (square - mean.square()).clamp(min=0).sqrt()
    constant = deviation <= 1e-7 * center.abs()
    if filled.all():
        return center, deviation.float().masked_fill(constant, 0)
    # Such a column still tells the rows of zeros from the others, as a table of one flag does.
    center = center.where(~constant, center / 2)
    return center, deviation.float().where(~constant, center.abs())


def _read_columns(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """``x[rows][:, columns]``, without holding those rows at their whole width."""
    if x.layout == torch.strided and len(columns) < x.size(1):
        return x[rows[:, None], columns].float()
    return take_columns(take_rows(x, rows), columns)
