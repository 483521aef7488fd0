"""Nearest neighbours by cosine similarity."""

import torch
from torch import Tensor

from pyg_planetoid.data.edges import check_node_ids
from pyg_planetoid.data.features import as_features, check_finite
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.kernels import kernel

# How many similarities are held at a time.
CHUNK_SIZE = 2**24


@torch.no_grad()
def nearest_neighbors(z: Tensor, index: Tensor | None = None, k: int = 10) -> tuple[Tensor, Tensor]:
    """Finds the rows of ``z`` that are most like each queried row, by cosine similarity.

    The search is exact, and works in chunks, so memory does not grow with the number of pairs.
    A row is never its own neighbour. A row of zeros has similarity 0 to every row.

    Args:
        z: ``[N, D]`` vectors, dense or sparse.
        index: The ``[Q]`` rows to ask about; ``None`` for all.
        k: Neighbours for each. At most ``N - 1`` are returned.

    Returns:
        Similarities and row numbers, each ``[Q, k]``, with the most similar first.

    Example:
        >>> import torch
        >>> from pyg_planetoid import nearest_neighbors
        >>> z = torch.tensor([[1.0, 0.0], [0.0, 1.0], [2.0, 1.0]])
        >>> similarities, indices = nearest_neighbors(z, k=1)
        >>> indices.tolist()
        [[2], [2], [0]]
    """
    z = _unit_rows(check_finite(as_features(z)))
    num_rows = z.size(0)
    k = min(check_count("k", k), max(num_rows - 1, 0))
    if index is None and k and z.is_cpu and z.layout == torch.strided:
        similarities, indices = kernel("nearest", z.device).largest(z, z, k)
        return similarities.clamp_(-1, 1), indices
    index = torch.arange(num_rows) if index is None else index
    check_node_ids("index", index, num_rows)
    index = index.reshape(-1).to(z.device, torch.long)

    found = []
    for rows in index.split(max(CHUNK_SIZE // max(*z.shape, 1), 1)):
        similarity = _similarity(z, rows).scatter_(1, rows[:, None], -torch.inf)
        found.append(similarity.topk(k))
    similarities, indices = map(torch.cat, zip(*found, strict=True))
    return similarities.clamp_(-1, 1), indices


def _unit_rows(z: Tensor) -> Tensor:
    """Scales rows to length 1, in double precision so that no square overflows or vanishes."""
    if z.layout == torch.strided:
        norm = torch.linalg.vector_norm(z, dim=1, keepdim=True, dtype=torch.float64).float()
        return z / norm.where(norm > 0, 1)
    rowptr, values = z.crow_indices().long(), z.values().double()
    norm = torch.segment_reduce(values.square(), "sum", offsets=rowptr).sqrt()
    values = values / norm.where(norm > 0, 1).repeat_interleave(rowptr.diff())
    # Unused columns go, so that a chunk of dense queries is no wider than it must be.
    used, col = z.col_indices().unique(return_inverse=True)
    shape = z.size(0), len(used)
    return torch.sparse_csr_tensor(rowptr, col, values.float(), shape, check_invariants=False)


def _similarity(z: Tensor, rows: Tensor) -> Tensor:
    if z.layout == torch.strided:
        return z[rows] @ z.T
    rowptr = z.crow_indices()
    counts = rowptr[rows + 1] - rowptr[rows]
    query = torch.repeat_interleave(counts)
    entry = torch.arange(len(query), device=z.device) + (rowptr[rows + 1] - counts.cumsum(0))[query]
    queries = torch.zeros(z.size(1), len(rows), device=z.device)
    queries[z.col_indices()[entry], query] = z.values()[entry]
    return (z @ queries).T
