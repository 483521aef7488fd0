"""Predictions as a pandas frame."""

from typing import Any

import numpy as np
import torch
from torch.nn import Module
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.labels import select_labels
from pyg_planetoid.report.result import name_labels
from pyg_planetoid.train.api import predict


def predict_frame(model: Module, data: Data | HeteroData, *, split: int = 0) -> Any:
    """Returns the predictions as a pandas frame, with the nodes' names as its index.

    The columns are those of ``predictions.csv``: ``label``, ``confidence``, ``source``, and
    ``p_CLASS`` for each class, which holds what :func:`predict` gives. A node of the
    ``train_mask`` keeps its own label, and has the source ``given``; the others are ``predicted``.

    Args:
        model: A fitted model.
        data: The graph. Of a ``HeteroData``, only the nodes of the labelled type get a row.
        split: The column to use of masks with shape ``[N, S]``.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, fit, predict_frame
        >>> data = KarateClub()[0]
        >>> model = build_model("relational", data)
        >>> history = fit(model, data)
        >>> list(predict_frame(model, data))
        ['label', 'confidence', 'source', 'p_0', 'p_1', 'p_2', 'p_3']
    """
    import pandas as pd

    probabilities = predict(model, data, split=split).cpu()
    nodes = _labelled_nodes(model, data)
    own = list(getattr(nodes, "class_names", None) or getattr(data, "class_names", ()))
    numbers = list(map(str, range(probabilities.size(1))))
    classes = list(getattr(model, "class_names", None) or own or numbers)
    labels = name_labels(probabilities, classes, bool(getattr(model, "multi_label", False)))
    confidence, given = probabilities.amax(dim=1), np.zeros(len(labels), bool)
    if "y" in nodes:
        known = select_labels(nodes.y, nodes.get("train_mask"), split=split)
        rows, names = known.index.cpu(), own or classes
        given[rows.numpy()], confidence[rows] = True, 1
        found = name_labels(known.one_hot(len(names)).cpu(), names, known.multi_label)
        for row, label in zip(rows.tolist(), found, strict=True):
            labels[row] = label
    columns = {"label": labels, "confidence": confidence.numpy()}
    columns["source"] = np.where(given, "given", "predicted")
    columns |= {f"p_{name}": p.numpy() for name, p in zip(classes, probabilities.T, strict=False)}
    ids = nodes.get("node_names", nodes.get("n_id", range(len(labels))))
    index = pd.Index(ids.tolist() if isinstance(ids, torch.Tensor) else ids, name="node")
    return pd.DataFrame(columns, index)


def _labelled_nodes(model: Any, data: Any) -> Any:
    if not isinstance(data, HeteroData):
        return data.stores[0]
    return data[model.feature_encoding["target"]]
