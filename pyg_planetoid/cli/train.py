"""The ``train`` command."""

from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from pyg_planetoid.cli.checkpoints import checkpoint_stem, remove_checkpoints
from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.devices import open_device
from pyg_planetoid.cli.outputs import RUN_FILES, check_outputs
from pyg_planetoid.cli.source import open_graph, title
from pyg_planetoid.cli.trials import (
    Fitted,
    fit_method,
    held_back,
    obstacle,
    pool,
    quarters,
    too_few_note,
)
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.io.saved_model import save
from pyg_planetoid.labelling.view import View
from pyg_planetoid.report.answers import write_predictions
from pyg_planetoid.report.page import render_report
from pyg_planetoid.report.result import Result
from pyg_planetoid.report.wording import METHODS, shares_in_words
from pyg_planetoid.runtime.paths import replacing
from pyg_planetoid.train.placement import tensors_on


def train(
    console: Console,
    *,
    model: str | None,
    recipe: str,
    folds: int | None,
    seed: int,
    out: Path,
    checkpoint_every: float,
    device: str,
    **source: Any,
) -> dict[str, Any]:
    paths = {key: out / name for key, name in RUN_FILES.items()}
    check_outputs(paths.values(), source)
    target = open_device(device)
    view = View(data := open_graph(console, cells=True, **source))
    test = held_back(view)
    count = int(view.known.one_hot(len(view.classes)).any(dim=0).sum())
    whose = f" of {view.target.name} nodes" * view.task.is_typed
    console.say(f"Known: {len(view.known):,} labels{whose} in {count:,} class{'es' * (count > 1)}.")
    name, reason = _choose(model, recipe, view)
    console.say(f"Model: {name}, because {reason}.")

    graph = tensors_on(data, target)
    stem = checkpoint_stem(out, graph, name, recipe, seed, target.type)

    def fit_without(hidden: Labels | None, part: object) -> Fitted:
        saving = {"checkpoint": f"{stem}-{part}", "checkpoint_every": checkpoint_every}
        fitted = fit_method(name, graph, seed, recipe, hidden, **saving)
        if fitted.history.resumed:
            console.say("Went on from the checkpoint of an interrupted run.")
        return fitted

    final = fit_without(test, "all")
    held_out = final.on(test) if test else final.history.held_out if folds is None else None
    if held_out is None and view.only_class is None:
        hidden = quarters(view.known, seed)[: 1 if folds is None else folds]
        bar = tqdm(
            hidden, "Fits for the estimate", disable=not console.is_first or None, leave=False
        )
        parts = [fit_without(labels, n).on(labels) for n, labels in enumerate(bar)]
        held_out = pool(parts) if parts else None
    if not console.is_first:
        return {}

    result = Result(
        view, name, final.probabilities, final.history, held_out, bool(test), console.notes
    )
    weights = final.history.chosen.get("weights")
    if weights:
        console.say(f"What carried the result: {shares_in_words(weights)}.")
    estimate = _tell_estimate(console, result, folds)
    with replacing(*paths.values()) as (predictions, saved, report):
        write_predictions(predictions, view, result.probabilities)
        save(final.model, saved, data)
        report.write_text(render_report(result, title(source)), encoding="utf-8", errors="replace")
    remove_checkpoints(stem)
    if doubted := view.names(result.doubts.nodes[: result.doubts.count].tolist()):
        console.say(f"Known labels to check: {len(doubted):,}, listed in the report.")
    console.say(f"Wrote {', '.join(map(str, paths.values()))}.")
    return {
        "model": name,
        "reason": reason,
        "weights": weights,
        "nodes": view.num_targets,
        "classes": result.class_names,
        "known_labels": len(view.known),
        "estimate": estimate,
        "labels_to_check": doubted,
        "files": {key: str(path) for key, path in paths.items()},
    }


def _choose(name: str | None, recipe: str, view: View) -> tuple[str, str]:
    reason = "--model names it"
    if name is None and recipe == "paper":
        name = "planetoid-t" if view.task.has_features else "planetoid-g"
        reason = "it is the paper's model for such a graph"
    elif name is None:
        name, reason = "auto", f"it {METHODS['auto']}"
    if problem := obstacle(name, view):
        raise ValueError(problem)
    return name, reason


def _tell_estimate(console: Console, result: Result, folds: int | None) -> dict[str, Any] | None:
    view, scores, classes = result.view, result.scores, result.class_names
    if view.only_class is not None:
        console.note(
            f"all labels are {classes[view.only_class]!r}, so the other nodes are ranked, the "
            "likeliest first; the probabilities only give that order"
        )
    if scores is None:
        if folds != 0 and view.only_class is None:
            console.note("there are too few labels for an estimate: no class has two")
        return None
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
    measure = "micro-F1" if view.known.multi_label else "accuracy"
    console.say(
        f"Estimated {measure}: {scores.accuracy:.1%} (95% interval {scores.interval[0]:.0%} to "
        f"{scores.interval[1]:.0%}; majority baseline {scores.majority:.1%}), macro-F1 "
        f"{scores.macro_f1:.1%}, on {scores.count:,} held-out labels."
    )
    if scores.too_few:
        could_test_more = (
            not result.is_test and 5 * scores.count < 4 * len(view.known) and folds != 4
        )
        console.note(
            too_few_note(scores.count) + "; --folds 4 tests on all labels" * could_test_more
        )
    return estimate | {key: getattr(scores, key) for key in ("interval", "count", "too_few")}
