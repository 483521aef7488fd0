"""The ``suggest`` and ``explain`` commands."""

import csv
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.devices import open_device
from pyg_planetoid.cli.outputs import check_outputs
from pyg_planetoid.cli.predict import open_for
from pyg_planetoid.cli.source import open_graph, open_model
from pyg_planetoid.io.spreadsheet import write_csv
from pyg_planetoid.labelling.explain import Explainer
from pyg_planetoid.labelling.likeness import Likeness
from pyg_planetoid.labelling.suggest import pick
from pyg_planetoid.labelling.view import View
from pyg_planetoid.runtime.paths import replacing
from pyg_planetoid.train.api import predict
from pyg_planetoid.train.method import name_of
from pyg_planetoid.train.placement import tensors_on


def suggest(
    console: Console,
    *,
    model: Path | None,
    k: int,
    find: str | None,
    kind: str | None,
    seed: int,
    out: Path | None,
    device: str,
    **source: Any,
) -> dict[str, Any]:
    out = out or next(p for n in count(1) if not (p := Path(f"to-label-{n}.csv")).exists())
    check_outputs([out], source | {"model": model})
    if out.exists() and not _is_blank(out):
        raise ValueError(f"{out} may hold labels, which would be lost; choose another --out")
    if find is not None and model is None:
        raise ValueError("--find needs a model: run train first, and give its folder with --model")
    view, probabilities, _ = _open(console, model, device, source, kind)
    nodes = pick(view, Likeness(view), probabilities, k, find=find, seed=seed)
    if not len(nodes):
        raise ValueError("every node has a label")

    names = view.names(nodes.tolist())
    columns: dict[str, Any] = {"node": names, "label": [""] * len(names)}
    if probabilities is not None:
        columns |= _guesses(view, probabilities[nodes], find)
    columns["about"] = view.hints(nodes.numpy())
    with replacing(out) as (draft,):
        write_csv(draft, columns, list(columns.values()))
    console.say(f"Wrote {len(names):,} nodes to {out}, the most useful first.")
    console.say(f"Fill in the column 'label' where you can, and train with --labels {out} added.")
    return {"nodes": names, "files": {"suggestions": str(out)}}


def explain(
    console: Console, *, nodes: tuple[str, ...], model: Path, top: int, device: str, **source: Any
) -> dict[str, Any]:
    view, probabilities, method = _open(console, model, device, source)
    assert probabilities is not None
    rows = np.array([view.node_number(node) for node in nodes])
    found = {}
    for why in Explainer(view, probabilities, method)(rows, top):
        console.say(f"\n{why}")
        found[why.name] = {
            "label": why.class_names[why.predicted],
            "probabilities": dict(zip(why.class_names, why.probabilities.tolist(), strict=True)),
            "given": why.given,
            "labels": [asdict(label) | {"node": label.name} for label in why.labels],
            "features": list(map(asdict, why.features)),
            "fidelity": why.fidelity,
            "note": why.note,
        }
    return {"explanations": found}


def _open(
    console: Console,
    path: Path | None,
    device: str,
    source: dict[str, Any],
    kind: str | None = None,
) -> tuple[View, Tensor | None, str | None]:
    """The graph, and with a model its probabilities and its method's name."""
    target = open_device(device)
    if path is not None:
        model = open_model(path, target)
        data = open_for(console, model, source, cells=True)
        view = View(data, model=model)
        if kind is not None and not (view.task.is_typed and kind == view.target.name):
            labelled = f"{view.target.name} nodes" if view.task.is_typed else "nodes without types"
            raise ValueError(f"--type {kind} does not fit the model, which labels {labelled}")
        return view, predict(model, tensors_on(data, target)).cpu(), name_of(model)
    data = open_graph(console, needs_labels=False, cells=True, **source)
    if kind is not None:
        if kind not in (kinds := getattr(data, "node_types", [])):
            raise ValueError(f"--type {kind} is none of the graph's types of node, {kinds}")
        data[kind].y = data[kind].get("y", torch.full((data[kind].num_nodes,), -1))
    return View(data), None, None


def _guesses(view: View, probabilities: Tensor, find: str | None) -> dict[str, Any]:
    classes = view.class_names(probabilities.size(1))
    values, ranked = probabilities.topk(min(2, len(classes)))
    guesses = [[classes[c] for c in column] for column in ranked.T.tolist()]
    columns = {"guess": guesses[0], "probability": values[:, 0].numpy().round(3)}
    if find is not None:
        return columns | {"chance_to_find": probabilities[:, classes.index(find)].numpy().round(3)}
    return columns | {"second_guess": guesses[-1]}


def _is_blank(path: Path) -> bool:
    """Whether a file is one of suggestions in which nothing has been filled in."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        if not file.readline().startswith("node,label,"):
            return not path.stat().st_size
        try:
            return not any(any(row[1:2]) for row in csv.reader(file))
        except csv.Error:
            return False
