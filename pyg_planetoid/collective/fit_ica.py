"""Iterative classification through ``fit`` and ``predict``."""

from copy import deepcopy
from typing import Any

from torch import Tensor

from pyg_planetoid.collective.iterative_classifier import (
    DEFAULT_SUMMARY_WEIGHT,
    IterativeClassifier,
)
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.linear import DEFAULT_L2
from pyg_planetoid.propagation.neighbor_summary import Neighborhoods
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.linear import select_linear
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.train.method import Method

SUMMARY_WEIGHTS = (DEFAULT_SUMMARY_WEIGHT, 0.25, 1.0)


def build(task: Task, recipe: str, **options: Any) -> IterativeClassifier:
    published = {"num_rounds": 1} if recipe == "paper" else {}
    return IterativeClassifier(**{"out_channels": task.num_classes, **published, **options})


def fit(model: IterativeClassifier, task: Task, run: Run) -> None:
    """Chooses the penalty, the weight of the summaries and the round on the validation labels."""
    num_classes, val = model.num_classes(task.train), task.val
    graphs = Neighborhoods(task.edges, model.directed)
    inputs = model.prepare(task.x if task.has_features else None, task.train, task.edges)
    is_tuned = val is not None and model.classifier is None
    l2 = model.l2
    if l2 is None:
        l2 = (
            select_linear(inputs[0], task.train, val, num_classes)[2]
            if is_tuned and inputs
            else DEFAULT_L2
        )

    best, step = -1.0, 0
    for choice in run.steps(len(SUMMARY_WEIGHTS) if is_tuned else 1, "Training"):
        weight = SUMMARY_WEIGHTS[choice]
        for done, found in enumerate(model.learn(inputs, graphs, task.train, l2, weight), start=1):
            value = done if val is None else float(score(found[val.index], val.y))
            if val is not None:
                run.log(step := step + 1, val_score=value)
            if value > best:
                best, kept = value, deepcopy((model.local, model.joint))
                run.history.chosen.update(num_rounds=done)
                if model.classifier is None:
                    run.history.chosen.update(l2=l2, summary_weight=weight)
                run.history.converged, run.history.iterations = model.converged, model.iterations
    model.local, model.joint = kept
    model.converged, model.iterations = run.history.converged, run.history.iterations


def predict(model: IterativeClassifier, task: Task) -> Tensor:
    if not model.joint.num_classes:
        raise ValueError("'model' has not been trained; call fit() first")
    model.to(task.device)
    inputs = model.prepare(task.x if model.local.num_classes else None)
    return model.infer(inputs, Neighborhoods(task.edges, bool(model.is_directed)), task.train)


PROVIDES = {"ica": Method(IterativeClassifier, build, fit, predict)}
