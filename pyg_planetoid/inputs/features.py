"""Node features, dense or sparse."""

import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor


def as_features(x: Tensor) -> Tensor:
    """Returns ``x`` as a float32 matrix, strided or CSR. Values are not looked at."""
    if isinstance(x, SparseTensor):
        x = x.to_torch_sparse_csr_tensor()
    if not isinstance(x, Tensor):
        raise TypeError(f"'x' must be a tensor of node features, got {type(x).__name__}")
    if x.dim() != 2:
        raise ValueError(f"'x' must have shape [nodes, features], got {list(x.shape)}")
    if x.layout == torch.sparse_coo:
        x = x.coalesce()
    if x.layout not in (torch.strided, torch.sparse_csr):
        x = x.to_sparse_csr()
    return x if x.dtype == torch.float32 else x.to(torch.float32)


def check_finite(x: Tensor) -> Tensor:
    """Returns ``x`` if it holds no NaN and no infinity."""
    values = x if x.layout == torch.strided else x.values()
    if values.is_floating_point() and values.numel():
        # The sum is the quick test; it can also overflow, which the second one rules out.
        values = values.detach()
        if not values.sum().isfinite() and not values.isfinite().all():
            raise ValueError("'x' holds NaN or infinite values; fill them in first")
    return x
