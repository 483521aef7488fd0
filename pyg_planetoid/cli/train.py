"""The ``train`` command."""

from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data
from tqdm.auto import tqdm

from pyg_planetoid.cli.checkpoints import checkpoint_stem, remove_checkpoints
from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.outputs import RUN_FILES, check_outputs
from pyg_planetoid.cli.predict import write_predictions
from pyg_planetoid.cli.source import open_device, open_graph, tensors_on, title
from pyg_planetoid.cli.trials import (
    FOLDS,
    deal_folds,
    fit_method,
    obstacle,
    pool,
    split_labels,
    too_few_note,
)
from pyg_planetoid.io.saved_model import save
from pyg_planetoid.report.page import render_report
from pyg_planetoid.report.result import HeldOut, Result
from pyg_planetoid.runtime.paths import replacing


def train(
    console: Console,
    *,
    model: str | None,
    recipe: str,
    folds: int,
    seed: int,
    out: Path,
    checkpoint_every: float,
    device: str,
    **source: Any,
) -> dict[str, Any]:
    paths = {key: out / name for key, name in RUN_FILES.items()}
    check_outputs(paths.values(), source)
    target = open_device(device)
    data = open_graph(console, **source)
    known, test = split_labels(data)
    console.say(f"Known: {len(known):,} labels in {len(data.class_names):,} classes.")
    name, reason = _choose(model, data)
    console.say(f"Model: {name}, because {reason}.")

    graph, num_classes = tensors_on(data, target), len(data.class_names)
    hidden = [] if test else deal_folds(known, seed)[:folds]
    stem = checkpoint_stem(out, graph, name, recipe, seed, num_classes, target.type)
    parts: list[HeldOut] = []
    for labels in tqdm([*hidden, test], "Fits", disable=not console.is_first or None, leave=False):
        folder = f"{stem}-{'all' if labels is test else len(parts)}"
        saving = {"checkpoint": folder, "checkpoint_every": checkpoint_every}
        fitted = fit_method(name, graph, num_classes, seed, recipe, labels, **saving)
        parts += [fitted.on(labels)] if labels else []
        if fitted.history.resumed:
            console.say("Went on from the checkpoint of an interrupted run.")
    if not console.is_first:
        return {}
    held_out = pool(parts) if parts else None
    estimate = _tell_estimate(
        console, held_out, data.class_names, folds, more_folds=not test and folds < FOLDS
    )

    result = Result(data, name, fitted.probabilities, fitted.history, held_out, console.notes)
    _write(result, fitted.model, title(source), paths)
    remove_checkpoints(stem)
    doubted = result.view.names(result.doubts.nodes[: result.doubts.count].tolist())
    if doubted:
        console.say(f"Known labels to check: {len(doubted):,}, listed in the report.")
    console.say(f"Wrote {', '.join(map(str, paths.values()))}.")
    return {
        "model": name,
        "reason": reason,
        "nodes": data.num_nodes,
        "classes": data.class_names,
        "known_labels": len(known),
        "estimate": estimate,
        "labels_to_check": doubted,
        "files": {key: str(path) for key, path in paths.items()},
    }


def _choose(name: str | None, data: Data) -> tuple[str, str]:
    if name is not None:
        if problem := obstacle(name, data):
            raise ValueError(problem)
        return name, "--model names it"
    if data.x is None:
        return "planetoid-g", "there are no features, and it learns from the graph alone"
    return "planetoid-t", "it uses both features and graph (for new nodes, choose planetoid-i)"


def _tell_estimate(
    console: Console, held_out: HeldOut | None, classes: list[str], folds: int, more_folds: bool
) -> dict[str, Any] | None:
    if held_out is None:
        if folds:
            console.note("there are too few labels for an estimate: no class has two")
        return None
    scores = held_out.scores
    measure = "micro-F1" if held_out.labels.multi_label else "accuracy"
    estimate: dict[str, Any] = scores.summary()
    if ranking := scores.ranking:
        low, high = estimate["auc_interval"] = ranking.auc_interval
        estimate["rare_class"] = classes[ranking.rare]
        console.say(
            f"Estimated AUC: {ranking.auc:.1%} (95% interval {low:.0%} to {high:.0%}; 50% by "
            f"chance). For the rarer class, {classes[ranking.rare]!r}: average precision "
            f"{ranking.average_precision:.1%} ({ranking.share:.1%} by chance), recall "
            f"{estimate['rare_recall']:.1%}."
        )
    console.say(
        f"Estimated {measure}: {scores.accuracy:.1%} (95% interval {scores.interval[0]:.0%} to "
        f"{scores.interval[1]:.0%}; majority baseline {scores.majority:.1%}), macro-F1 "
        f"{scores.macro_f1:.1%}, on {scores.count:,} held-out labels."
    )
    if scores.too_few:
        console.note(too_few_note(scores.count) + "; --folds 4 tests on all labels" * more_folds)
    return estimate | {key: getattr(scores, key) for key in ("interval", "count", "too_few")}


def _write(result: Result, model: torch.nn.Module, title: str, paths: dict[str, Path]) -> None:
    data, multi_label = result.data, result.view.known.multi_label
    with replacing(*paths.values()) as (predictions, saved, report):
        write_predictions(
            predictions,
            data.node_names,
            data.class_names,
            result.answers,
            multi_label,
            result.view.is_known,
        )
        save(model, saved, data)
        report.write_text(render_report(result, title), encoding="utf-8", errors="replace")
