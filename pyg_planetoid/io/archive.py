"""Graphs in NumPy's ``.npz`` archives."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask

from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.data.features import as_features
from pyg_planetoid.data.labels import select_labels
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.io.edge_list import EdgeList
from pyg_planetoid.runtime.paths import reading

MASKS = ("train_mask", "val_mask", "test_mask")


def read_archive(path: Path, weighted: bool) -> tuple[EdgeList, Data]:
    """Returns the edges, and a ``Data`` with the features, labels and masks that there are."""
    with reading(path, "an .npz archive without pickles"), np.load(path) as archive:
        arrays = dict(archive)
        _unpack_sparse(path, arrays)
        keys = ("edge_index", "edge_weight", "x", "y", *MASKS)
        parts = {key: torch.as_tensor(arrays[key]) for key in keys if key in arrays}
        sizes = {key: len(arrays[key]) for key in ("node_names", *keys[2:]) if key in arrays}
    if "edge_index" not in parts:
        raise ValueError(f"{path} has no 'edge_index'; it has {', '.join(arrays) or 'nothing'}")
    if len(set(sizes.values())) > 1:
        raise ValueError(f"{path}: the arrays disagree on the number of nodes: {sizes}")
    num_nodes = next(iter(sizes.values()), int(arrays.get("num_nodes", 0)) or None)
    edge_index, weight = parts.pop("edge_index"), parts.pop("edge_weight", None)
    if weighted and weight is not None and (weight < 0).any():
        raise ValueError(f"{path} has negative weights; --no-weights (weighted=False) ignores them")
    weight = weight if weighted else None

    with reading(path, "a graph"):
        edges = check_edges(edge_index, num_nodes=num_nodes, edge_weight=weight)
        check_memory(20 * edges.num_nodes, f"naming {edges.num_nodes:,} nodes")
        names = pa.array(arrays.get("node_names", np.arange(edges.num_nodes))).cast(pa.string())
        if len(names.unique()) < len(names):
            raise ValueError("'node_names' holds a name twice")
        data = Data(num_nodes=edges.num_nodes, **parts)
        if data.x is not None:
            data.x = as_features(data.x)
        if data.y is not None:
            name_classes(data, arrays.get("class_names"))
    ends = torch.stack([edges.source, edges.target]).int().numpy()
    return EdgeList(ends, None if edges.weight is None else edges.weight.numpy(), names), data


def name_classes(data: Data, names: Any = None) -> None:
    """Gives ``data`` its ``class_names``, its labels as integers, and a ``train_mask``."""
    known = select_labels(data.y, None)
    data.y = torch.full((len(data.y), *known.y.shape[1:]), -1)
    data.y[known.index] = known.y.long()
    data.class_names = [str(c) for c in (range(known.num_classes) if names is None else names)]
    if len(data.class_names) < known.num_classes:
        raise ValueError(f"'y' has {known.num_classes} classes, but 'class_names' has fewer")
    if "train_mask" not in data:
        data.train_mask = index_to_mask(known.index, len(data.y))


def _unpack_sparse(path: Path, arrays: dict[str, Any]) -> None:
    """Reads CSR features, and the adjacency matrix that ``scipy.sparse.save_npz`` writes."""
    if "x_data" in arrays:
        row = np.arange(len(arrays["x_indptr"]) - 1).repeat(np.diff(arrays["x_indptr"]))
        index = torch.from_numpy(np.stack([row, arrays["x_indices"]]))
        values, shape = arrays["x_data"], arrays["x_shape"].tolist()
        arrays["x"] = torch.sparse_coo_tensor(index, values, shape, check_invariants=True)
    if "format" in arrays:
        from scipy.sparse import load_npz

        matrix = load_npz(path).tocoo()
        arrays.update(edge_index=np.stack([matrix.row, matrix.col]), num_nodes=max(matrix.shape))
        if (matrix.data != 1).any():
            arrays["edge_weight"] = matrix.data
