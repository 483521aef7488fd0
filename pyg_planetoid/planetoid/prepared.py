"""A Planetoid model, made ready for a recipe."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from pyg_planetoid.data.region import FitLabels
from pyg_planetoid.data.streamed_features import learn_features, rows_of
from pyg_planetoid.data.task import Task
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.runtime.ranks import seed_generators
from pyg_planetoid.runtime.run import Run


@contextmanager
def prepared(model: PlanetoidModel, task: Task, run: Run) -> Iterator[Any]:
    """Within this the model is ready to train on the run's device; it gives the scaled features."""
    if isinstance(model, TransductiveModel):
        model.check_size(task.num_nodes)
        task.check_whole()
    task.check_classes(model.out_channels)
    model.multi_label.fill_(task.train.multi_label)
    sparse, model.sparse = model.sparse, True
    model.move_layers(run.device)
    try:
        x = features_for(model, task)
        inputs: Any = x
        if x is not None and getattr(model, "encoder", None) is None:
            inputs = learn_features(model.scaler, x, task.train, task.edges)
        # A lazy model takes its sizes from one row, and then starts like one that was given them.
        first, was_lazy = task.train.index[:1], any(map(is_lazy, model.parameters()))
        with torch.no_grad():
            model.eval().logits(
                rows_of(inputs if inputs is not x else model.prepare(x), first), first
            )
        if was_lazy:
            run.seed_torch()
            model.reset_weights()
        seed_generators(run.device, run.seed ^ 1 << 40)
        if isinstance(model, TransductiveModel):
            model.labels = FitLabels(task.train)
        yield inputs
    finally:
        model.sparse = sparse
        model.move_layers(task.device)


def features_for(model: PlanetoidModel, task: Task) -> Tensor | None:
    return None if isinstance(model, PlanetoidG) else task.raw_x
