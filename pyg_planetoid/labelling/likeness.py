"""Vectors, learnt from no label, by which nodes of one class tend to be alike."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from pyg_planetoid.labelling.columns import Columns, some_of
from pyg_planetoid.labelling.view import View
from pyg_planetoid.propagation.smoother import GraphSmoother, Smoothing

WIDTH = 64
#: Hops of smoothing for features, and for the random vectors that stand in where there are none.
HOPS, HOPS_WITHOUT_FEATURES = 3, 6
_BLOCK, _SAMPLE = 2**14, 6000  # rows


class Likeness:
    """Two vectors of unit length for each node to label.

    Attributes:
        own: The principal components of its features; ``None`` without features.
        around: Those, or random vectors, smoothed over the graph.
    """

    def __init__(self, view: View) -> None:
        generator, count = torch.Generator().manual_seed(0), view.num_targets
        if view.columns is None:
            own, hops = torch.randn(count, WIDTH, generator=generator), HOPS_WITHOUT_FEATURES
        else:
            own, hops = _components(view.columns, count, generator), HOPS
        start = pad(own, (0, 0, 0, view.graph.num_nodes - count))
        smooth = GraphSmoother(view.graph).spread(start, Smoothing(restart=0.0, hops=hops))
        self.around = _centred(smooth[:count])
        self.own = None if view.columns is None else _centred(own)

    def of(self, nodes: Tensor, own_weight: float) -> Tensor:
        """Both vectors of ``nodes`` in one."""
        if self.own is None or not own_weight:
            return self.around[nodes]
        return normalize(torch.cat([self.around[nodes], own_weight * self.own[nodes]], dim=1))


def _centred(z: Tensor) -> Tensor:
    z = normalize(z)
    return normalize(z.sub_(z.mean(dim=0)), eps=1e-4)


def _components(columns: Columns, count: int, generator: torch.Generator) -> Tensor:
    """A randomised SVD of a sample of the rows, on whose axes all are then projected."""
    words, ranks = columns.read(some_of(count, _SAMPLE))
    width, size = len(columns.words), len(columns.numbers)
    scale = (12 / max(size + words.nnz / len(ranks), 1)) ** 0.5  # as much for a number as a word

    def times(rows: tuple, axes: np.ndarray) -> np.ndarray:
        return rows[0] @ axes[:width] + scale * (rows[1] - 0.5) @ axes[width:]

    if width + size <= WIDTH:
        axes = np.eye(width + size, WIDTH, dtype=np.float32)
    else:
        left = torch.randn(len(ranks), WIDTH + 16, generator=generator).numpy()
        for _ in range(2):
            right = np.vstack([words.T @ left, scale * (ranks - 0.5).T @ left]).astype(np.float32)
            axes = torch.linalg.qr(torch.from_numpy(right)).Q.contiguous().numpy()
            left = times((words, ranks), axes)
        axes = axes @ np.linalg.eigh(left.T @ left).eigenvectors[:, -WIDTH:].astype(np.float32)
    blocks = np.array_split(np.arange(count), 1 + count // _BLOCK)
    return torch.cat([torch.from_numpy(times(columns.read(b), axes)).float() for b in blocks])


def kernel_between(a: Tensor, b: Tensor, sharpness: float) -> Tensor:
    """How alike the rows of ``a`` and ``b`` are, from 0 to 1: a Gaussian kernel."""
    squares = (a @ b.T).mul_(2).sub_(a.square().sum(dim=1)[:, None]).sub_(b.square().sum(dim=1))
    return squares.mul_(sharpness / 2).exp_()


def ridge(z: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """The weights that best give the centred ``targets`` from the rows of ``z``."""
    gram = z.T @ z + penalty * torch.eye(z.size(1))
    return torch.linalg.solve(gram, z.T @ (targets - targets.mean(dim=0)))
