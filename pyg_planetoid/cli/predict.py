"""The ``predict`` command."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.devices import open_device
from pyg_planetoid.cli.outputs import RUN_FILES, check_outputs
from pyg_planetoid.cli.source import open_features, open_graph, open_model
from pyg_planetoid.data.alignment import seen_by
from pyg_planetoid.labelling.view import View
from pyg_planetoid.report.answers import write_predictions
from pyg_planetoid.runtime.paths import replacing
from pyg_planetoid.train import api
from pyg_planetoid.train.method import method_named, name_of
from pyg_planetoid.train.placement import tensors_on


def predict(
    console: Console, *, model: Path, out: Path, device: str, **source: Any
) -> dict[str, Any]:
    if out.is_dir() or not out.suffix:
        out /= RUN_FILES["predictions"]
    check_outputs([out], source | {"model": model})
    target = open_device(device)
    loaded = open_model(model, target)
    data = open_for(console, loaded, source)
    probabilities = api.predict(loaded, tensors_on(data, target)).cpu()
    view = View(data, model=loaded)
    with replacing(out) as (draft,):
        labels = write_predictions(draft, view, probabilities)

    new = _new_nodes(view, loaded)
    if len(new) and (blank := _count_blank(view, new)):
        console.note(
            f"{blank:,} of the new nodes {'has' if blank == 1 else 'have'} neither links nor "
            "features; their probabilities are only the model's prior"
        )
    name = name_of(loaded)
    console.say(f"Labelled {len(labels):,} nodes ({len(new):,} new) with {name}, and wrote {out}.")
    return {
        "model": name,
        "nodes": len(labels),
        "new_nodes": len(new),
        "labels": dict(Counter(labels).most_common()),
        "files": {"predictions": str(out)},
    }


def open_for(console: Console, model: Any, source: dict[str, Any], **options: Any) -> Any:
    """The graph in a saved model's terms; or a table alone, if the model needs no more."""
    if source["edges"] or source["dataset"]:
        data = open_graph(console, needs_labels=False, model=model, **source, **options)
        _check_what_is_missing(console, model, data)
        if _has_other_links(model, data):
            console.note(
                "most old nodes have other links than in the fit; unless that is meant, give all "
                "edges, old and new, with the options that train was given, such as --directed"
            )
        return data
    if not method_named(name := name_of(model)).inductive:
        raise ValueError(
            f"the model is {name}, which labels a node by its place in the graph; give the whole "
            "graph, old and new, with --edges, or train with --model planetoid-i to label from "
            "features alone"
        )
    if not source["features"] or source["labels"]:
        raise ValueError("give the new nodes with --features FILE; --labels needs --edges too")
    return open_features(model, **source)


def _check_what_is_missing(console: Console, model: Any, data: Any) -> None:
    encoding = getattr(model, "feature_encoding", None) or {}
    had_features = "columns" in encoding or any(encoding.get("types", {}).values())
    reads_features = method_named(name_of(model)).reads_features
    if had_features and reads_features and not any("x" in store for store in data.node_stores):
        raise ValueError("train was given features, which are missing here; add --features FILE")
    if not any("y" in store for store in data.node_stores):
        console.note("no node counts as known, since there are no labels; add --labels FILE")


def _has_other_links(model: Any, data: Any) -> bool:
    """Whether most old nodes that are linked to no new one have other links than in the fit."""
    with seen_by(model, data, new_nodes=True) as task:
        if (alignment := task.alignment) is None:
            return False
        old, edges = ~alignment.new, task.edges
        beside_new = torch.zeros_like(old)
        beside_new[edges.source[~old[edges.target]]] = True
        beside_new[edges.target[~old[edges.source]]] = True
        return 2 * int((alignment.neighbors_changed & ~beside_new).sum()) > int(
            (old & ~beside_new).sum()
        )


def _new_nodes(view: View, model: Any) -> np.ndarray:
    old = getattr(model, "node_names", None) or ()
    old = set(map(str, old[view.target.name] or ()) if isinstance(old, dict) else map(str, old))
    if not old:  # Without names, the old nodes come first.
        identity = getattr(model, "identity", None)
        count = identity.sizes[0] if identity else getattr(model, "num_nodes", None) or 0
        return np.arange(count if view.task.has_edges else 0, view.num_targets)
    return np.flatnonzero([name not in old for name in view.names(range(view.num_targets))])


def _count_blank(view: View, nodes: np.ndarray) -> int:
    nodes = nodes[(view.degree[nodes] == 0) & ~view.is_known.numpy()[nodes]]
    if view.columns is None or not len(nodes):
        return len(nodes)
    return int((abs(view.columns.raw(nodes)).sum(axis=1) == 0).sum())
