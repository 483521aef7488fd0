"""Fitting a method with some labels held out."""

import copy
import time
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask

from pyg_planetoid.data.labels import Labels, select_labels
from pyg_planetoid.data.numbers import check_seed
from pyg_planetoid.report.result import HeldOut
from pyg_planetoid.runtime.run import History
from pyg_planetoid.selection.scores import ENOUGH_LABELS
from pyg_planetoid.train.api import build_model, fit, predict
from pyg_planetoid.train.method import method_named

FOLDS = 4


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
    graph: Data,
    num_classes: int,
    seed: int,
    recipe: str = "default",
    hidden: Labels | None = None,
    **options: Any,
) -> Fitted:
    """Fits a new model, for which the ``hidden`` labels do not exist."""
    if hidden is not None:
        graph = copy.copy(graph)
        graph.y = graph.y.index_fill(0, hidden.index.to(graph.y.device), -1)
    started = time.perf_counter()
    model = build_model(name, graph, recipe=recipe, out_channels=num_classes)
    history = fit(model, graph, recipe=recipe, seed=seed, **options)
    probabilities = predict(model, graph).cpu()
    return Fitted(model, history, time.perf_counter() - started, probabilities)


def obstacle(name: str, data: Data) -> str | None:
    """Why a method cannot run on ``data``, if it cannot."""
    method = method_named(name)
    if method.needs_features and data.x is None:
        return f"{name} needs node features; give --features FILE"
    if data.y.dim() == 2 and not method.multi_label:
        return f"{name} gives each node one class, but the labels are multi-label"
    return None


def split_labels(data: Data) -> tuple[Labels, Labels | None]:
    """The labels that a model may see, and the test labels of a graph that comes with a split."""

    def mask(key: str) -> Tensor:
        value = getattr(data, key, torch.zeros(data.num_nodes, dtype=torch.bool))
        return index_to_mask(select_labels(data.y, value, name=key).index, data.num_nodes)

    seen = mask("train_mask") | mask("val_mask")
    known, test = (select_labels(data.y, m) for m in (seen, mask("test_mask") & ~seen))
    if not known.multi_label and len(known.y.unique()) < 2:
        found = f"only the class {data.class_names[known.y[0]]!r}" if len(known) else "no class"
        raise ValueError(f"the known labels hold {found}; label some nodes of at least two")
    return known, test if len(test) else None


def deal_folds(known: Labels, seed: int) -> list[Labels]:
    """Deals the labels, class by class, into quarters. The only label of a class is in none."""
    order = torch.randperm(len(known), generator=torch.Generator().manual_seed(check_seed(seed)))
    classes = known.y
    if known.multi_label:  # Each node counts for its rarest class.
        classes = (known.y / known.y.sum(dim=0).clamp(min=1)).argmax(dim=1)
    order = order[classes[order].argsort(stable=True)]
    order = order[classes.bincount()[classes[order]] > 1]
    return [known[order[start::FOLDS].sort().values] for start in range(min(FOLDS, len(order)))]


def pool(parts: list[HeldOut]) -> HeldOut:
    index, order = torch.cat([part.labels.index for part in parts]).sort()
    y = torch.cat([part.labels.y for part in parts])[order]
    return HeldOut(Labels(index, y), torch.cat([part.probabilities for part in parts])[order])


def too_few_note(count: int) -> str:
    return (
        f"the estimate rests on too few labels to be trusted ({count}, where {ENOUGH_LABELS} "
        "would do)"
    )
