"""The figures and lists of the report, ready to be laid out."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.labelling.doubts import Doubts
from pyg_planetoid.report.result import Result
from pyg_planetoid.selection.scores import Ranking, Scores

LIKELIEST, PAIRS, CURVE_POINTS = 20, 12, 200
#: A class with fewer known labels is marked, and so are scores on fewer held-out labels.
FEW_KNOWN, FEW_HELD_OUT = 5, 10
#: The most classes for which a confusion matrix can be read.
MATRIX_CLASSES = 12
_MOST_LISTED = 1500  # likeliest nodes, over all classes


def class_rows(result: Result) -> list[dict[str, Any]]:
    """A row for each class that is known, predicted or tested."""
    is_known, scores = result.view.is_known, result.scores
    known, predicted = (result.decisions[rows].sum(dim=0) for rows in (is_known, ~is_known))
    occurs = known + predicted + torch.tensor(scores.support if scores else 0) > 0
    most, rows = max(min(LIKELIEST, _MOST_LISTED // int(occurs.sum())), 1), []
    for c in occurs.nonzero()[:, 0].tolist():
        chances = result.probabilities[:, c].masked_fill(is_known, -1)
        values, nodes = chances.topk(min(most, int((~is_known).sum())))
        row = {"class": c, "known": int(known[c]), "predicted": int(predicted[c])}
        row["is_thin"] = row["known"] < FEW_KNOWN and result.view.only_class in (None, c)
        rows.append(row | {"likeliest": list(zip(nodes.tolist(), values.tolist(), strict=True))})
    return rows


def confused_pairs(scores: Scores) -> list[dict[str, Any]]:
    """The commonest mistakes."""
    counts = torch.tensor(scores.confusion).fill_diagonal_(0)
    values, cells = counts.view(-1).sort(descending=True, stable=True)
    pairs = [divmod(cell, len(counts)) for cell in cells[values > 0][:PAIRS].tolist()]
    return [{"true": a, "said": b, "count": int(counts[a, b])} for a, b in pairs]


def suggestion_rows(result: Result, nodes: Tensor) -> list[dict[str, Any]]:
    view = result.view
    values, classes = result.probabilities[nodes].max(dim=1)
    parts = nodes.tolist(), classes.tolist(), values.tolist(), view.hints(nodes.numpy())
    return [
        dict(zip(("node", "guess", "chance", "hint"), row, strict=True))
        for row in zip(*parts, strict=True)
    ]


def doubt_rows(result: Result, doubts: Doubts, most: int) -> list[dict[str, Any]]:
    count = min(doubts.count, most)
    parts = (part[:count].tolist() for part in (doubts.nodes, doubts.looks_like, doubts.wrong))
    return [
        {"node": n, "given": result.decisions[n].nonzero()[:, 0].tolist(), "other": c, "wrong": p}
        for n, c, p in zip(*parts, strict=True)
    ]


def threshold_curve(result: Result, ranking: Ranking) -> dict[str, Any]:
    """Points of the precision-recall curve, with how many unlabelled nodes each would take."""
    steps = torch.linspace(0, 1, CURVE_POINTS // 2, dtype=torch.float64)
    last = len(ranking.recall) - 1
    at_half = (ranking.thresholds > 0.5).sum().sub(1).clamp(min=0).view(1)
    by_recall = torch.searchsorted(ranking.recall, steps).clamp(max=last)
    kept = torch.cat([by_recall, (steps * last).round().long(), at_half]).unique()
    thresholds = ranking.thresholds[kept]
    others = result.probabilities[~result.view.is_known, ranking.rare].sort().values
    return {
        "threshold": thresholds.tolist(),
        "precision": ranking.precision[kept].tolist(),
        "recall": ranking.recall[kept].tolist(),
        "taken": (len(others) - torch.searchsorted(others, thresholds)).tolist(),
        "start": int(torch.searchsorted(kept, at_half)),
    }


def learning_curve(points: list[tuple[int, float]]) -> dict[str, Any]:
    """The points of an SVG line in a box of 100 by 100, and the ranges that it stands for."""
    kept = torch.tensor(points[: -1 : 1 + len(points) // CURVE_POINTS] + points[-1:]).nan_to_num()
    low, high = kept.aminmax(dim=0)
    scaled = (100 * (kept - low) / (high - low).clamp(min=1e-12)).tolist()
    line = " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in scaled)
    return {"line": line, "low": low.tolist(), "high": high.tolist()}
