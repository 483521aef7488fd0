"""The matrix that encoded columns make."""

from itertools import starmap

import numpy as np
import torch
from torch import Tensor

# The rows, features and values of the entries that are not 0.
Entries = tuple[np.ndarray, np.ndarray, np.ndarray]
# The features of one column: a number for each row, or entries.
Block = np.ndarray | Entries


def feature_matrix(
    nodes: np.ndarray, widths: list[int], blocks: list[Block], num_nodes: int
) -> Tensor:
    """A dense matrix, or a CSR one if it is wide and mostly 0. ``nodes`` says whose each row is."""
    starts = np.cumsum([0, *widths])
    shape = num_nodes, int(starts[-1])
    count = sum(len(b[0]) if isinstance(b, tuple) else np.count_nonzero(b != 0) for b in blocks)
    assemble = _dense if shape[1] <= 256 or 10 * count > shape[0] * shape[1] else _sparse
    return assemble(nodes, dict(zip(starts.tolist(), blocks, strict=False)), shape)


def _dense(nodes: np.ndarray, blocks: dict[int, Block], shape: tuple[int, int]) -> Tensor:
    """``blocks`` are by their first feature. Numbers are transposed in parts, in the cache."""
    x, size = np.zeros(shape, np.float32), max(2**17 // shape[1], 1024)
    numbers = {start: block for start, block in blocks.items() if not isinstance(block, tuple)}
    for first in range(0, len(nodes), size):
        part = np.zeros((shape[1], min(size, len(nodes) - first)), np.float32)
        for start, column in numbers.items():
            part[start] = column[first : first + size]
        x[nodes[first : first + size]] = part.T
    for start in blocks.keys() - numbers.keys():
        row, feature, value = blocks[start]
        x[nodes[row], start + feature] = value
    return torch.from_numpy(x)


def _sparse(nodes: np.ndarray, blocks: dict[int, Block], shape: tuple[int, int]) -> Tensor:
    def entries(start: int, block: Block) -> Entries:
        if isinstance(block, tuple):
            return block[0], start + block[1], block[2]
        row = np.flatnonzero(block != 0)
        return row, np.full_like(row, start), block[row]

    row, feature, value = map(np.concatenate, zip(*starmap(entries, blocks.items()), strict=True))
    index, values = torch.from_numpy(np.stack([nodes[row], feature])), torch.tensor(value).float()
    return torch.sparse_coo_tensor(index, values, shape, check_invariants=False).to_sparse_csr()
