"""DIEL: a feature classifier taught by label propagation."""

from functools import partial

import torch
from torch import Tensor

from pyg_planetoid.baselines.method import (
    baseline,
    fit_exactly,
    has_features,
    prepare,
)
from pyg_planetoid.baselines.models import DIEL
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.linear import DEFAULT_L2, fit_linear
from pyg_planetoid.propagation.harmonic import solve_harmonic
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.selection.trials import separation

# The numbers of confident nodes to try, for each seed. The first is used if no labels validate.
CONFIDENT_PER_SEED = (8, 2, 32)


def fit(
    model: DIEL, task: Task, run: Run, *, num_confident: int | None = None, l2: float | None = None
) -> None:
    """``num_confident`` nodes join the seeds, in the seeds' class shares; ``None`` chooses it."""
    counts = [len(task.train) * factor for factor in CONFIDENT_PER_SEED]
    if num_confident is not None:
        counts = [check_count("num_confident", num_confident, minimum=0)]
    x, seeds, val = prepare(model, task), task.train, task.val
    found, place = _ranked_by_propagation(task, run)

    def taught(count: int) -> Labels:
        chosen = found[place < count]
        return Labels(torch.cat([seeds.index, chosen.index]), torch.cat([seeds.y, chosen.y]))

    def validate(count: int, val: Labels) -> float:
        penalty = DEFAULT_L2 if l2 is None else l2
        weight, bias = fit_linear(x, taught(count), model.out_channels, l2=penalty)
        return float(separation(x[val.index].matmul(weight) + bias, val.y))

    count = counts[0]
    if val is not None and len(counts) > 1:
        count = max(counts, key=partial(validate, val=val))
    labels = taught(count)
    run.history.chosen["num_confident"] = len(labels) - len(seeds)
    fit_exactly(model, x, labels, task, run, l2)


def _ranked_by_propagation(task: Task, run: Run) -> tuple[Labels, Tensor]:
    """The labels that spread to nodes with features, and each one's place in the line.

    The first ``n`` places hold the surest nodes of each class, in the seeds' class shares.
    """
    seeds, graph = task.train, Graph.from_edges(task.edges, undirected=True)
    classes, y, sizes = seeds.y.unique(return_inverse=True, return_counts=True)
    values = Labels(seeds.index, y).one_hot(len(classes))
    nodes, mass, run.history.converged, run.history.iterations = solve_harmonic(
        graph, seeds.index, values, alpha=0.85, max_iterations=100, tolerance=1e-6
    )
    mass *= sizes / mass.clamp_(min=0).sum(dim=0).clamp(min=1e-30)
    top, y = mass.max(dim=1)
    lead = top - mass.scatter_(1, y[:, None], 0).amax(dim=1)

    order = ((lead > 0) & has_features(task.x)[nodes]).nonzero().view(-1)
    order = order[lead[order].argsort(descending=True, stable=True)]
    y, by_class = y[order].sort(stable=True)
    rank = torch.arange(len(y), device=y.device) - torch.searchsorted(y, y)
    return Labels(nodes[order[by_class]], classes[y]), rank * len(seeds) / sizes[y]


PROVIDES = {"diel": baseline(DIEL, fit, multi_label=False)}
