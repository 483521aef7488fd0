"""PlanetoidT, PlanetoidI and PlanetoidG."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.streamed_features import rows_of, scale_features
from pyg_planetoid.data.task import Task
from pyg_planetoid.nn.chunks import in_chunks
from pyg_planetoid.planetoid.default.recipe import fit_default
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.paper.recipe import fit_paper, paper_sizes
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.planetoid_i import PlanetoidI
from pyg_planetoid.planetoid.planetoid_t import PlanetoidT
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.propagation.smoother import softmax_rows
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.train.method import Method


def _build(cls: type[PlanetoidModel], task: Task, recipe: str, **options: Any) -> PlanetoidModel:
    sizes: dict[str, Any] = {"out_channels": task.num_classes}
    if cls is not PlanetoidI:
        sizes["num_nodes"] = task.num_nodes
    if cls is not PlanetoidG:
        sizes["in_channels"] = -1 if options.get("encoder") is not None else task.raw_x.size(-1)
    if recipe == "paper":
        sizes |= paper_sizes(cls, has_encoder=options.get("encoder") is not None)
    return cls(**sizes | options)


def _fit(model: PlanetoidModel, task: Task, run: Run, **options: Any) -> None:
    if isinstance(model, TransductiveModel):
        model.check_size(task.num_nodes)
        task.check_whole()
    task.check_classes(model.out_channels)
    model.multi_label.fill_(task.train.multi_label)
    sparse, model.sparse = model.sparse, True
    model.move_layers(run.device)
    try:
        inputs = model.prepare(_x(model, task), fit=True)
        # A lazy model takes its sizes from one row, and then starts like one that was given them.
        first = task.train.index[:1]
        with torch.no_grad():
            model.eval().logits(rows_of(inputs, first), first)
        run.seed_torch()
        model.reset_weights()
        recipe = fit_paper if run.recipe == "paper" else fit_default
        recipe(model.train(), inputs, task, run, **options)
    finally:
        model.sparse = sparse
        model.move_layers(task.device)


def _predict(model: PlanetoidModel, task: Task) -> Tensor:
    inputs: Any = _x(model, task)
    n_id = task.n_id
    if isinstance(model, TransductiveModel) and n_id is None:
        model.check_size(task.num_nodes)
    n_id = model.check_nodes(inputs, n_id)
    if inputs is not None:
        has_encoder = getattr(model, "encoder", None) is not None
        inputs = model.prepare(inputs) if has_encoder else scale_features(model.scaler, inputs)

    def probabilities(rows: Tensor) -> Tensor:
        rows = rows.to(model.device)
        logits = model.logits(rows_of(inputs, rows), rows if n_id is None else rows_of(n_id, rows))
        return logits.sigmoid_() if model.multi_label else softmax_rows(logits).contiguous()

    return in_chunks(model, probabilities, torch.arange(task.num_nodes, device=task.device))


def _x(model: PlanetoidModel, task: Task) -> Tensor | None:
    return None if isinstance(model, PlanetoidG) else task.raw_x


def _method(cls: type[PlanetoidModel], **traits: bool) -> Method:
    return Method(cls, partial(_build, cls), _fit, _predict, **traits, trains_away=True)


PROVIDES = {
    "planetoid-t": _method(PlanetoidT, needs_features=True),
    "planetoid-i": _method(PlanetoidI, needs_features=True, inductive=True),
    "planetoid-g": _method(PlanetoidG),
}
