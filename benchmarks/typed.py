"""The graphs with several types of node that benchmarks and real-data tests run on.

``TYPED_ROOT`` holds ``NAME.npz`` archives. ``target`` names the labelled type, to which ``y``, the
masks and any CSR features belong. Each ``edge_index.SOURCE.RELATION.TARGET`` lists a relation one
way, with ids from 0 in each type. ``python -m benchmarks.typed`` prints the accuracy of ``auto``.
"""

import os
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import HeteroData

from benchmarks.harness import percent, report
from pyg_planetoid import build_model, fit, predict
from pyg_planetoid.selection.metrics import score

NAMES = ("acm", "freebase")


def location(name: str) -> Path:
    return Path(os.environ.get("TYPED_ROOT", "data/typed"), f"{name}.npz")


def load(name: str) -> HeteroData:
    with np.load(location(name)) as archive:
        target = str(archive["target"])
        arrays = {key: torch.from_numpy(archive[key]) for key in archive if key != "target"}
    data, sizes = HeteroData(), {target: len(arrays["y"])}
    for key in ("y", "train_mask", "val_mask", "test_mask"):
        data[target][key] = arrays[key]
    if "x_data" in arrays:
        parts = arrays["x_indptr"].long(), arrays["x_indices"].long(), arrays["x_data"]
        shape = arrays["x_shape"].tolist()
        data[target].x = torch.sparse_csr_tensor(*parts, shape, check_invariants=False)
    for key in (key for key in arrays if key.startswith("edge_index.")):
        relation = tuple(key.split(".")[1:])
        data[relation].edge_index = arrays[key].long()
        for kind, ids in zip(relation[::2], arrays[key], strict=True):
            sizes[kind] = max(sizes.get(kind, 0), int(ids.max()) + 1)
    for kind, size in sizes.items():
        data[kind].num_nodes = size
    return data


def accuracy(name: str, seed: int) -> float:
    data = load(name)
    model, target = build_model("auto", data), next(s for s in data.node_stores if "y" in s)
    fit(model, data, seed=seed)
    return float(score(predict(model, data)[target.test_mask], target.y[target.test_mask]))


if __name__ == "__main__":
    report(
        "typed", [{name: percent([accuracy(name, seed) for seed in range(5)]) for name in NAMES}]
    )
