"""Each node's label, given or predicted: as a CSV file, and as a pandas frame."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.io.spreadsheet import write_csv
from pyg_planetoid.labelling.view import View
from pyg_planetoid.selection.scores import decide
from pyg_planetoid.train.api import predict


def with_known(view: View, probabilities: Tensor) -> Tensor:
    """The probabilities, with the known labels as given."""
    given = view.known.one_hot(probabilities.size(1)).to(probabilities.dtype)
    return probabilities.index_copy(0, view.known.index, given)


def decisions_of(view: View, answers: Tensor) -> Tensor:
    """``[N, C]`` booleans from :func:`with_known`: each node's known or predicted classes."""
    return decide(answers, view.multi_label) & (answers > 0)


def write_predictions(path: Path, view: View, probabilities: Tensor) -> list[str]:
    """Writes a row for each node, and returns the labels. A ranking is written in its order."""
    answers, nodes = with_known(view, probabilities), torch.arange(view.num_targets)
    if view.ranked_class is not None:
        nodes = answers[:, view.ranked_class].argsort(descending=True, stable=True)
    columns = {"node": view.names(nodes.tolist()), **_columns(view, answers, nodes)}
    columns["confidence"] = pa.array(columns["confidence"].astype(float)).cast(pa.decimal128(5, 4))
    titles = [f"p_{name}" for name in view.class_names(answers.size(1))]
    write_csv(path, [*columns, *titles], [*columns.values(), answers[nodes].numpy().round(6)])
    return columns["label"]


def predict_frame(model: Module, data: Data | HeteroData, *, split: int | None = None) -> Any:
    """Returns the predictions as a pandas frame, with the nodes' names as its index.

    The columns are those of ``predictions.csv``: ``label``, ``confidence``, ``source``, and
    ``p_CLASS`` for each class, which holds what :func:`predict` gives. A node with a training or
    validation label keeps it, and has the source ``given``; the others are ``predicted``.

    Args:
        model: A fitted model.
        data: The graph. Of a ``HeteroData``, only the nodes of the labelled type get a row.
        split: The column to use of masks with shape ``[N, S]``; by default that of the fit.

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

    probabilities, view = predict(model, data, split=split).cpu().float(), View(data, split, model)
    nodes, classes = torch.arange(view.num_targets), view.class_names(probabilities.size(1))
    columns = _columns(view, with_known(view, probabilities), nodes)
    columns |= {f"p_{name}": p.numpy() for name, p in zip(classes, probabilities.T, strict=True)}
    ids = view.target.names or (nodes if view.target.n_id is None else view.target.n_id).tolist()
    return pd.DataFrame(columns, pd.Index(ids, name="node"))


def _columns(view: View, answers: Tensor, nodes: Tensor) -> dict[str, Any]:
    """Several classes of a node stand between semicolons."""
    rows, classes = decisions_of(view, answers)[nodes].numpy().nonzero()
    names = pa.array(view.class_names(answers.size(1))).take(classes)
    lists = pa.ListArray.from_arrays(rows.searchsorted(np.arange(len(nodes) + 1)), names)
    return {
        "label": pc.binary_join(lists, ";").to_pylist(),
        "confidence": answers.amax(dim=1)[nodes].numpy(),
        "source": np.where(view.is_known[nodes].numpy(), "given", "predicted"),
    }
