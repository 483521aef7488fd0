"""The ``compare`` command."""

from pathlib import Path
from statistics import mean, median, pstdev
from typing import Any

from tqdm.auto import tqdm

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.devices import open_device
from pyg_planetoid.cli.outputs import check_outputs
from pyg_planetoid.cli.source import open_graph
from pyg_planetoid.cli.trials import (
    fit_method,
    held_back,
    obstacle,
    quarters,
    too_few_note,
)
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.io.spreadsheet import write_csv
from pyg_planetoid.labelling.view import View
from pyg_planetoid.runtime.paths import replacing
from pyg_planetoid.selection.scores import ENOUGH_LABELS, Scores, rarer_class, score_predictions
from pyg_planetoid.train.method import METHODS
from pyg_planetoid.train.placement import tensors_on

_TITLES = {
    "auc": "AUC",
    "average_precision": "average precision",
    "rare_recall": "recall",
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
}


def compare(
    console: Console,
    *,
    models: list[str],
    seeds: int,
    seed: int,
    out: Path | None,
    device: str,
    **source: Any,
) -> dict[str, Any]:
    check_outputs([out] if out else [], source)
    target = open_device(device)
    view = View(data := open_graph(console, **source))
    hidden = _held_out(view, seed, seeds)
    for problem in filter(None, (obstacle(name, view) for name in models)):
        raise ValueError(problem)
    names = list(dict.fromkeys(models)) or [name for name in METHODS if not obstacle(name, view)]

    num_classes = len(data.class_names)
    rare = rarer_class(view.known.y) if num_classes == 2 and not view.multi_label else None
    graph, rows = tensors_on(data, target), []
    for name in tqdm(names, "Methods", disable=None, leave=False):
        try:
            rows.append(_score(name, graph, seed, hidden, rare))
        except ValueError as error:
            if models:
                raise
            console.note(f"left out {name}: {error}")
    if not rows:
        raise ValueError("no method could run on this graph")
    keys = [key for key in _TITLES if key in rows[0]]
    rows.sort(key=lambda row: (row["model"] != "auto", -row[keys[0]]))
    majority = _majority(hidden, num_classes, rare)

    tested = len({node for labels in hidden for node in labels.index.tolist()})
    console.say(f"Mean and standard deviation of {seeds} seed(s), on {tested:,} held-out labels:")
    titles = _TITLES | ({"accuracy": "micro-F1"} if view.multi_label else {})
    heading = ["model", *map(titles.__getitem__, keys), "seconds"]
    console.table([heading, *map(_cells, [*rows, majority])])
    if rare is not None and "auc" in keys:
        console.say(
            f"Average precision and recall are of the rarer class, {data.class_names[rare]!r}."
        )
    if tested < ENOUGH_LABELS:
        console.note(too_few_note(tested))
    if out:
        with replacing(out) as (draft,):
            write_csv(draft, rows[0], [tuple(row[key] for row in rows) for key in rows[0]])
    return {"seeds": seeds, "held_out_labels": tested, "results": rows, "majority": majority}


def _held_out(view: View, seed: int, seeds: int) -> list[Labels]:
    """For each seed, the test labels of the graph's own split, or the next quarter."""
    test = held_back(view)
    if view.only_class is not None:
        raise ValueError("the known labels are all of one class, so no method can be scored")
    if test:
        return [test] * seeds
    dealt = [fold for again in range(seeds) for fold in quarters(view.known, seed + again)]
    if not dealt:
        raise ValueError("no label can be held out, since no class has two")
    return dealt[:seeds]


def _score(
    name: str, graph: Any, seed: int, hidden: list[Labels], rare: int | None
) -> dict[str, Any]:
    runs, seconds = [], []
    for run, labels in enumerate(hidden):
        fitted = fit_method(name, graph, seed + run, hidden=labels)
        runs.append(score_predictions(fitted.probabilities[labels.index], labels.y, rare))
        seconds.append(fitted.seconds)
    return _row(name, runs) | {"seconds": median(seconds)}  # The first run may compile kernels.


def _majority(hidden: list[Labels], num_classes: int, rare: int | None) -> dict[str, Any]:
    """The scores of saying the same of every node: the shares of the classes."""
    runs = []
    for labels in hidden:
        shares = labels.one_hot(num_classes).mean(dim=0).expand(len(labels), -1)
        runs.append(score_predictions(shares, labels.y, rare))
    return _row("(majority)", runs)


def _row(name: str, runs: list[Scores]) -> dict[str, Any]:
    """The mean and deviation of each score, over the runs whose held-out labels give it."""
    row: dict[str, Any] = {"model": name}
    summaries = [scores.summary() for scores in runs]
    for key in _TITLES:
        if values := [summary[key] for summary in summaries if key in summary]:
            row |= {key: mean(values), f"{key}_std": pstdev(values)}
    return row


def _cells(row: dict[str, Any]) -> list[str]:
    keys = [key for key in _TITLES if key in row]
    scores = [f"{100 * row[key]:5.1f} ± {100 * row[key + '_std']:.1f}" for key in keys]
    return [row["model"], *scores, f"{row['seconds']:.2f}" if "seconds" in row else ""]
