"""A sparse matrix whose products cost what its chosen rows hold."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.kernels import kernel, kernel_device

_LEVELS = 2**24  # the kernels' resolution of a dropout rate


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Rows of a constant CSR matrix.

    Attributes:
        rowptr: int64 offsets.
        col: int32 columns.
        value: float32 entries.
        num_cols: The width.
        rows: Which rows these are, in any order and with repeats; ``None`` for all.
    """

    rowptr: Tensor
    col: Tensor
    value: Tensor
    num_cols: int
    rows: Tensor | None = None

    @classmethod
    def of(cls, x: Tensor) -> "SparseRows":
        """The entries of a float32 matrix, strided or CSR."""
        x = x.detach().to(kernel_device(x.device))
        if x.layout == torch.strided:
            rowptr, col, value = kernel("rows", x.device).compress(x.contiguous())
        else:
            rowptr, col, value = x.crow_indices().long(), x.col_indices().int(), x.values()
        return cls(rowptr.contiguous(), col.contiguous(), value.contiguous(), x.size(1))

    @property
    def csr(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.rowptr, self.col, self.value

    def __len__(self) -> int:
        return len(self.rowptr) - 1 if self.rows is None else len(self.rows)

    def __getitem__(self, rows: Tensor) -> "SparseRows":
        """A view of ``rows``, which must be in range: nothing is copied or checked."""
        rows = rows.to(self.col.device, torch.long).contiguous()
        return SparseRows(*self.csr, self.num_cols, rows if self.rows is None else self.rows[rows])

    def matmul(self, dense: Tensor, *, dropout: float = 0.0, sparse_grad: bool = False) -> Tensor:
        """``self @ dense``, differentiable in ``dense``.

        Args:
            dense: A ``[num_cols, H]`` matrix.
            dropout: The share of the entries to drop; the others grow to make up for them.
            sparse_grad: Whether the gradient is a sparse tensor of the rows of ``dense`` in use.
                Finding those waits for a GPU.
        """
        if dense.dim() != 2 or dense.size(0) != self.num_cols:
            raise ValueError(f"cannot multiply {self.num_cols} columns by {list(dense.shape)}")
        if sparse_grad and dense.requires_grad and torch.is_grad_enabled():
            used, narrow = self.without_unused_columns()
            rows = torch.nn.functional.embedding(used.to(dense.device), dense, sparse=True)
            return narrow.matmul(rows, dropout=dropout)
        drop = min(round(dropout * _LEVELS), _LEVELS - 1)
        key = torch.randint(2**62, (1,), device=self.col.device) if drop else None
        given = dense.to(self.col.device, torch.float32)
        is_tracked = given.requires_grad and torch.is_grad_enabled()
        return (_Product.apply if is_tracked else _product)(given, self, drop, key).to(dense)

    def row_sums(self) -> Tensor:
        return self.matmul(self.value.new_ones(self.num_cols, 1))[:, 0]

    def filled(self) -> Tensor:
        """Which rows hold anything but zeros and missing values."""
        return replace(self, value=self.value.abs().nan_to_num_(0.0)).row_sums() > 0

    def without_missing(self) -> "SparseRows":
        """With 0 in place of NaN."""
        if self.value.is_cpu and not self.value.sum().isnan():
            return self
        return replace(self, value=self.value.nan_to_num(0.0))

    def without_unused_columns(self) -> tuple[Tensor, "SparseRows"]:
        """The columns that these rows use, and the rows with those columns alone."""
        rows = torch.arange(len(self), device=self.col.device) if self.rows is None else self.rows
        used, *csr = kernel("rows", rows.device).compact(self.csr, rows, self.num_cols)
        return used, SparseRows(csr[0], csr[1], csr[2], len(used))

    def normalized(self, scale: Tensor, length: Tensor) -> "SparseRows":
        """Each column times its ``scale``, and then each row brought to the L2 norm ``length``."""
        device = self.col.device
        value = kernel("rows", device).normalize(self.csr, scale.to(device), length.to(device))
        return replace(self, value=value)


def _product(dense: Tensor, x: SparseRows, drop: int, key: Tensor | None) -> Tensor:
    return kernel("sparse", dense.device).matmul(x.csr, x.rows, dense.contiguous(), drop, key)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, x: SparseRows, drop: int, key: Tensor | None) -> Tensor:
        ctx.call = x, drop, key
        return _product(dense, x, drop, key)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        x, drop, key = ctx.call
        transposed = kernel("sparse", grad.device).matmul_transposed
        return transposed(x.csr, x.rows, grad.contiguous(), drop, key, x.num_cols), None, None, None
