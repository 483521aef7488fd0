"""What the feature baselines share: their sizes, their training loop and their prediction."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.inputs.labels import Labels, check_classes
from pyg_planetoid.inputs.numbers import check_count, check_positive
from pyg_planetoid.nn.collective import class_shares
from pyg_planetoid.nn.feat import Feat
from pyg_planetoid.nn.feature_scaler import Features
from pyg_planetoid.nn.linear import ABSENT
from pyg_planetoid.nn.sparse_rows import SparseRows
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.train.chunks import in_chunks
from pyg_planetoid.train.linear import L2_GRID, select_linear
from pyg_planetoid.train.method import Method
from pyg_planetoid.train.metrics import score
from pyg_planetoid.train.task import Task

BATCH_SIZE = 1024
NUM_PAIRS = 2**18
VALIDATION_INTERVAL = 10
WEIGHT_DECAYS = (1e-4, 1e-3, 1e-5, 1e-7)

Penalty = Callable[[Features, Tensor], Tensor]


def baseline(cls: type[Feat], fit: Callable[..., None], *, multi_label: bool = True) -> Method:
    traits = {"needs_features": True, "inductive": True, "multi_label": multi_label}
    return Method(cls, partial(_build, cls), fit, _predict, **traits)


def prepare(model: Feat, task: Task) -> Features:
    """Checks that ``model`` suits the task, and returns the scaled features."""
    check_classes(task.train, model.out_channels)
    model.linear_layers()[0].materialize(task.x.size(1))
    model.multi_label.fill_(task.train.multi_label)
    return model.scaler.fit(task.x)


def has_features(x: Tensor) -> Tensor:
    """Which rows hold anything but zeros, ``[N]``."""
    return SparseRows.of(x).filled().to(x.device)


def linked_nodes(task: Task, run: Run) -> Tensor:
    """``[2, P]`` nodes with features, linked by an edge or through one node that has none."""
    graph, featured = Graph.from_edges(task.edges, undirected=True), has_features(task.x)
    starts = (featured & (graph.degree() > 0)).nonzero().view(-1)
    if len(starts):
        starts = starts[torch.randint(len(starts), (NUM_PAIRS,), device=starts.device)]
    start, near, far = RandomWalker(graph).walk(starts, 2, seed=run.seed).t()
    end = near.where(featured[near], far)
    return torch.stack([start, end])[:, featured[end] & (start != end)]


def fit_exactly(
    model: Feat, x: Features, labels: Labels, task: Task, run: Run, l2: float | None
) -> None:
    """Solves for the weights of a linear model with no extra loss."""
    (layer,) = model.linear_layers()
    penalties = L2_GRID if l2 is None else (l2,)
    fitted = select_linear(x, labels, task.val, model.out_channels, penalties)
    layer.weight.data, layer.bias.data, run.history.chosen["l2"] = fitted


def fit_with_penalty(
    model: Feat,
    task: Task,
    run: Run,
    penalty: Penalty,
    examples: Tensor,
    *,
    grid: tuple[float, ...],
    lr: float,
    penalty_weight: float | None = None,
    weight_decay: float | None = None,
    num_steps: int = 150,
) -> None:
    """Minimises the label loss plus a weighted penalty, and keeps what validates best.

    Args:
        penalty: From the features and a batch of ``examples`` to a loss.
        examples: Nodes or pairs of nodes, along the last dimension.
        grid: The weights of the penalty to try. The first is used if no labels validate.
        lr: Adam's first learning rate, which falls to 0.
        penalty_weight: The weight of the penalty; ``None`` chooses it.
        weight_decay: The L2 penalty on the weights; ``None`` chooses it.
        num_steps: The steps for each setting.
    """
    weights = _candidates("penalty_weight", penalty_weight, grid)
    decays = _candidates("weight_decay", weight_decay, WEIGHT_DECAYS)
    settings = list(product(weights, decays))[: 1 if task.val is None else None]
    lr, num_steps = check_positive("lr", lr), check_count("num_steps", num_steps)
    x, best, kept = prepare(model, task), -1.0, None

    for total in run.steps(len(settings) * num_steps, "Training"):
        (weight, decay), step = settings[total // num_steps], total % num_steps
        if step == 0:
            optimizer = _restart(model, task, decay)
        for group in optimizer.param_groups:
            group["lr"] = lr * min(1, 2 * (1 - step / num_steps))

        labels = task.train
        loss = model.label_loss(x, labels[_batch(labels.index)])
        if examples.numel():
            # Until the labels have shaped the model, the penalty would only fix its first guess.
            ramp = min(1, 3 * step / num_steps)
            loss = loss + ramp * weight * penalty(x, examples[..., _batch(examples)])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

        if (num_steps - 1 - step) % VALIDATION_INTERVAL == 0:
            run.log(total, loss=loss)
            if task.val is not None:
                value = float(score(_outputs(model, model.layers, x, task.val.index), task.val.y))
                run.log(total, val_score=value)
                if value >= best:
                    best, kept = value, deepcopy(model.layers.state_dict())
                    run.history.chosen.update(penalty_weight=weight, weight_decay=decay, step=step)
    if kept is not None:
        model.layers.load_state_dict(kept)
    run.history.iterations = len(settings) * num_steps


def _candidates(name: str, value: float | None, grid: tuple[float, ...]) -> tuple[float, ...]:
    return grid if value is None else (check_positive(name, value, or_zero=True),)


def _restart(model: Feat, task: Task, weight_decay: float) -> torch.optim.Optimizer:
    layers = model.linear_layers()
    for layer in layers:
        layer.reset_parameters()
    # Random output weights would be a first guess, which the penalty then holds on to.
    layers[-1].weight.data.zero_()
    layers[-1].bias.data[class_shares(task.train, model.out_channels) == 0] = ABSENT
    groups: list[dict[str, Any]] = [
        {"params": [layer.weight for layer in layers], "weight_decay": weight_decay},
        {"params": [layer.bias for layer in layers]},
    ]
    return torch.optim.Adam(groups, fused=True)


def _batch(examples: Tensor) -> Tensor:
    """Positions along the last dimension: all if they are few, or else a sample."""
    if (count := examples.size(-1)) <= BATCH_SIZE:
        return torch.randperm(count, device=examples.device)
    return torch.randint(count, (BATCH_SIZE,), device=examples.device)


def _outputs(model: Feat, head: Callable[[Features], Tensor], x: Features, rows: Tensor) -> Tensor:
    return in_chunks(model, lambda chunk: head(x[chunk]), rows)


def _build(cls: type[Feat], task: Task, recipe: str, **options: Any) -> Feat:
    return cls(**{"in_channels": task.x.size(1), "out_channels": task.num_classes, **options})


def _predict(model: Feat, task: Task) -> Tensor:
    device = model.multi_label.device
    x, rows = model.scaler(task.x.to(device)), torch.arange(task.num_nodes, device=device)
    return _outputs(model, model.probabilities, x, rows).to(task.device)
