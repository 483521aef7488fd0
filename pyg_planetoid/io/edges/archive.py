"""Graphs whose nodes are numbered: NumPy's archives, and adjacency matrices."""

from dataclasses import replace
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
from pyg_planetoid.io.edges.edge_list import EdgeList
from pyg_planetoid.io.table import preview, tell
from pyg_planetoid.runtime.paths import reading

MASKS = ("train_mask", "val_mask", "test_mask")


def read_archive(path: Path, weighted: bool) -> EdgeList:
    """The edges, with the features, labels and masks that there are as their ``data``."""
    with reading(path, "an .npz archive without pickles"), np.load(path) as archive:
        arrays = {key: _signed(array) for key, array in archive.items()}
        if "format" in arrays:
            from scipy.sparse import load_npz

            matrix = load_npz(path)
        _unpack_features(arrays)
        keys = ("edge_index", "edge_weight", "x", "y", *MASKS)
        parts = {key: torch.as_tensor(arrays[key]) for key in keys if key in arrays}
        sizes = {key: len(arrays[key]) for key in ("node_names", *keys[2:]) if key in arrays}
    if "format" in arrays:
        return read_matrix(str(path), matrix, weighted)
    if "edge_index" not in parts:
        raise ValueError(f"{path} has no 'edge_index'; it has {', '.join(arrays) or 'nothing'}")
    if len(set(sizes.values())) > 1:
        raise ValueError(f"{path}: the arrays disagree on the number of nodes: {sizes}")
    num_nodes = next(iter(sizes.values()), int(arrays.get("num_nodes", 0)) or None)
    edge_index, weight = parts.pop("edge_index"), parts.pop("edge_weight", None)
    weight = _checked(str(path), weight) if weighted and weight is not None else None

    with reading(path, "a graph"):
        edges = check_edges(edge_index, num_nodes=num_nodes, edge_weight=weight)
        names = _numbers(edges.num_nodes)
        if "node_names" in arrays:
            names = pa.array(arrays["node_names"]).cast(pa.string())
        if len(names.unique()) < len(names):
            raise ValueError("'node_names' holds a name twice")
        data = Data(num_nodes=edges.num_nodes, **parts)
        if data.x is not None:
            data.x = as_features(data.x)
        if data.y is not None:
            name_classes(data, arrays.get("class_names"))
    ends = torch.stack([edges.source, edges.target]).int().numpy()
    weights = None if edges.weight is None else edges.weight.numpy()
    found = EdgeList(str(path), ends, weights, names, data=data, closed=bool(parts))
    tell(found.origin, f"the arrays {preview(list(arrays), 12)}", found.example())
    return found


def read_matrix(origin: str, matrix: Any, weighted: bool, first: int = 0) -> EdgeList:
    """An edge for each entry that is not 0. The nodes are numbered from ``first``."""
    from scipy.sparse import coo_array

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(f"{origin} must be a matrix of real numbers, with a row for each node")
    matrix = coo_array(matrix)
    stored = matrix.data != 0
    ends = np.stack([matrix.row, matrix.col]).astype(np.int32)[:, stored]
    weight = matrix.data[stored].astype(np.float64)
    weight = _checked(origin, weight) if weighted and (weight != 1).any() else None
    rows, columns = matrix.shape
    edges = EdgeList(origin, ends, weight, _numbers(max(rows, columns), first), closed=True)
    tell(origin, f"a {rows:,} x {columns:,} matrix, with nodes from {first}", edges.example())
    apart = f"it has {rows:,} rows and {columns:,} columns" * (rows != columns)
    return replace(edges, shape=(rows, columns), apart=apart)


def read_matrix_market(path: Path, weighted: bool) -> EdgeList:
    from scipy.io import mmread

    with reading(path, "a Matrix Market file"):
        matrix = mmread(path)
    return read_matrix(str(path), matrix, weighted, first=1)


def read_matlab(path: Path, variable: str | None, weighted: bool) -> EdgeList:
    from scipy.io import loadmat

    with reading(path, "a MATLAB file of version 7.2 or below (save it with -v7)"):
        matrices = {key: value for key, value in loadmat(path).items() if key[:2] != "__"}
    square = [key for key, value in matrices.items() if value.shape[1:] == value.shape[:1] > (1,)]
    chosen = [variable] if variable else square
    if len(chosen) != 1 or chosen[0] not in matrices:
        raise ValueError(
            f"{path}: which of the MATLAB variables {preview(list(matrices))} is the adjacency "
            f"matrix? Name it as {path.name}#NAME"
        )
    return read_matrix(f"{path}#{chosen[0]}", matrices[chosen[0]], weighted)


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


def _numbers(count: int, first: int = 0) -> pa.Array:
    check_memory(20 * count, f"naming {count:,} nodes")
    return pa.array(np.arange(first, first + count)).cast(pa.string())


def _checked(origin: str, weight: Any) -> Any:
    values = np.asarray(weight, np.float64)
    if not ((values >= 0) & (values <= torch.finfo().max)).all():
        raise ValueError(
            f"{origin} has negative weights, or some that are not finite; --no-weights "
            "(weighted=False) ignores them"
        )
    return weight


def _signed(array: np.ndarray) -> np.ndarray:
    """torch cannot compute with unsigned integers wider than a byte."""
    return array.astype(np.int64) if array.dtype.kind == "u" and array.itemsize > 1 else array


def _unpack_features(arrays: dict[str, Any]) -> None:
    if "x_data" in arrays:
        row = np.arange(len(arrays["x_indptr"]) - 1).repeat(np.diff(arrays["x_indptr"]))
        index = torch.from_numpy(np.stack([row, arrays["x_indices"]]))
        values, shape = arrays["x_data"], arrays["x_shape"].tolist()
        arrays["x"] = torch.sparse_coo_tensor(index, values, shape, check_invariants=True)
