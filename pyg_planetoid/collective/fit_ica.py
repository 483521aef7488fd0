"""Iterative classification through ``fit`` and ``predict``."""

from typing import Any

from torch import Tensor

from pyg_planetoid.collective.ica_search import search
from pyg_planetoid.collective.iterative_classifier import IterativeClassifier
from pyg_planetoid.data.task import Task
from pyg_planetoid.propagation.neighbor_summary import Neighborhoods
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.train.method import Method


def build(task: Task, recipe: str, **options: Any) -> IterativeClassifier:
    published = {"num_rounds": 1, "mix": 0.0} if recipe == "paper" else {}
    return IterativeClassifier(**{"out_channels": task.num_classes, **published, **options})


def fit(model: IterativeClassifier, task: Task, run: Run) -> None:
    inputs = model.prepare(task.x if task.has_features else None, task.train, task.edges)
    search(model, inputs, Neighborhoods(task.edges, model.directed), task.train, task.val, run)
    run.history.converged, run.history.iterations = model.converged, model.iterations


def predict(model: IterativeClassifier, task: Task) -> Tensor:
    if not model.joint.num_classes:
        raise ValueError("'model' has not been trained; call fit() first")
    model.to(task.device)
    inputs = model.prepare(task.x if model.local.num_classes else None)
    return model.infer(inputs, Neighborhoods(task.edges, bool(model.is_directed)), task.train)


PROVIDES = {"ica": Method(IterativeClassifier, build, fit, predict, reads_features=True)}
