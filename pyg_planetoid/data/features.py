"""Node features, dense or sparse."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor

from pyg_planetoid.data.memory import check_limit, check_memory
from pyg_planetoid.kernels.entries import entries_of

MAX_FEATURES = 2**31 - 1
#: About how many stored values a pass over a large matrix holds in memory at a time.
BLOCK_VALUES = 2**22
# Statistics of columns are taken from about this many values, in 2,048 to 32,768 rows.
_SAMPLE_VALUES = 2**20


def as_features(x: Tensor) -> Tensor:
    """Returns ``x`` as a float32 matrix, strided or CSR. Values are not looked at."""
    x = check_features(x)
    return x if x.dtype == torch.float32 else x.to(torch.float32)


def check_features(x: Tensor) -> Tensor:
    """Returns ``x`` as a matrix of its own type, strided or CSR. Neither of those is copied."""
    x = check_tensor(x)
    if isinstance(x, SparseTensor):
        x = x.to_torch_sparse_csr_tensor()
    if x.dim() != 2 or x.size(1) == 0:
        raise ValueError(f"'x' must have shape [nodes, features], got {list(x.shape)}")
    if x.layout != torch.strided:
        check_limit(x.size(1), MAX_FEATURES, "features", 4 * x.size(1), "give 'x' fewer columns")
    if x.layout == torch.sparse_coo:
        _check_indices("row", x._indices()[0], x.size(0))
        x = x.coalesce()
    if x.layout != torch.strided:
        x = _check_csr(x.to_sparse_csr())
    return x


def check_tensor(x: Tensor) -> Tensor:
    """Returns ``x`` if it is a tensor, of any shape and type."""
    if not isinstance(x, (Tensor, SparseTensor)):
        raise TypeError(f"'x' must be a tensor of node features, got {type(x).__name__}")
    return x


def check_finite(x: Tensor) -> Tensor:
    """Returns ``x`` if it holds no NaN and no infinity."""
    if (values := _unless_finite(x)) is not None and not values.isfinite().all():
        raise ValueError("'x' holds NaN or infinite values; fill them in first")
    return x


def check_no_infinity(x: Tensor) -> Tensor:
    """Returns ``x`` if all its values are finite or NaN, which stands for a missing one."""
    if (values := _unless_finite(x)) is not None and values.isinf().any():
        raise ValueError(
            "'x' holds values that are infinite, or too large for float32; replace them, with NaN "
            "where they are unknown"
        )
    return x


def _unless_finite(x: Tensor) -> Tensor | None:
    """The stored values, unless their sum shows at once that all are finite."""
    values = (x if x.layout == torch.strided else x.values()).detach()
    return values if values.is_floating_point() and not values.sum().isfinite() else None


def check_columns(x: Tensor) -> Tensor:
    """Returns ``x`` if there is memory for the statistics of its columns."""
    check_memory(32 * x.size(1), f"scaling {x.size(1):,} features", x.device)
    return x


def stored_values(x: Tensor) -> int:
    return x.numel() if x.layout == torch.strided else x.values().numel()


def take_rows(x: Tensor, rows: Tensor) -> Tensor:
    """``x[rows]`` in float32, for a matrix from :func:`check_features`."""
    if x.layout == torch.strided:
        return x[rows].float()
    rowptr, entries = entries_of(x.crow_indices(), rows)
    return _csr(x, rowptr, entries)


def take_columns(x: Tensor, columns: Tensor) -> Tensor:
    """``x[:, columns]`` as a dense matrix, for ascending ``columns``."""
    if x.layout == torch.strided:
        return x if columns.numel() == x.size(1) else x.index_select(1, columns)
    slot = columns.new_full((x.size(1),), -1)
    slot[columns] = torch.arange(len(columns), device=x.device)
    slot = slot[x.col_indices()]
    row = torch.repeat_interleave(x.crow_indices().diff(), output_size=len(slot))
    kept = slot >= 0
    out = torch.zeros(len(x), len(columns), device=x.device)
    return out.index_put_((row[kept], slot[kept]), x.values()[kept])


def sample_of(count: int, width: int) -> Tensor:
    """Enough of ``count`` rows for the statistics of ``width`` columns, and always the same."""
    size = min(max(_SAMPLE_VALUES // width, 2**11), 2**15)
    if count <= size:
        return torch.arange(count, device="cpu")
    generator = torch.Generator().manual_seed(0)
    return torch.randint(count, (size,), generator=generator, device="cpu").unique()


def row_blocks(x: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Runs of rows, and what a matrix from :func:`check_features` holds in them, in float32."""
    size = max(BLOCK_VALUES * len(x) // max(stored_values(x), 1), 1)
    if size >= len(x):
        yield slice(None), x.float()
        return
    for first in range(0, len(x), size):
        rows = slice(first, first + size)
        if x.layout == torch.strided:
            yield rows, x[rows].float()
        else:
            rowptr = x.crow_indices()[first : first + size + 1].long()
            yield rows, _csr(x, rowptr - rowptr[0], slice(int(rowptr[0]), int(rowptr[-1])))


def _csr(x: Tensor, rowptr: Tensor, entries: Tensor | slice) -> Tensor:
    parts = rowptr, x.col_indices()[entries].long(), x.values()[entries].float()
    return torch.sparse_csr_tensor(*parts, (len(rowptr) - 1, x.size(1)), check_invariants=False)


def _check_csr(x: Tensor) -> Tensor:
    """torch builds sparse tensors unchecked, and the kernels would read past their ends."""
    rowptr, col = x.crow_indices(), x.col_indices()
    _check_indices("column", col, x.size(1))
    if len(rowptr) != x.size(0) + 1 or not _rises_to(rowptr, len(col)):
        raise ValueError("'x' is not valid CSR: its row offsets must rise from 0 to its entries")
    return x


def _rises_to(offsets: Tensor, end: int) -> bool:
    values = offsets.numpy() if offsets.is_cpu else offsets  # NumPy's calls cost a third
    return bool(values[0] == 0 and values[-1] == end and not (values[1:] < values[:-1]).any())


def _check_indices(kind: str, indices: Tensor, size: int) -> None:
    for index in map(int, indices.aminmax() if indices.numel() else ()):
        if not 0 <= index < size:
            raise ValueError(f"'x' has {size} {kind}s, but an entry in {kind} {index}")
