"""Belief propagation through ``fit`` and ``predict``."""

from functools import cache
from typing import Any

from torch import Tensor

from pyg_planetoid.collective.belief_propagation import BeliefPropagation, check_prior, check_size
from pyg_planetoid.collective.compatibility import estimate_affinity, neutral_potential
from pyg_planetoid.collective.loopy import Pairs
from pyg_planetoid.collective.node_classifier import says_nothing
from pyg_planetoid.data.labels import Labels, check_classes
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.linear import cross_entropy
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.linear import select_linear
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.train.method import Method

# ψ is raised to the power "strength". A low one makes up for loops, which count evidence twice.
ALTERNATIVES: tuple[dict[str, Any], ...] = (
    {},
    {"from_priors": False},
    {"balance": True},
    {"strength": 0.4},
    {"strength": 2.0},
)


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
    if prior is not None:
        prior = check_prior(prior, task.num_nodes, model.out_channels)
        model.fitted_prior, num_classes = prior.to(model.fitted_prior, copy=True), prior.size(1)
    elif model.use_features and task.has_features:
        # A prior must be as sure as it is right, which accuracy does not measure.
        x = model.scaler.fit(task.x, task.train, task.edges)
        fitted = select_linear(x, task.train, task.val, num_classes, measure=_log_likelihood)
        model.local.weight, model.local.bias, run.history.chosen["l2"] = fitted
        if says_nothing(model.local([x]), task.train):
            model.local.reset_parameters()
    prior = _prior(model, task)

    if model.psi is None:
        _estimate_psi(model, task, run, pairs, prior, num_classes)
    model.infer(pairs, task.num_nodes, task.train, prior)
    run.history.converged, run.history.iterations = model.converged, model.iterations


def predict(model: BeliefPropagation, task: Task) -> Tensor:
    return model.infer(Pairs.of(task.edges), task.num_nodes, task.train, _prior(model, task))


def _log_likelihood(logits: Tensor, y: Tensor) -> Tensor:
    known = y < logits.size(1)
    return -cross_entropy(logits[known].double(), y[known], multi_label=False)


def _prior(model: BeliefPropagation, task: Task) -> Tensor | None:
    if len(model.fitted_prior):
        rows = None if task.alignment is None else task.n_id
        return model.fitted_prior if rows is None else model.fitted_prior.to(rows.device)[rows]
    if not model.local.num_classes:
        return None
    return model.local([model.scaler(task.x.to(model.fitted_prior.device))])


def _estimate_psi(
    model: BeliefPropagation, task: Task, run: Run, pairs: Pairs, prior: Tensor | None, size: int
) -> None:
    """Tries each of ``ALTERNATIVES`` in turn, and keeps those that validate better.

    With no labels to validate, it only balances the messages if a few classes take all nodes.
    """

    @cache
    def affinity(from_priors: bool) -> Tensor:
        hints = prior if from_priors else None
        return estimate_affinity(pairs, task.train, task.num_nodes, size, hints)

    def apply(from_priors: bool, balance: bool, strength: float) -> None:
        model.fitted_psi = neutral_potential(strength * affinity(from_priors), task.train)
        model.chosen_balance.fill_(balance)

    best: dict[str, Any] = {
        "from_priors": prior is not None,
        "balance": bool(model.balance),
        "strength": 1.0,
    }
    if (val := task.val) is not None:
        top = -1.0
        for step in run.steps(len(ALTERNATIVES), "Choosing ψ"):
            trial = best | ALTERNATIVES[step]
            if step and (trial == best or model.balance not in (None, trial["balance"])):
                continue
            apply(**trial)
            beliefs = model.infer(pairs, task.num_nodes, task.train, prior, rough=True)
            run.log(step, val_score=(value := float(score(beliefs[val.index], val.y))))
            if value > top:
                best, top = trial, value
    elif model.balance is None:
        apply(**best)
        beliefs = model.infer(pairs, task.num_nodes, task.train, prior, rough=True)
        best["balance"] = _is_taken_over(beliefs, task.train)
    apply(**best)
    run.history.chosen.update(best)


def _is_taken_over(beliefs: Tensor, labels: Labels) -> bool:
    """Whether most nodes are unlabelled, yet half the classes win fewer of them than they label."""
    known = labels.y.bincount(minlength=beliefs.size(1))
    won = beliefs.argmax(dim=1).bincount(minlength=len(known)) - known
    starved = int((won < known).sum())
    return len(beliefs) > 4 * len(labels) and 2 * starved >= int(known.count_nonzero())


PROVIDES = {"belief-prop": Method(BeliefPropagation, build, fit, predict, multi_label=False)}
