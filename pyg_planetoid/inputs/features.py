"""Node features, dense or sparse."""

import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor


def as_features(x: Tensor) -> Tensor:
    """Returns ``x`` as a float32 matrix, strided or CSR. Values are not looked at."""
    x = check_tensor(x)
    if isinstance(x, SparseTensor):
        x = x.to_torch_sparse_csr_tensor()
    if x.dim() != 2 or x.size(1) == 0:
        raise ValueError(f"'x' must have shape [nodes, features], got {list(x.shape)}")
    if x.layout == torch.sparse_coo:
        _check_indices("row", x._indices()[0], x.size(0))
        x = x.coalesce()
    if x.layout != torch.strided:
        x = _check_csr(x.to_sparse_csr())
    return x if x.dtype == torch.float32 else x.to(torch.float32)


def check_tensor(x: Tensor) -> Tensor:
    """Returns ``x`` if it is a tensor, of any shape and type."""
    if not isinstance(x, (Tensor, SparseTensor)):
        raise TypeError(f"'x' must be a tensor of node features, got {type(x).__name__}")
    return x


def check_finite(x: Tensor) -> Tensor:
    """Returns ``x`` if it holds no NaN and no infinity."""
    values = x if x.layout == torch.strided else x.values()
    if values.is_floating_point() and values.numel():
        # The sum is the quick test; it can also overflow, which the second one rules out.
        values = values.detach()
        if not values.sum().isfinite() and not values.isfinite().all():
            raise ValueError("'x' holds NaN or infinite values; fill them in first")
    return x


def _check_csr(x: Tensor) -> Tensor:
    """torch builds sparse tensors unchecked, and the kernels would read past their ends."""
    rowptr, col = x.crow_indices(), x.col_indices()
    _check_indices("column", col, x.size(1))
    if len(rowptr) != x.size(0) + 1 or not _rises_to(rowptr, len(col)):
        raise ValueError("'x' is not valid CSR: its row offsets must rise from 0 to its entries")
    return x


def _rises_to(offsets: Tensor, end: int) -> bool:
    return int(offsets[0]) == 0 and int(offsets[-1]) == end and not (offsets.diff() < 0).any()


def _check_indices(kind: str, indices: Tensor, size: int) -> None:
    for index in map(int, indices.aminmax() if indices.numel() else ()):
        if not 0 <= index < size:
            raise ValueError(f"'x' has {size} {kind}s, but an entry in {kind} {index}")
