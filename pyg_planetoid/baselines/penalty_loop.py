"""The training loop of the feature baselines that add a penalty to the loss on the labels."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from itertools import product
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.baselines.method import prepare
from pyg_planetoid.baselines.models import Feat
from pyg_planetoid.data.feature_scaler import Features
from pyg_planetoid.data.labels import Labels, check_scores
from pyg_planetoid.data.numbers import check_count, check_positive
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.chunks import in_chunks
from pyg_planetoid.nn.layers import InputLinear
from pyg_planetoid.nn.linear import ABSENT
from pyg_planetoid.propagation.collective import class_shares
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.selection.trials import tempered_log_loss

BATCH_SIZE = 1024
VALIDATION_INTERVAL = 10
WEIGHT_DECAYS = (1e-4, 1e-3, 1e-5, 1e-7)
#: Each step passes over all weights, so only the commonest sparse columns learn, beside those of
#: the labelled nodes: this many, or as many as have ``MAX_WEIGHTS`` if that is more.
MAX_COLUMNS, MAX_WEIGHTS = 2**16, 2**23

Penalty = Callable[[Features, Tensor], Tensor]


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
    """Minimises the label loss plus a weighted penalty, and keeps the best validation log-loss.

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
    labels, val, layers = task.train, task.val, model.linear_layers()

    batch = min(max(len(labels), examples.size(-1)), BATCH_SIZE)
    check_scores(batch, model.out_channels, task.device, copies=3)
    with _narrowed(layers[0], prepare(model, task), labels) as x:
        groups: list[dict[str, Any]] = [
            {"params": [layer.weight for layer in layers]},
            {"params": [layer.bias for layer in layers]},
        ]
        optimizer = torch.optim.Adam(groups, fused=True)
        best, kept = {"loss": math.inf}, deepcopy(model.layers)
        keep = [model.layers, optimizer, best, kept]
        for total in run.steps(len(settings) * num_steps, "Training", keep):
            (weight, decay), step = settings[total // num_steps], total % num_steps
            if step == 0:
                _restart(model, optimizer, labels, decay)
            for group in optimizer.param_groups:
                group["lr"] = lr * min(1, 2 * (1 - step / num_steps))

            loss = model.label_loss(x, labels[_batch(labels.index)])
            if examples.numel():
                # Until the labels have shaped the model, a penalty would only fix its first guess.
                ramp = min(1, 3 * step / num_steps)
                loss = loss + ramp * weight * penalty(x, examples[..., _batch(examples)])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

            if (num_steps - 1 - step) % VALIDATION_INTERVAL:
                continue
            run.log(total, loss=loss)
            if val is not None:
                found = in_chunks(model, lambda rows: model.probabilities(x[rows]), val.index)
                value = tempered_log_loss(found, val.y)
                run.log(total, val_loss=value, val_score=score(found, val.y))
                if value <= best["loss"]:
                    best["loss"] = value
                    kept.load_state_dict(model.layers.state_dict())
                    run.history.chosen.update(penalty_weight=weight, weight_decay=decay, step=step)
        if val is not None:
            model.layers.load_state_dict(kept.state_dict())
    run.history.iterations = len(settings) * num_steps


@contextmanager
def _narrowed(layer: InputLinear, x: Features, labels: Labels) -> Iterator[Features]:
    """Within this, ``layer`` and the features have only the columns that learn; others get 0."""
    limit = max(MAX_COLUMNS, MAX_WEIGHTS // layer.out_channels)
    if x.width <= limit or not isinstance(words := x.words, SparseRows):
        yield x
        return
    counts = words.col.bincount(minlength=x.width)
    learns = torch.zeros_like(counts, dtype=torch.bool)
    commonest = counts.argsort(descending=True, stable=True)[:limit]
    for columns in (commonest, words[labels.index].without_unused_columns()[0], x.columns):
        learns[columns.to(learns.device)] = True
    used = learns.nonzero().view(-1).to(x.columns.device)
    slot = learns.cumsum(0, dtype=torch.int32).sub_(1).clamp_(min=0)
    value = words.value * learns.index_select(0, words.col)
    words = SparseRows(words.rowptr, slot.index_select(0, words.col), value, len(used))

    whole = layer.weight
    layer.weight = torch.nn.Parameter(whole.detach()[used])
    try:
        yield replace(x, words=words, columns=torch.searchsorted(used, x.columns), width=len(used))
        whole.detach().zero_().index_copy_(0, used, layer.weight.detach())
    finally:
        layer.weight = whole


def _candidates(name: str, value: float | None, grid: tuple[float, ...]) -> tuple[float, ...]:
    return grid if value is None else (check_positive(name, value, or_zero=True),)


def _restart(model: Feat, optimizer: torch.optim.Optimizer, labels: Labels, decay: float) -> None:
    layers = model.linear_layers()
    for layer in layers:
        layer.reset_parameters()
    # Random output weights would be a first guess, which the penalty then holds on to.
    layers[-1].weight.data.zero_()
    layers[-1].bias.data[class_shares(labels, model.out_channels) == 0] = ABSENT
    optimizer.state.clear()
    optimizer.param_groups[0]["weight_decay"] = decay


def _batch(examples: Tensor) -> Tensor:
    """Positions along the last dimension: all if they are few, or else a sample."""
    if (count := examples.size(-1)) <= BATCH_SIZE:
        return torch.randperm(count, device=examples.device)
    return torch.randint(count, (BATCH_SIZE,), device=examples.device)
