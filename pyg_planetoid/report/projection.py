"""A map of vectors in the plane, in a fraction of the time of t-SNE."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pyg_planetoid.embeddings.nearest import nearest_neighbors

LANDMARKS = 3000
NEIGHBORS = 12
STRANGERS = 10
STEPS = 120


def project(z: Tensor) -> np.ndarray:
    """Returns ``[N, 2]`` places in the unit square at which similar vectors lie close.

    It follows UMAP (McInnes et al. 2018): from the first two principal components, each point
    is pulled toward its nearest neighbours by cosine and pushed from random points. At most
    ``LANDMARKS`` points move; each of the others goes beside the landmark most like it.
    """
    z = normalize(z.detach().float().cpu(), dim=1)
    random = np.random.default_rng(0)
    order = torch.from_numpy(random.permutation(len(z)))
    landmarks, others = order[:LANDMARKS], order[LANDMARKS:]
    places = np.zeros(len(z), np.complex64)
    places[landmarks.numpy()] = _lay_out(z[landmarks], random)
    for rows in others.split(4096):
        nearest = landmarks[(z[rows] @ z[landmarks].T).argmax(dim=1)]
        places[rows.numpy()] = places[nearest.numpy()] + _noise(random, len(rows), 0.2)

    points = np.stack([places.real, places.imag], axis=1)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return 0.5 + points / (2 * np.abs(points).max(axis=0) + 1e-6)


def _lay_out(z: Tensor, random: np.random.Generator) -> np.ndarray:
    """Places are complex numbers, which NumPy gathers faster than pairs."""
    count = len(z)
    centred = torch.nn.functional.pad(z - z.mean(dim=0), (0, 1))
    start = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -2:]
    start *= 0.1 * count**0.5 / (start.std(dim=0, correction=0).max() + 1e-6)
    places = torch.view_as_complex(start.contiguous()).numpy() + _noise(random, count, 0.3)
    every = torch.arange(count)  # Naming the rows spares a first run the compiling of a kernel.
    neighbors = (
        nearest_neighbors(z, every, min(NEIGHBORS, count // 8 + 1))[1].T.contiguous().numpy()
    )
    for rate in np.linspace(1, 0, STEPS, endpoint=False).tolist():
        toward = places[neighbors] - places
        away = places - places[random.integers(count, size=(STRANGERS, count))]
        near, far = (offset.real**2 + offset.imag**2 for offset in (toward, away))
        pull = toward * (0.25 / np.sqrt(1 + near / 4))
        push = away * (9 / ((0.1 + far) * (1 + far / 4)))
        places += rate * (pull.sum(axis=0) + push.sum(axis=0))
    return places


def _noise(random: np.random.Generator, count: int, scale: float) -> np.ndarray:
    return scale * random.standard_normal(2 * count, np.float32).view(np.complex64)
