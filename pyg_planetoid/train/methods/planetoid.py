"""PlanetoidT, PlanetoidI and PlanetoidG."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.nn.planetoid_g import PlanetoidG
from pyg_planetoid.nn.planetoid_i import PlanetoidI
from pyg_planetoid.nn.planetoid_model import PlanetoidModel
from pyg_planetoid.nn.planetoid_t import PlanetoidT
from pyg_planetoid.nn.transductive import TransductiveModel
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.train.chunks import in_chunks
from pyg_planetoid.train.default.recipe import fit_default
from pyg_planetoid.train.method import Method
from pyg_planetoid.train.paper import fit_paper, paper_sizes
from pyg_planetoid.train.task import Task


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
    inputs = model.prepare(_x(model, task), fit=True)
    model.multi_label.fill_(task.train.multi_label)

    # A lazy model takes its sizes from one row, and then starts like one that was given them.
    first = task.train.index[:1]
    with torch.no_grad():
        model.eval().logits(None if inputs is None else inputs[first], first)
    run.seed_torch()
    model.reset_weights()

    sparse, model.sparse = model.sparse, True
    try:
        recipe = fit_paper if run.recipe == "paper" else fit_default
        recipe(model.train(), inputs, task, run, **options)
    finally:
        model.sparse = sparse


def _predict(model: PlanetoidModel, task: Task) -> Tensor:
    device = model.multi_label.device
    x, n_id = _x(model, task), task.n_id
    if isinstance(model, TransductiveModel) and n_id is None:
        model.check_size(task.num_nodes)
    n_id = model.check_nodes(x, n_id)
    inputs = model.prepare(None if x is None else x.to(device))

    def logits(rows: Tensor) -> Tensor:
        nodes = rows if n_id is None else n_id.to(device)[rows]
        return model.logits(None if inputs is None else inputs[rows], nodes)

    out = in_chunks(model, logits, torch.arange(task.num_nodes, device=device)).to(task.device)
    return out.sigmoid_() if model.multi_label else out.softmax(dim=1)


def _x(model: PlanetoidModel, task: Task) -> Tensor | None:
    if isinstance(model, PlanetoidG):
        return None
    return task.x if getattr(model, "encoder", None) is None else task.raw_x


def _method(cls: type[PlanetoidModel], **traits: bool) -> Method:
    return Method(cls, partial(_build, cls), _fit, _predict, **traits)


PROVIDES = {
    "planetoid-t": _method(PlanetoidT, needs_features=True),
    "planetoid-i": _method(PlanetoidI, needs_features=True, inductive=True),
    "planetoid-g": _method(PlanetoidG),
}
