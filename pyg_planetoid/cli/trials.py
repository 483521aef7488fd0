"""Fitting a method with some labels held out."""

import copy
import time
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.numbers import check_seed
from pyg_planetoid.data.task import Task
from pyg_planetoid.labelling.view import View
from pyg_planetoid.runtime.run import History
from pyg_planetoid.selection.estimate import HeldOut
from pyg_planetoid.selection.folds import deal_folds
from pyg_planetoid.selection.scores import ENOUGH_LABELS
from pyg_planetoid.train.api import build_model, fit, predict
from pyg_planetoid.train.method import method_named


@dataclass(frozen=True)
class Fitted:
    model: Any
    history: History
    seconds: float
    probabilities: Tensor

    def on(self, labels: Labels) -> HeldOut:
        return HeldOut(labels, self.probabilities[labels.index])


def fit_method(
    name: str,
    graph: Any,
    seed: int,
    recipe: str = "default",
    hidden: Labels | None = None,
    **options: Any,
) -> Fitted:
    """Fits a new model, for which the ``hidden`` labels do not exist."""
    if hidden is not None:
        graph = copy.copy(graph)
        store = next(store for store in graph.node_stores if "y" in store)
        store.y = store.y.index_fill(0, hidden.index.to(store.y.device), -1)
    started, is_multi_label = time.perf_counter(), Task(graph).train.multi_label
    count = max(len(graph.class_names), 1 if is_multi_label else 2)
    model = build_model(name, graph, recipe=recipe, out_channels=count)
    history = fit(model, graph, recipe=recipe, seed=seed, **options)
    probabilities = predict(model, graph).cpu()
    return Fitted(model, history, time.perf_counter() - started, probabilities)


def obstacle(name: str, view: View) -> str | None:
    """Why a method cannot run on a graph, if it cannot."""
    method = method_named(name)
    if method.needs_features and not view.task.has_features:
        return f"{name} needs node features; give --features FILE"
    if view.known.multi_label and not method.multi_label:
        return f"{name} gives each node one class, but the labels are multi-label"
    if view.only_class is not None and name != "auto":
        return (
            f"the known labels hold only the class {view.task.class_names[view.only_class]!r}; "  # type: ignore[index]
            "label some nodes of another, or let train with --model auto rank the other nodes"
        )
    return None


def held_back(view: View) -> Labels | None:
    """The test labels of a graph that comes with a split."""
    if not len(view.known):
        raise ValueError("no node has a known label; suggest says which to label first")
    test = view.labels_under("test_mask")
    return test[~view.is_known[test.index]] or None


def quarters(known: Labels, seed: int) -> list[Labels]:
    return deal_folds(known, generator=torch.Generator().manual_seed(check_seed(seed)))


def pool(parts: list[HeldOut]) -> HeldOut:
    index, order = torch.cat([part.labels.index for part in parts]).sort()
    y = torch.cat([part.labels.y for part in parts])[order]
    return HeldOut(Labels(index, y), torch.cat([part.probabilities for part in parts])[order])


def too_few_note(count: int) -> str:
    return (
        f"the estimate rests on too few labels to be trusted ({count}, where {ENOUGH_LABELS} "
        "would do)"
    )
