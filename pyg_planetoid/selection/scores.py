"""How well predictions agree with labels that the model has not seen."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

# With fewer labels than this, the 95% interval of an accuracy of 80% is over 15 points wide.
ENOUGH_LABELS = 100


def decide(probabilities: Tensor, multi_label: bool) -> Tensor:
    """``[N, C]`` booleans: the top class, and for multi-label data each above one half too."""
    top = torch.zeros_like(probabilities, dtype=torch.bool)
    top.scatter_(1, probabilities.argmax(dim=1, keepdim=True), True)
    return top | (probabilities > 0.5) if multi_label else top


def micro_f1(given: Tensor, y: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """Micro-F1 of ``[L, C]`` decisions against ``[L, C]`` truths. With one a row it is accuracy."""
    hits, both = (given * y).sum(dim=-1), given.sum(dim=-1) + y.sum(dim=-1)
    return 2 * (weights * hits).sum() / (weights * both).sum().clamp(min=1e-9)


@dataclass(frozen=True)
class Ranking:
    """How well the rarer of two classes is ranked above the other.

    Attributes:
        rare: That class.
        share: Its share of the labels, which is the average precision of a random order.
        auc: The area under the ROC curve.
        auc_interval: Its 95% interval: Wilson's, with the variance of Newcombe (2006).
        average_precision: The area under the precision-recall curve.
        thresholds: The distinct probabilities of the rare class, falling.
        precision: The precision of taking the nodes at or above each threshold.
        recall: Their recall.
    """

    rare: int
    share: float
    auc: float
    auc_interval: tuple[float, float]
    average_precision: float
    thresholds: Tensor
    precision: Tensor
    recall: Tensor


@dataclass(frozen=True)
class Scores:
    """Scores on ``count`` nodes. Lists have an entry for each class.

    Attributes:
        accuracy: For multi-label data it is micro-F1.
        interval: Wilson's 95% interval of the accuracy.
        majority: The accuracy of giving every node the commonest class.
        macro_f1: The mean F1 of the classes that occur or are predicted.
        support: How many nodes have each class.
        said: How many were given it.
        confusion: Rows are true classes and columns predicted ones; ``None`` if multi-label.
        ranking: For two classes that both occur; otherwise ``None``.
    """

    count: int
    accuracy: float
    interval: tuple[float, float]
    majority: float
    macro_f1: float
    precision: list[float]
    recall: list[float]
    f1: list[float]
    support: list[int]
    said: list[int]
    confusion: list[list[int]] | None
    ranking: Ranking | None

    @property
    def too_few(self) -> bool:
        return self.count < ENOUGH_LABELS

    def summary(self) -> dict[str, float]:
        """The figures that describe a run, with those first that say most."""
        overall = {"accuracy": self.accuracy, "majority": self.majority, "macro_f1": self.macro_f1}
        if self.ranking is None:
            return overall
        return {
            "auc": self.ranking.auc,
            "average_precision": self.ranking.average_precision,
            "rare_recall": self.recall[self.ranking.rare],
            **overall,
        }


def score_predictions(
    probabilities: Tensor, y: Tensor, rare: int | None = None, *, weights: Tensor | None = None
) -> Scores:
    """Scores ``[L, C]`` probabilities against ``[L]`` classes or ``[L, C]`` of 0 and 1.

    Of two classes, ``rare`` is the one to find: by default the rarer in ``y``, or else class 1.
    ``weights`` of the ``L`` labels change the shares, and leave the counts.
    """
    probabilities, y = probabilities.detach().cpu(), y.cpu().long()
    if probabilities.dim() != 2 or len(y) != len(probabilities) or not len(y) or y.min() < 0:
        raise ValueError("'y' must hold a known label for each row of 'probabilities'")
    multi_label = y.dim() == 2
    weights = torch.ones(len(y)).double() if weights is None else weights.cpu().double()
    given = decide(probabilities, multi_label)
    size, confusion, ranking = given.size(1), None, None
    if not multi_label:
        cells = y * size + probabilities.argmax(dim=1)
        confusion = cells.bincount(minlength=size * size).view(size, size).tolist()
        if size == 2 and y.min() < y.max():
            rare = rarer_class(y, weights) if rare is None else rare
            ranking = _ranking(probabilities[:, rare], y == rare, weights, rare)
        y = torch.nn.functional.one_hot(y, size)
    truth, weighted = y.double(), weights[:, None] * given
    hits, predicted, actual = (weighted * truth).sum(dim=0), weighted.sum(dim=0), weights @ truth
    f1 = 2 * hits / (predicted + actual).clamp(min=1e-12)
    accuracy = float(micro_f1(given, truth, weights))
    commonest = decide(actual[None] / weights.sum(), multi_label).expand_as(given)
    return Scores(
        count=len(y),
        accuracy=accuracy,
        interval=wilson(accuracy, len(y)),
        majority=float(micro_f1(commonest, truth, weights)),
        macro_f1=float(f1[predicted + actual > 0].mean()),
        precision=(hits / predicted.clamp(min=1e-12)).tolist(),
        recall=(hits / actual.clamp(min=1e-12)).tolist(),
        f1=f1.tolist(),
        support=y.sum(dim=0).tolist(),
        said=given.sum(dim=0).tolist(),
        confusion=confusion,
        ranking=ranking,
    )


def rarer_class(y: Tensor, weights: Tensor | float = 1.0) -> int:
    """The rarer of the classes 0 and 1 in ``y``; 1 if they are equally common."""
    return int(((2 * y - 1) * weights).sum() <= 1e-6)


def wilson(share: float, count: float, z: float = 1.959964) -> tuple[float, float]:
    """Wilson's 95% interval of a share of ``count`` trials."""
    centre = share + z**2 / (2 * count)
    spread = z * math.sqrt(max(share * (1 - share), 0) / count + z**2 / (4 * count**2))
    scale = 1 + z**2 / count
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)


def _ranking(probability: Tensor, is_rare: Tensor, weights: Tensor, rare: int) -> Ranking:
    ranked, order = probability.sort(descending=True)
    thresholds, ties = ranked.unique_consecutive(return_counts=True)
    ends = ties.cumsum(dim=0) - 1
    taken, found = (part[order].cumsum(dim=0)[ends] for part in (weights, weights * is_rare))
    alarms, zero = (weights * ~is_rare)[order].cumsum(dim=0)[ends], found.new_zeros(1)
    precision, recall = found / taken.clamp(min=1e-12), found / found[-1].clamp(min=1e-12)
    alarms, members = alarms / alarms[-1].clamp(min=1e-12), int(is_rare.sum())
    auc = float(torch.trapezoid(torch.cat([zero, recall]), torch.cat([zero, alarms])))
    overlap = (len(order) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return Ranking(
        rare=rare,
        share=float(precision[-1]),
        auc=auc,
        auc_interval=wilson(auc, members * (len(order) - members) / (1 + overlap)),
        average_precision=float((precision * recall.diff(prepend=zero)).sum()),
        thresholds=thresholds,
        precision=precision,
        recall=recall,
    )
