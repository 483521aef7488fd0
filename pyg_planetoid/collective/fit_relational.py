"""The relational classifier through ``fit`` and ``predict``."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.collective.relational_classifier import RelationalClassifier
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.selection.trials import Trials, judged_classes, tempered_log_loss, trials_of
from pyg_planetoid.train.method import Method

# Pairs of alpha and the power of the degree. The first is the harmonic solution, and wins a tie.
SETTINGS = ((1.0, 0.0), (0.99, 0.5), (0.9, 0.5), (0.5, 0.5))


def build(task: Task, recipe: str, **options: Any) -> RelationalClassifier:
    return RelationalClassifier(**{"out_channels": task.num_classes, **options})


def fit(model: RelationalClassifier, task: Task, run: Run) -> None:
    """Chooses ``alpha``, ``degree_power`` and ``balance`` by log-loss, unless ``alpha`` is given.

    With few labels on a large graph the harmonic solution is nearly the same at every node.
    """
    graph = Graph.from_edges(task.edges, undirected=True)
    record = None
    if model.alpha is None and run.recipe == "default":
        best: tuple[Any, ...] = (*SETTINGS[1], True)
        if trials := trials_of(task.train, task.val):
            _, best, record = min(_try_all(model, graph, trials, run), key=lambda t: t[0])
        _apply(model, *best)
        given = {"alpha": None, "degree_power": model.degree_power, "balance": model.balance}
        run.history.chosen.update(
            (key, value) for key, value in zip(given, best, strict=True) if given[key] is None
        )
    if record is not None and task.val is not None:  # that was a run on all training labels
        model.converged, model.iterations = record
    else:
        model.infer(graph, task.train)
    run.history.converged, run.history.iterations = model.converged, model.iterations


def predict(model: RelationalClassifier, task: Task) -> Tensor:
    return model.infer(Graph.from_edges(task.edges, undirected=True), task.train)


def _try_all(
    model: RelationalClassifier, graph: Graph, trials: Trials, run: Run
) -> Iterator[tuple[float, tuple[float, float, bool], tuple[bool | None, int]]]:
    """The loss of each setting, the setting, and how its last run ended."""
    y = judged_classes(trials)
    for step in run.steps(len(SETTINGS), "Choosing alpha"):
        alpha, power = SETTINGS[step]
        _apply(model, alpha, power, False)
        choices = [model.balance] if model.balance is not None else [False, True][: 1 + (alpha < 1)]
        parts: dict[bool, list[Tensor]] = {balance: [] for balance in choices}
        for known, held_out in trials:
            spread = model.spread(graph, known)
            for balance, part in parts.items():
                part.append(spread.probabilities(balance)[held_out.index])
        found = {balance: torch.cat(part) for balance, part in parts.items()}
        loss, balance = min((tempered_log_loss(found[b], y), b) for b in choices)
        run.log(step, val_loss=loss, val_score=score(found[balance], y))
        yield round(loss, 6), (alpha, power, balance), (model.converged, model.iterations)


def _apply(model: RelationalClassifier, alpha: float, power: float, balance: bool) -> None:
    model.chosen_alpha.fill_(alpha)
    model.chosen_power.fill_(power)
    model.chosen_balance.fill_(balance)


PROVIDES = {"relational": Method(RelationalClassifier, build, fit, predict)}
