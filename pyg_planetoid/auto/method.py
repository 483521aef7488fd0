"""``auto`` through ``fit`` and ``predict``."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.auto.candidates import USUAL, Evidence, fit_candidates, usual_weights
from pyg_planetoid.auto.model import AutoClassifier
from pyg_planetoid.auto.neighborhood import Neighborhood
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.region import Region
from pyg_planetoid.data.task import Task
from pyg_planetoid.planetoid.default.recipe import Recipe
from pyg_planetoid.planetoid.default.settings import Settings
from pyg_planetoid.planetoid.method import build_planetoid, record_held_out
from pyg_planetoid.planetoid.new_nodes import Revision, as_trained, embed_grown, prior_logits
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.planetoid_t import PlanetoidT
from pyg_planetoid.planetoid.prepared import prepared
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.estimate import HeldOut
from pyg_planetoid.selection.metrics import to_probabilities, with_absent_classes
from pyg_planetoid.train.method import Method

_REST = 300, 3000  # the fewest and the most unlabelled nodes that stand for "the rest"


def build(task: Task, recipe: str, **options: Any) -> AutoClassifier:
    options = {"num_nodes": task.num_nodes, "out_channels": task.num_classes} | options
    if not task.train.multi_label and options["out_channels"] == 1:
        options["out_channels"] = 2  # the one class, and the rest
    return AutoClassifier(**options)


def fit(
    model: AutoClassifier,
    task: Task,
    run: Run,
    *,
    candidates: Sequence[str] = tuple(USUAL),
    **options: Any,
) -> None:
    """Trains the ``candidates``, of which Planetoid is always one and takes the other options."""
    if run.recipe != "default":
        raise ValueError("'auto' has no published recipe; leave 'recipe' out")
    if isinstance(candidates, str) or not set(candidates) <= USUAL.keys():
        raise ValueError(
            f"'candidates' must be a list of some of {list(USUAL)}, got {candidates!r}"
        )
    settings = Settings.of(options)
    model.check_size(task.num_nodes)
    task.check_classes(model.out_channels)
    ranks_only = not task.train.multi_label and len(task.train.y.unique()) == 1
    given, task = task.train, _against_the_rest(task, model.out_channels) if ranks_only else task

    kind = PlanetoidT if task.has_features else PlanetoidG
    planetoid = build_planetoid(kind, task, "default", out_channels=model.out_channels)
    with prepared(planetoid.to(task.device), task, run) as inputs:
        recipe = Recipe(planetoid, inputs, task, run, settings, all_folds=ranks_only)
        logits = {"planetoid": recipe.fit()}
    folds, components, answers = recipe.folds, recipe.components, recipe.answers
    del recipe
    model.planetoid, chosen = planetoid, run.history.chosen
    run.history.chosen = chosen = {"planetoid": chosen}

    model.neighborhood, summaries = Neighborhood.of(task, inputs, components, folds.rows)
    has_words = components is not None and len(components.columns) > 0
    names = list(candidates) if len(folds.classes) > 1 else []
    fitted, judged = fit_candidates(summaries, folds, names, has_words, run)
    logits |= judged

    blend = model.blend.fit(list(logits.values()), usual_weights(logits, len(folds.train)), folds)
    if settings.calibrate and not ranks_only:
        blend.adapt(list(logits.values()), folds)
    chosen["weights"] = dict(zip(logits, blend.shares.tolist(), strict=True))
    held_out = HeldOut.of(blend(list(logits.values())), folds, model.out_channels)
    used = [name == "planetoid" or weight > 0 for name, weight in chosen["weights"].items()]
    blend.keep(used)
    model.candidates.update({n: c for n, c in fitted.items() if chosen["weights"][n] > 0})

    nodes = torch.arange(task.num_targets, device=task.device)
    labels = Labels(folds.train.index, folds.targets)
    evidence = Evidence(summaries, labels, folds.targets.mean(dim=0))
    model.multi_label.fill_(folds.multi_label)
    model.logits = answers.new_empty(len(nodes), model.out_channels)
    if len(own := torch.cat([nodes[share] for share in run.ranks.shares(len(nodes))])):
        model.logits[own] = _blended(model, answers[own], evidence, own)
    run.ranks.complete(model.logits)
    if ranks_only and held_out is not None:  # the stand-ins were taught to be of the rest
        rest = ~torch.isin(held_out.labels.index, given.index.cpu())
        unseen = held_out.probabilities[rest].clamp(min=1e-30).log().to(task.device)
        taught, at = model.logits, held_out.labels.index[rest].to(task.device)
        model.logits = taught.index_put((at,), unseen)
        model.correction = model.logits - taught
    else:
        record_held_out(held_out, run)
    model.describe_parts()


def predict(model: AutoClassifier, task: Task) -> Tensor:
    model.check_fitted()
    alignment = task.alignment
    assert alignment is not None
    if (alignment.is_batch or not task.has_edges) and alignment.features_changed.any():
        raise ValueError(
            "the features of some nodes have changed since the fit; 'auto' needs the whole graph, "
            "with its edges, to predict them again"
        )
    rows = alignment.rows[: task.num_targets].to(model.logits.device)
    logits = model.logits if alignment.in_order else model.logits[rows]
    probabilities = to_probabilities(logits, bool(model.multi_label)).to(task.device)
    if not Region.is_needed(task):
        return probabilities
    with as_trained(model, task.device) as working:
        return _revised(working, task, probabilities)


def _revised(model: AutoClassifier, task: Task, probabilities: Tensor) -> Tensor:
    """The stored ``probabilities``, with the rows that a change reaches predicted again."""
    fitted = model.planetoid.labels
    # A GNN reads the degrees of nodes as far away as it has layers.
    reach = max((getattr(part, "num_layers", 1) for part in model.candidates.values()), default=1)
    region = Region.of(task, fitted, model.num_nodes, reach)
    assert region is not None
    revision = Revision(model.planetoid, region)
    summaries = model.neighborhood(task, revision.inputs, region.edges)
    evidence = Evidence(summaries, region.labels, fitted.targets().mean(dim=0))
    wanted = region.nodes[region.rows] < task.num_targets
    rows = region.rows[wanted]
    found = _blended(model, revision.logits[wanted], evidence, rows)
    if len(model.correction):
        stored = region.stored[rows]
        found += model.correction[stored] * (stored[:, None] >= 0)
    prior = with_absent_classes(prior_logits(model.planetoid), fitted.classes, model.out_channels)
    found[revision.blank[wanted]] = prior
    revised = to_probabilities(found, bool(model.multi_label))
    return region.written(probabilities, region.nodes[rows], revised)


def _embed(model: AutoClassifier, task: Task) -> Tensor:
    model.check_fitted()
    return embed_grown(model.planetoid, task)


def _blended(model: AutoClassifier, planetoid: Tensor, evidence: Evidence, rows: Tensor) -> Tensor:
    parts = [planetoid, *evidence.logits(list(model.candidates.values()), rows)]
    logits = model.blend([part[:, None] for part in parts])[:, 0]
    return with_absent_classes(logits, model.planetoid.labels.classes, model.out_channels)


def _against_the_rest(task: Task, out_channels: int) -> Task:
    """Labels of one class, and a sample of unlabelled nodes as the lowest other class.

    Telling the two apart ranks nodes as telling the class from the rest does (Elkan and Noto 2008).
    """
    known, device = task.train, task.device
    if out_channels < 2:
        raise ValueError("'out_channels' must be 2 for labels of one class: it, and the rest")
    others = torch.randperm(task.num_targets, device=device)
    others = others[~torch.isin(others, known.index)]
    others = others[: min(max(len(known), _REST[0]), _REST[1], -(-len(others) // 2))]
    index, order = torch.cat([known.index, others]).sort()
    y = torch.cat([known.y, (known.y[:1] == 0).long().expand(len(others))])
    task = copy(task)
    task.train, task.val = Labels(index, y[order]), None
    return task


PROVIDES = {
    "auto": Method(
        AutoClassifier,
        build,
        fit,
        predict,
        reads_features=True,
        trains_away=True,
        new_nodes=True,
        embed=_embed,
    )
}
