"""Belief propagation through ``fit`` and ``predict``."""

from typing import Any

from torch import Tensor

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.nn.belief_propagation import BeliefPropagation, check_prior
from pyg_planetoid.nn.collective import check_classes
from pyg_planetoid.nn.compatibility import estimate_affinity, neutral_potential
from pyg_planetoid.nn.linear import cross_entropy
from pyg_planetoid.nn.loopy import Pairs
from pyg_planetoid.train.linear import select_linear
from pyg_planetoid.train.method import Method
from pyg_planetoid.train.metrics import score
from pyg_planetoid.train.run import Run
from pyg_planetoid.train.task import Task


def build(task: Task, recipe: str, **options: Any) -> BeliefPropagation:
    sizes = {"out_channels": task.num_classes} if options.get("psi") is None else {}
    return BeliefPropagation(**sizes | options)


def fit(model: BeliefPropagation, task: Task, run: Run, *, prior: Tensor | None = None) -> None:
    """Finds the priors and ψ, unless they are given.

    Args:
        prior: φ as ``[N, C]``, in place of a classifier on the features.
    """
    num_classes = check_classes(task.train, model.out_channels or task.num_classes)
    pairs = Pairs.of(task.edges)
    if prior is not None:
        prior = check_prior(prior, task.num_nodes, model.out_channels)
        model.fitted_prior, num_classes = prior.to(model.fitted_prior, copy=True), prior.size(1)
    elif model.use_features and task.has_features:
        # A prior must be as sure as it is right, which accuracy does not measure.
        x = model.scaler.fit(task.x)
        fitted = select_linear(x, task.train, task.val, num_classes, measure=_log_likelihood)
        model.local.weight, model.local.bias, run.history.chosen["l2"] = fitted
    prior = _prior(model, task)

    if model.psi is None:
        affinity = estimate_affinity(pairs, task.train, task.num_nodes, num_classes)
        model.fitted_psi = neutral_potential(affinity, task.train)
    if model.psi is None and task.val is not None:
        _choose_strength(model, task, task.val, run, pairs, prior, affinity)
    else:
        model.infer(pairs, task.num_nodes, task.train, prior)
    run.history.converged, run.history.iterations = model.converged, model.iterations


def predict(model: BeliefPropagation, task: Task) -> Tensor:
    return model.infer(Pairs.of(task.edges), task.num_nodes, task.train, _prior(model, task))


def _log_likelihood(logits: Tensor, y: Tensor) -> Tensor:
    known = y < logits.size(1)
    return -cross_entropy(logits[known].double(), y[known], multi_label=False)


def _prior(model: BeliefPropagation, task: Task) -> Tensor | None:
    if len(model.fitted_prior):
        return model.fitted_prior
    if not model.local.num_classes:
        return None
    return model.local([model.scaler(task.x.to(model.fitted_prior.device))])


def _choose_strength(
    model: BeliefPropagation,
    task: Task,
    val: Labels,
    run: Run,
    pairs: Pairs,
    prior: Tensor | None,
    affinity: Tensor,
) -> None:
    """Raises ψ to the best power. A low one makes up for loops, which count evidence twice."""
    trials: dict[float, tuple[float, Tensor, bool | None, int]] = {}
    for step in run.steps(3, "Choosing the strength of ψ"):
        strength = (1.0, 0.5, 2.0)[step]
        if step == 2 and trials[0.5][0] > trials[1.0][0]:
            strength = 0.25
        model.fitted_psi = neutral_potential(strength * affinity, task.train)
        beliefs = model.infer(pairs, task.num_nodes, task.train, prior)
        value = float(score(beliefs[val.index], val.y))
        trials[strength] = value, model.fitted_psi, model.converged, model.iterations
        run.log(step, val_score=value)
    run.history.chosen["strength"] = best = max(trials, key=lambda strength: trials[strength][0])
    _, model.fitted_psi, model.converged, model.iterations = trials[best]


PROVIDES = {"belief-prop": Method(BeliefPropagation, build, fit, predict, multi_label=False)}
