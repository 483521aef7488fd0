"""The ``predict`` command."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from torch import Tensor
from torch_geometric.data import Data

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.outputs import RUN_FILES, check_outputs
from pyg_planetoid.cli.source import open_device, open_model
from pyg_planetoid.io.read_graph import read_features
from pyg_planetoid.io.spreadsheet import write_csv
from pyg_planetoid.report.result import name_labels
from pyg_planetoid.runtime.paths import replacing
from pyg_planetoid.train import api
from pyg_planetoid.train.method import method_named, name_of


def predict(
    console: Console, *, model: Path, features: Path, encoding: str, out: Path, device: str
) -> dict[str, Any]:
    if out.is_dir() or not out.suffix:
        out /= RUN_FILES["predictions"]
    check_outputs([out], {"model": model, "features": features})
    target = open_device(device)
    loaded = open_model(model, target)
    if not method_named(name := name_of(loaded)).inductive:
        raise ValueError(
            f"the model in {model} is {name}, which knows only the nodes that it was trained with "
            "(their labels are in predictions.csv); to label new nodes from their features, "
            "train with --model planetoid-i"
        )
    new = read_features(features, loaded, encoding=encoding)
    probabilities = api.predict(loaded, Data(x=new.x.to(target))).cpu()
    classes = loaded.class_names or list(map(str, range(probabilities.size(1))))
    multi_label = bool(loaded.multi_label)
    with replacing(out) as (draft,):
        labels = write_predictions(draft, new.node_names, classes, probabilities, multi_label)
    console.say(f"Labelled {len(labels):,} nodes with {name}, and wrote {out}.")
    return {
        "model": name,
        "nodes": len(labels),
        "labels": dict(Counter(labels).most_common()),
        "files": {"predictions": str(out)},
    }


def write_predictions(
    path: Path,
    nodes: list[str],
    classes: list[str],
    probabilities: Tensor,
    multi_label: bool,
    known: Tensor | None = None,
) -> list[str]:
    """Writes a row for each node, and returns the labels."""
    labels = name_labels(probabilities, classes, multi_label)
    confidence = pa.array(probabilities.amax(dim=1).double().numpy()).cast(pa.decimal128(5, 4))
    columns = {"node": nodes, "label": labels, "confidence": confidence}
    if known is not None:
        columns["source"] = np.where(known.numpy(), "given", "predicted")
    titles = [f"p_{name}" for name in classes]
    shares = probabilities.double().numpy().round(6).astype(np.float32)
    write_csv(path, [*columns, *titles], [*columns.values(), shares])
    return labels
