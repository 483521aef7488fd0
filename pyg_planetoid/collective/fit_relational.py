"""The relational classifier through ``fit`` and ``predict``."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.collective.relational_classifier import RelationalClassifier
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.train.method import Method

ALPHAS = (1.0, 0.99, 0.9, 0.5)
NUM_FOLDS = 3


def build(task: Task, recipe: str, **options: Any) -> RelationalClassifier:
    return RelationalClassifier(**{"out_channels": task.num_classes, **options})


def fit(model: RelationalClassifier, task: Task, run: Run) -> None:
    """Keeps the harmonic solution unless a smaller ``alpha`` is clearly better.

    With few labels on a large graph the harmonic solution is nearly the same at every node.
    """
    graph = Graph.from_edges(task.edges, undirected=True)
    records: dict[float, tuple[bool | None, int]] = {}
    if model.alpha is None and run.recipe == "default" and (folds := _folds(task)):
        scores = []
        for step in run.steps(len(ALPHAS), "Choosing alpha"):
            model.chosen_alpha.fill_(ALPHAS[step])
            scores.append(_held_out_score(model, graph, folds))
            if task.val is not None:  # that was a run on all training labels
                records[ALPHAS[step]] = model.converged, model.iterations
            run.log(step, val_score=scores[-1])
        best = max(scores)
        count = sum(len(held_out) for _, held_out in folds)
        error = (sum(s * (1 - s) for s in (best, scores[0])) / count + 1 / count**2) ** 0.5
        alpha = ALPHAS[scores.index(best)] if best - scores[0] > 2 * error else 1.0
        model.chosen_alpha.fill_(alpha)
        run.history.chosen["alpha"] = alpha
    if record := records.get(float(model.chosen_alpha)):
        model.converged, model.iterations = record
    else:
        model.infer(graph, task.train)
    run.history.converged, run.history.iterations = model.converged, model.iterations


def predict(model: RelationalClassifier, task: Task) -> Tensor:
    return model.infer(Graph.from_edges(task.edges, undirected=True), task.train)


def _folds(task: Task) -> list[tuple[Labels, Labels]]:
    """Labels to propagate and labels to score; parts of the training set if none validate."""
    if task.val is not None:
        return [(task.train, task.val)]
    labels = task.train
    if len(labels) < NUM_FOLDS:
        return []
    if not labels.multi_label:
        labels = labels[labels.y.argsort(stable=True)]
    fold = torch.arange(len(labels), device=task.device) % NUM_FOLDS
    return [(labels[fold != k], labels[fold == k]) for k in range(NUM_FOLDS)]


def _held_out_score(
    model: RelationalClassifier, graph: Graph, folds: list[tuple[Labels, Labels]]
) -> float:
    scores = [score(model.infer(graph, known)[held.index], held.y) for known, held in folds]
    return float(torch.stack(scores).mean())


PROVIDES = {"relational": Method(RelationalClassifier, build, fit, predict)}
