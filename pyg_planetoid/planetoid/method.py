"""PlanetoidT, PlanetoidI and PlanetoidG."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.region import Region
from pyg_planetoid.data.streamed_features import rows_of, scale_features
from pyg_planetoid.data.task import Task
from pyg_planetoid.gnn.encoder import train_end_to_end
from pyg_planetoid.gnn.teacher import Teacher
from pyg_planetoid.nn.chunks import chunk_rows, in_chunks
from pyg_planetoid.planetoid.default.recipe import Recipe
from pyg_planetoid.planetoid.default.settings import Settings
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.new_nodes import Revision, as_trained, embed_grown
from pyg_planetoid.planetoid.paper.recipe import fit_paper, paper_sizes
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.planetoid_i import PlanetoidI
from pyg_planetoid.planetoid.planetoid_t import PlanetoidT
from pyg_planetoid.planetoid.prepared import features_for, prepared
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.estimate import HeldOut
from pyg_planetoid.selection.metrics import score, to_probabilities, with_absent_classes
from pyg_planetoid.train.method import Method


def build_planetoid(cls: type, task: Task, recipe: str, **options: Any) -> Any:
    sizes: dict[str, Any] = {"out_channels": task.num_classes}
    if cls is not PlanetoidI:
        sizes["num_nodes"] = task.num_nodes
    if cls is not PlanetoidG:
        sizes["in_channels"] = -1 if options.get("encoder") is not None else task.raw_x.size(-1)
    if recipe == "paper":
        sizes |= paper_sizes(cls, has_encoder=options.get("encoder") is not None)
    return cls(**sizes | options)


def record_held_out(held_out: HeldOut | None, run: Run) -> None:
    run.history.held_out = held_out
    if held_out is not None:
        run.history.chosen["val_score"] = float(score(held_out.probabilities, held_out.labels.y))
        run.log(run.history.iterations, val_score=run.history.chosen["val_score"])


def _fit(model: PlanetoidModel, task: Task, run: Run, **options: Any) -> None:
    with prepared(model, task, run) as inputs:
        if run.recipe == "paper":
            fit_paper(model.train(), inputs, task, run, **options)
        else:
            record_held_out(_fit_default(model, inputs, task, run, Settings.of(options)), run)


def _fit_default(
    model: PlanetoidModel, inputs: Any, task: Task, run: Run, settings: Settings
) -> HeldOut | None:
    recipe = Recipe(model, inputs, task, run, settings)
    logits, encoder = recipe.fit(), getattr(model, "encoder", None)
    if encoder is None or not any(weight.requires_grad for weight in encoder.parameters()):
        return HeldOut.of(logits, recipe.folds, model.out_channels)
    teacher = Teacher.of(recipe, logits, task, run)
    return train_end_to_end(model, inputs, teacher, task, run, settings)


def _predict(model: PlanetoidModel, task: Task) -> Tensor:
    if not isinstance(model, TransductiveModel):
        return _from_layers(model, task, None)
    n_id = None if task.n_id is None else task.n_id.clamp(min=0)
    probabilities = _from_layers(model, task, n_id)
    if not Region.is_needed(task):
        return probabilities
    with as_trained(model, task.device) as working:
        if (region := Region.of(task, working.labels, working.num_nodes)) is None:
            return probabilities
        logits = Revision(working, region).logits
        logits = with_absent_classes(logits, working.labels.classes, working.out_channels)
        revised = to_probabilities(logits, bool(working.multi_label))
        return region.written(probabilities, region.nodes[region.rows], revised)


def _from_layers(model: PlanetoidModel, task: Task, n_id: Tensor | None) -> Tensor:
    inputs: Any = features_for(model, task)
    if isinstance(model, TransductiveModel) and n_id is None:
        model.check_size(task.num_nodes)
    n_id = model.check_nodes(inputs, n_id)
    if inputs is not None:
        has_encoder = getattr(model, "encoder", None) is not None
        inputs = model.prepare(inputs) if has_encoder else scale_features(model.scaler, inputs)

    def probabilities(rows: Tensor) -> Tensor:
        rows = rows.to(model.device)
        logits = model.logits(rows_of(inputs, rows), rows if n_id is None else rows_of(n_id, rows))
        return to_probabilities(logits, bool(model.multi_label))

    nodes = torch.arange(task.num_nodes, device=task.device)
    return in_chunks(model, probabilities, nodes, size=chunk_rows(nodes, inputs))


def _method(cls: type[PlanetoidModel], **traits: Any) -> Method:
    return Method(cls, partial(build_planetoid, cls), _fit, _predict, **traits, trains_away=True)


PROVIDES = {
    "planetoid-t": _method(PlanetoidT, needs_features=True, new_nodes=True, embed=embed_grown),
    "planetoid-i": _method(PlanetoidI, needs_features=True, inductive=True),
    "planetoid-g": _method(PlanetoidG, new_nodes=True, embed=embed_grown),
}
