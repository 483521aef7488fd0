"""``auto`` beside tuned GNNs and trees on graphs of many kinds: ``python -m benchmarks.suite``.

``SUITE_ROOT`` holds the graphs, and ``peers.csv`` with the peers' test scores for some splits.
Two classes are scored by ROC AUC, and more by accuracy.
"""

import argparse
import csv
from collections import defaultdict
from copy import copy
from statistics import mean
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GCN
from torch_geometric.utils import to_undirected

from benchmarks.datasets import SUITE, load, location
from benchmarks.generated import merged
from benchmarks.harness import report, timed
from pyg_planetoid import build_model, fit, predict
from pyg_planetoid.selection.estimate import estimate
from pyg_planetoid.selection.metrics import calibration_error, score
from pyg_planetoid.selection.scores import score_predictions

FEW_LABELS = range(5)  # the splits; the others label half of the nodes
_TIMED_EPOCHS = 5


class Outcome(NamedTuple):
    """Percentages on the test nodes. ``miss`` is how far the estimate's interval is off."""

    score: float
    accuracy: float
    miss: float
    calibration: float
    seconds: float


def with_split(data: Data, split: int) -> Data:
    masks = ("train_mask", "val_mask", "test_mask")
    return copy(data).update({mask: data[mask][:, split] for mask in masks if data[mask].dim() > 1})


def headline(probabilities: Tensor, y: Tensor) -> float:
    ranking = score_predictions(probabilities, y).ranking
    return 100 * (float(score(probabilities, y)) if ranking is None else ranking.auc)


def outcome(name: str, data: Data, seed: int = 0, **options: Any) -> Outcome:
    model = build_model(name, data)
    history = fit(model, data, seed=seed, **options)
    probabilities = predict(model, data)
    found, y = probabilities[data.test_mask], data.y[data.test_mask]
    accuracy, miss = float(score(found, y)), 0.0
    if history.held_out is not None:
        known = data.train_mask | getattr(data, "val_mask", False)
        low, high = estimate(history.held_out, probabilities[~known]).interval
        miss = max(low - accuracy, accuracy - high, 0.0)
    error = float(calibration_error(found, y))
    return Outcome(headline(found, y), 100 * accuracy, 100 * miss, 100 * error, history.seconds)


def best_peers() -> dict[str, dict[int, float]]:
    scores: dict[str, dict[int, float]] = defaultdict(dict)
    with location(SUITE[0]).with_name("peers.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            scores[row["graph"]][int(row["split"])] = max(
                float(row[peer]) for peer in ("gnns", "trees") if row[peer]
            )
    return scores


def accuracy_table(graphs: list[str]) -> list[dict[str, Any]]:
    rows, peers, everything = [], best_peers(), []
    for name in graphs:
        data, row = load(name), {"graph": name}
        leads = defaultdict(list)
        for labels, is_few in (("few", True), ("half", False)):
            splits = [split for split in peers[name] if (split in FEW_LABELS) == is_few]
            row[f"{labels}: peer"] = peer = mean(peers[name][split] for split in splits)
            for mode, change in (("apart", copy), ("merged", merged)):
                found = [outcome("auto", change(with_split(data, split))) for split in splits]
                row[f"{labels}: {mode}"] = ours = mean(one.score for one in found)
                leads[f"lead, {mode}"].append(ours - peer)
                everything += found
        rows.append(row | {key: mean(values) for key, values in leads.items()})
        print(rows[-1], flush=True)
    rows.append(
        {"graph": "mean"} | {key: mean(row[key] for row in rows) for key in list(rows[0])[1:]}
    )
    misses = [one.miss for one in everything]
    print(
        f"The estimate's interval held the test accuracy in {misses.count(0)} of {len(misses)} "
        f"runs, and missed it by at most {max(misses):.1f} points. The calibration error was "
        f"{mean(one.calibration for one in everything):.1f} points on average."
    )
    return [{k: v if k == "graph" else f"{v:.1f}" for k, v in row.items()} for row in rows]


def speed_table(graphs: list[str]) -> list[dict[str, Any]]:
    """Seconds. The GCN's are those of a few epochs, scaled to 200."""
    outcome("auto", with_split(load("ntu"), 0), steps=5)
    rows = []
    for name in graphs:
        data = load(name)
        cases = {"few labels": with_split(data, 0), "half, merged": merged(with_split(data, 5))}
        row = {title: outcome("auto", case).seconds for title, case in cases.items()}
        gcn = _gcn_epoch(with_split(data, 0)) * 200
        rows.append({"graph": name} | row | {"GCN": gcn, "ratio": gcn / max(row.values())})
    return [{k: v if k == "graph" else f"{v:.1f}" for k, v in row.items()} for row in rows]


def _gcn_epoch(data: Data) -> float:
    x, edge_index = data.x.to_dense(), to_undirected(data.edge_index)
    model = GCN(x.size(1), 256, 2, int(data.y.max()) + 1, dropout=0.5, cached=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def epoch() -> None:
        optimizer.zero_grad()
        F.cross_entropy(model(x, edge_index)[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()

    return min(timed(epoch) for _ in range(_TIMED_EPOCHS))


if __name__ == "__main__":
    tables = {"accuracy": accuracy_table, "speed": speed_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["accuracy"], help=", ".join(tables))
    parser.add_argument("--graphs", nargs="+", default=list(SUITE))
    args = parser.parse_args()
    for table in args.tables:
        report(f"suite_{table}", tables[table](args.graphs))
