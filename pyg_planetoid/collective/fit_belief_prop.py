"""Belief propagation through ``fit`` and ``predict``."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.collective.belief_propagation import BeliefPropagation, check_prior, check_size
from pyg_planetoid.collective.compatibility import estimate_affinity, neutral_potential
from pyg_planetoid.collective.loopy import Pairs
from pyg_planetoid.collective.node_classifier import LinearClassifier, says_nothing
from pyg_planetoid.collective.pseudo_labels import MAX_DRIFT, drift
from pyg_planetoid.data.labels import Labels, check_classes
from pyg_planetoid.data.task import Task
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.linear import select_linear
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.selection.trials import (
    judged_classes,
    log_likelihood,
    tempered_log_loss,
    trials_of,
)
from pyg_planetoid.train.method import Method

# ψ is raised to the power "strength". A low one makes up for loops, which count evidence twice.
ALTERNATIVES: tuple[dict[str, Any], ...] = (
    {},
    {"balance": True},
    {"from_priors": False},
    {"strength": 0.4},
    {"strength": 2.0},
)
_AGAINST_TAKEOVER = 3  # the first of those


def build(task: Task, recipe: str, **options: Any) -> BeliefPropagation:
    sizes: dict[str, Any] = {"out_channels": task.num_classes} if options.get("psi") is None else {}
    return BeliefPropagation(**sizes | options)


def fit(model: BeliefPropagation, task: Task, run: Run, *, prior: Tensor | None = None) -> None:
    """Finds the priors and ψ, unless they are given.

    Args:
        prior: φ as ``[N, C]``, in place of a classifier on the features.
    """
    num_classes = check_classes(task.train, model.out_channels or task.num_classes)
    pairs = Pairs.of(task.edges)
    check_size(pairs, task.num_nodes, task.train, num_classes)
    x = None
    if prior is not None:
        prior = check_prior(prior, task.num_nodes, model.out_channels)
        model.fitted_prior, num_classes = prior.to(model.fitted_prior, copy=True), prior.size(1)
    elif model.use_features and task.has_features:
        x = model.scaler.fit(task.x, task.train, task.edges)
        fitted = select_linear(x, task.train, task.val, num_classes, measure=log_likelihood)
        model.local.weight, model.local.bias, run.history.chosen["l2"] = fitted
        if says_nothing(model.local([x]), task.train):
            model.local.reset_parameters()
    prior = _prior(model, task)

    def prior_from(known: Labels) -> Tensor | None:
        """A classifier that has seen held-out labels would give them away."""
        if known is task.train or x is None or prior is None:
            return prior
        local = LinearClassifier().to(task.device)
        local.fit([x[known.index]], known.y, num_classes, run.history.chosen["l2"])
        return local([x])

    if model.psi is None:
        _estimate_psi(model, task, run, pairs, prior_from, num_classes)
    model.infer(pairs, task.num_nodes, task.train, prior)
    run.history.converged, run.history.iterations = model.converged, model.iterations


def predict(model: BeliefPropagation, task: Task) -> Tensor:
    return model.infer(Pairs.of(task.edges), task.num_nodes, task.train, _prior(model, task))


def _prior(model: BeliefPropagation, task: Task) -> Tensor | None:
    if len(model.fitted_prior):
        rows = None if task.alignment is None else task.n_id
        return model.fitted_prior if rows is None else model.fitted_prior.to(rows.device)[rows]
    if not model.local.num_classes:
        return None
    return model.local([model.scaler(task.x.to(model.fitted_prior.device))])


def _estimate_psi(
    model: BeliefPropagation,
    task: Task,
    run: Run,
    pairs: Pairs,
    prior_from: Callable[[Labels], Tensor | None],
    size: int,
) -> None:
    """Tries each of ``ALTERNATIVES`` in turn, and keeps those that lower the held-out log-loss.

    Without validation labels each costs a run for every fold. So it then tries only those against
    a class that takes over, and only if one seems to.
    """
    trials = trials_of(task.train, task.val)
    affinities: dict[tuple[int, bool], Tensor] = {}

    def apply(known: Labels, from_priors: bool, balance: bool, strength: float) -> Tensor | None:
        prior = prior_from(known)
        if (key := (id(known), from_priors)) not in affinities:
            hints = prior if from_priors else None
            affinities[key] = estimate_affinity(pairs, known, task.num_nodes, size, hints)
        model.fitted_psi = neutral_potential(strength * affinities[key], known)
        model.chosen_balance.fill_(balance)
        return prior

    def beliefs(known: Labels, setting: dict[str, Any]) -> Tensor:
        return model.infer(pairs, task.num_nodes, known, apply(known, **setting), rough=True)

    prior, least, count = prior_from(task.train), math.inf, len(ALTERNATIVES)
    best: dict[str, Any] = {
        "from_priors": prior is not None,
        "balance": bool(model.balance),
        "strength": 1.0,
    }
    if task.val is None:
        found, count = beliefs(task.train, best), 0
        if trials and drift(found, None, task.train) > 2 * MAX_DRIFT:
            count = _AGAINST_TAKEOVER
        elif not trials and model.balance is None:
            best["balance"] = _is_taken_over(found, task.train)
    for step in run.steps(count, "Choosing ψ") if count else ():
        trial = best | ALTERNATIVES[step]
        if step and (trial == best or model.balance not in (None, trial["balance"])):
            continue
        found = torch.cat([beliefs(known, trial)[held_out.index] for known, held_out in trials])
        loss = tempered_log_loss(found, y := judged_classes(trials))
        run.log(step, val_loss=loss, val_score=score(found, y))
        if loss < least:
            best, least = trial, loss
    apply(task.train, **best)
    run.history.chosen.update(best)


def _is_taken_over(beliefs: Tensor, labels: Labels) -> bool:
    """Whether most nodes are unlabelled, yet half the classes win fewer of them than they label."""
    known = labels.y.bincount(minlength=beliefs.size(1))
    won = beliefs.argmax(dim=1).bincount(minlength=len(known)) - known
    starved = int((won < known).sum())
    return len(beliefs) > 4 * len(labels) and 2 * starved >= int(known.count_nonzero())


PROVIDES = {
    "belief-prop": Method(
        BeliefPropagation, build, fit, predict, reads_features=True, multi_label=False
    )
}
