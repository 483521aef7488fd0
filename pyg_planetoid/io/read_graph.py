"""From a user's own files to a ``Data`` object."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch_geometric.data import Data

from pyg_planetoid.io.archive import read_archive
from pyg_planetoid.io.edge_list import EdgeList, read_edge_list
from pyg_planetoid.io.feature_table import apply_encoding, learn_features
from pyg_planetoid.io.label_table import (
    class_column,
    ends_with_class,
    leaking_columns,
    read_labels,
    warn_of_twins,
)
from pyg_planetoid.io.names import number_names
from pyg_planetoid.io.node_rows import NodeRows, Nodes
from pyg_planetoid.io.sources import edge_table, graphml_tables, suffix
from pyg_planetoid.io.table import warn
from pyg_planetoid.io.undirected import both_directions
from pyg_planetoid.runtime.paths import PathLike, existing_file


def read_graph(
    edges: PathLike,
    *,
    labels: PathLike | None = None,
    features: PathLike | None = None,
    directed: bool = False,
    label_column: str | None = None,
    multi_label: bool = False,
    weighted: bool = True,
    weight_column: str | None = None,
    column_types: dict[str, str] | None = None,
    encoding: str = "utf-8",
) -> Data:
    """Reads a graph whose nodes have names of their own.

    A file that can be read in two ways raises a ``ValueError``, or gives a warning that says
    which way was taken.

    Args:
        edges: An edge list as delimited text or Parquet, a GraphML file, or an ``.npz`` archive.
        labels: A table of node names and classes. An empty cell is an unknown label.
        features: A table of node names and numbers, categories or text. It may be ``labels``.
        directed: Whether edges stay as listed. Otherwise each linked pair stands once in each
            direction.
        label_column: The column of classes, by name, or by number from 1 if there is no header.
        multi_label: Whether a node may have several classes, in several rows or as ``a;b``.
        weighted: ``False`` ignores the edges' weights.
        weight_column: The column of weights, where it is not called weight.
        column_types: For feature columns by name, ``"number"``, ``"category"``, ``"text"`` or
            ``"ignore"``. The others are told from their cells.
        encoding: The encoding of text files.

    Returns:
        A graph with ``node_names`` and ``class_names``; with labels, ``y`` (-1 for unknown) and a
        ``train_mask`` of the known ones; with features, ``x`` and its ``feature_encoding``.
    """
    path = existing_file("edges", edges)
    if labels is None and label_column is not None:
        labels = path if suffix(path) == ".graphml" else features
        if labels is None:
            raise ValueError("'label_column' needs a 'labels' or a 'features' file")
    given = {"labels": labels, "features": features}
    paths = {name: existing_file(name, file) for name, file in given.items() if file is not None}

    edge_list, data = _read_edges(path, directed, weighted, weight_column, encoding)
    nodes = Nodes(edge_list.names, path)
    tables = {file.resolve(): file for file in paths.values()}
    read = {key: nodes.read(file, encoding) for key, file in tables.items()}
    rows = {name: read[file.resolve()] for name, file in paths.items()}
    not_features = _set_labels(data, rows, label_column, multi_label, len(nodes))
    if "features" in rows:
        columns = [column for column in rows["features"].others if column not in not_features]
        data.x, data.feature_encoding = learn_features(
            rows["features"], columns, column_types or {}, len(nodes)
        )
    if any(len(data[key]) < len(nodes) for key in ("x", "y") if key in data):
        raise ValueError(f"{path} has features or labels of its own, so no file may add nodes")

    _set_edges(data, edge_list, directed)
    data.num_nodes, data.node_names = len(nodes), nodes.names.to_pylist()
    data.class_names = getattr(data, "class_names", [])
    if len(nodes) <= 20_000:  # Larger files are not typed by hand.
        warn_of_twins("the nodes", data.node_names)
    return data


def read_features(features: PathLike, model: Any, *, encoding: str = "utf-8") -> Data:
    """Reads new nodes for a loaded model: a ``Data`` with ``x`` and ``node_names``.

    Columns are matched by name with those that the model was trained on, and others are ignored.
    For a model that was not trained from a table, they are numbers in the order of its ``x``.
    """
    nodes, saved = Nodes(), getattr(model, "feature_encoding", None)
    expected = [column["name"] for column in saved["columns"]] if saved else []
    rows = nodes.read(existing_file("features", features), encoding, expected)
    feature_encoding = saved or {
        "columns": [{"name": rows.table.title(c), "kind": "number", "fill": 0} for c in rows.others]
    }
    x = apply_encoding(rows, feature_encoding, len(nodes))
    return Data(x=x, num_nodes=len(nodes), node_names=nodes.names.to_pylist())


def _read_edges(
    path: Path, directed: bool, weighted: bool, weight_column: str | None, encoding: str
) -> tuple[EdgeList, Data]:
    if suffix(path) == ".npz":
        return read_archive(path, weighted)
    nodes, table = (
        graphml_tables(path) if suffix(path) == ".graphml" else (None, edge_table(path, encoding))
    )
    edges = read_edge_list(table, directed=directed, weighted=weighted, weight_column=weight_column)
    if nodes is not None:  # Those in no edge too.
        _, names = number_names(pa.chunked_array([edges.names, *nodes.columns[0].chunks]))
        edges = replace(edges, names=names)
    return edges, Data()


def _set_labels(
    data: Data, rows: dict[str, NodeRows], name: str | None, multi_label: bool, num_nodes: int
) -> list[int]:
    """Returns the columns of the feature table that hold the classes."""
    labels, features = rows.get("labels"), rows.get("features")
    if labels:
        column = class_column(labels, name)
    elif features and ends_with_class(features):
        labels, column = features, features.others[-1]
        warn(f"{labels.table.path}: took the last column for the class")
    else:
        return []
    known = read_labels(labels, column, multi_label)
    data.y, data.class_names = known.y(num_nodes, multi_label), known.class_names
    data.train_mask = data.y.view(num_nodes, -1)[:, 0] >= 0
    data.val_mask = data.test_mask = None
    if features and features is not labels:
        return leaking_columns(features, known, labels.table.title(column))
    return [column]


def _set_edges(data: Data, edges: EdgeList, directed: bool) -> None:
    if directed:
        data.edge_index = torch.from_numpy(edges.ends.astype(np.int64))
        data.edge_weight = None if edges.weight is None else torch.tensor(edges.weight).float()
    else:
        data.edge_index, data.edge_weight = both_directions(edges.ends, edges.weight)
