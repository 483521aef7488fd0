"""What the feature baselines share: their sizes, their inputs and their prediction."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.baselines.models import Feat
from pyg_planetoid.data.feature_scaler import Features
from pyg_planetoid.data.features import check_columns
from pyg_planetoid.data.labels import Labels, check_classes
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.chunks import in_chunks
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.selection.linear import L2_GRID, select_linear
from pyg_planetoid.train.method import Method

NUM_PAIRS = 2**18


def baseline(cls: type[Feat], fit: Callable[..., None], *, multi_label: bool = True) -> Method:
    traits: Any = {"needs_features": True, "inductive": True, "multi_label": multi_label}
    return Method(cls, partial(_build, cls), fit, _predict, **traits)


def prepare(model: Feat, task: Task) -> Features:
    """Checks that ``model`` suits the task, and returns the scaled features."""
    check_classes(task.train, model.out_channels)
    model.linear_layers()[0].materialize(task.x.size(1))
    model.multi_label.fill_(task.train.multi_label)
    return model.scaler.fit(task.x, task.train)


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


def _build(cls: type[Feat], task: Task, recipe: str, **options: Any) -> Feat:
    sizes = {"in_channels": check_columns(task.x).size(1), "out_channels": task.num_classes}
    return cls(**sizes | options)


def _predict(model: Feat, task: Task) -> Tensor:
    device = model.multi_label.device
    x, rows = model.scaler(task.x.to(device)), torch.arange(task.num_nodes, device=device)
    return in_chunks(model, lambda chunk: model.probabilities(x[chunk]), rows).to(task.device)
