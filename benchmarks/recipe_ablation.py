"""What each part and setting of the default recipe is worth, on validation labels.

``python -m benchmarks.recipe_ablation [ablation] [sensitivity] [plot]``

Models are scored on every labelled node outside the training and test sets.
"""

import argparse
import csv
from functools import cache, partial
from pathlib import Path
from statistics import mean
from typing import Any

from torch_geometric.data import Data

from benchmarks.datasets import CITATION, load
from benchmarks.harness import RESULTS, report
from benchmarks.recipe_accuracy import ours, runs
from pyg_planetoid.selection.metrics import score

PARTS: dict[str, dict[str, Any]] = {
    "the whole recipe": {},
    "no contrast": {"context_weight": 0},
    "classmates not spared": {"spare_classmates": 0},
    "no label walks": {"label_walk_length": 1},
    "no teacher": {"teacher_weight": 0},
    "no final smoothing or opinions": {"smooth": False},
    "no weight averaging": {"averaging": False},
    "plain ReLU": {"sizes": {"negative_slope": 0}},
    "no dropout": {"sizes": {"dropout": 0}},
    "no graph": {"use_graph": False},
}
SETTINGS = {
    "positive_ratio": ("r1", [0.25, 0.5, 5 / 6, 1.0]),
    "graph_ratio": ("r2", [0.25, 0.5, 0.9, 1.0]),
    "walk_length": ("q", [3, 5, 10, 40]),
    "window_size": ("d", [2, 3, 5, 10]),
}


@cache
def _graph(name: str, device: str) -> Data:
    return load(name).to(device)


def _validate(kind: str, name: str, device: str, seeds: int, options: dict[str, Any]) -> str:
    data = _graph(name, device)
    nodes = ~data.train_mask & ~data.test_mask & (data.y >= 0)
    outs = runs(partial(ours, f"planetoid-{kind.lower()}", **options), data, seeds)
    return f"{100 * mean(float(score(out[nodes], data.y[nodes])) for out in outs):.1f}"


def ablation(device: str, seeds: int) -> list[dict[str, Any]]:
    columns = [(kind, name, seeds) for kind in "TI" for name in CITATION] + [("I", "nell.0.01", 1)]
    return [
        {"recipe": part}
        | {
            f"{kind} {name}": _validate(kind, name, device, count, options)
            for kind, name, count in columns
        }
        for part, options in PARTS.items()
    ]


def sensitivity(device: str, seeds: int) -> list[dict[str, Any]]:
    return [
        {"setting": setting, "value": value}
        | {name: _validate("T", name, device, seeds, {setting: value}) for name in CITATION}
        for setting, (_, values) in SETTINGS.items()
        for value in values
    ]


def plot() -> None:
    from matplotlib.figure import Figure

    with (RESULTS / "recipe_sensitivity.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    panels = figure.subplots(1, len(SETTINGS), sharey=True)
    for panel, (setting, (symbol, _)) in zip(panels, SETTINGS.items(), strict=True):
        points = [row for row in rows if row["setting"] == setting]
        for name in CITATION:
            x, y = ([float(row[key]) for row in points] for key in ("value", name))
            panel.plot(x, y, marker="o", label=name)
        panel.set_xlabel(f"{setting} ({symbol})")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("validation accuracy of T (%)")
    panels[-1].legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "sensitivity.png", dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["ablation", "sensitivity", "plot"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    for table in (ablation, sensitivity):
        if table.__name__ in args.jobs:
            report(f"recipe_{table.__name__}", table(args.device, args.seeds), args.device)
    if "plot" in args.jobs:
        plot()
