"""The ``compare`` command."""

from pathlib import Path
from statistics import mean, median, pstdev
from typing import Any

from torch_geometric.data import Data
from tqdm.auto import tqdm

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.source import open_device, open_graph, tensors_on
from pyg_planetoid.cli.trials import (
    deal_folds,
    fit_method,
    obstacle,
    split_labels,
    too_few_note,
)
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.io.spreadsheet import write_csv
from pyg_planetoid.runtime.paths import check_writable, replacing
from pyg_planetoid.selection.scores import ENOUGH_LABELS
from pyg_planetoid.train.method import METHODS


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
    check_writable([out] if out else [], source.values())
    target = open_device(device)
    data = open_graph(console, **source)
    hidden = _held_out(data, seed, seeds)
    for problem in filter(None, (obstacle(name, data) for name in models)):
        raise ValueError(problem)
    names = list(dict.fromkeys(models)) or [name for name in METHODS if not obstacle(name, data)]

    graph, rows = tensors_on(data, target), []
    for name in tqdm(names, "Methods", disable=None, leave=False):
        try:
            rows.append(_score(name, graph, len(data.class_names), seed, hidden))
        except ValueError as error:
            if models:
                raise
            console.note(f"left out {name}: {error}")
    if not rows:
        raise ValueError("no method could run on this graph")
    rows.sort(key=lambda row: -row["accuracy"])

    tested = len({node for labels in hidden for node in labels.index.tolist()})
    console.say(f"Mean and standard deviation of {seeds} seed(s), on {tested:,} held-out labels:")
    heading = ["model", "micro-F1" if data.y.dim() == 2 else "accuracy", "macro-F1", "seconds"]
    console.table([heading, *map(_cells, rows)])
    if tested < ENOUGH_LABELS:
        console.note(too_few_note(tested))
    if out:
        with replacing(out) as (draft,):
            write_csv(draft, rows[0], [tuple(row[key] for row in rows) for key in rows[0]])
    return {"seeds": seeds, "held_out_labels": tested, "results": rows}


def _held_out(data: Data, seed: int, seeds: int) -> list[Labels]:
    """For each seed, the test labels of the graph's own split, or the next quarter."""
    known, test = split_labels(data)
    if test:
        return [test] * seeds
    dealt = [fold for again in range(seeds) for fold in deal_folds(known, seed + again)]
    if not dealt:
        raise ValueError("no label can be held out, since no class has two")
    return dealt[:seeds]


def _score(
    name: str, graph: Data, num_classes: int, seed: int, hidden: list[Labels]
) -> dict[str, Any]:
    accuracy, macro_f1, seconds = [], [], []
    for run, labels in enumerate(hidden):
        fitted = fit_method(name, graph, num_classes, seed + run, hidden=labels)
        scores = fitted.on(labels).scores
        accuracy.append(scores.accuracy)
        macro_f1.append(scores.macro_f1)
        seconds.append(fitted.seconds)
    return {
        "model": name,
        "accuracy": mean(accuracy),
        "accuracy_std": pstdev(accuracy),
        "macro_f1": mean(macro_f1),
        "macro_f1_std": pstdev(macro_f1),
        "seconds": median(seconds),  # The first run may compile kernels.
    }


def _cells(row: dict[str, Any]) -> list[str]:
    keys = ("accuracy", "macro_f1")
    scores = [f"{100 * row[key]:5.1f} ± {100 * row[key + '_std']:.1f}" for key in keys]
    return [row["model"], *scores, f"{row['seconds']:.2f}"]
