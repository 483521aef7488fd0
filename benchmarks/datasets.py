"""The graphs that benchmarks and real-data tests run on.

``PLANETOID_ROOT`` holds PyG's copies of Cora, CiteSeer and PubMed, and ``GRAPHS_ROOT`` and
``SUITE_ROOT`` hold ``NAME.npz`` archives in the format that docs/benchmarks.md describes.
"""

import os
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid

CITATION = ("Cora", "CiteSeer", "PubMed")
SUITE = (
    "acm",
    "amazon_computers",
    "dblp",
    "flickr",
    "minesweeper",
    "ntu",
    "reddit",
    "squirrel",
    "tolokers",
    "twitch_de",
)
NELL = ("nell.0.1", "nell.0.01", "nell.0.001")


def location(name: str) -> Path:
    if name in CITATION:
        return Path(os.environ.get("PLANETOID_ROOT", "data/planetoid"), name)
    if name in SUITE:
        return Path(os.environ.get("SUITE_ROOT", "data/suite"), f"{name}.npz")
    return Path(os.environ.get("GRAPHS_ROOT", "data/graphs"), f"{name}.npz")


def load(name: str) -> Data:
    if name in CITATION:
        return Planetoid(str(location(name).parent), name)[0]
    with np.load(location(name)) as archive:
        arrays = {key: torch.from_numpy(archive[key]) for key in archive}
    data = Data(**{key: value for key, value in arrays.items() if not key.startswith("x_")})
    data.edge_index, data.num_nodes = data.edge_index.long(), len(data.y)
    if "x_data" in arrays:
        parts = arrays["x_indptr"].long(), arrays["x_indices"].long(), arrays["x_data"]
        data.x = torch.sparse_csr_tensor(*parts, arrays["x_shape"].tolist(), check_invariants=False)
    return data
