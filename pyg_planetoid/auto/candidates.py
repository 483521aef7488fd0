"""The classifiers that ``auto`` trains on the table of neighbourhoods."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor
from torch.nn import Module

from pyg_planetoid.auto.networks import LabelGNN, Perceptron
from pyg_planetoid.auto.trees import Trees
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.propagation.summaries import Summaries
from pyg_planetoid.selection.folds import Folds

#: The candidates, and their usual weights.
USUAL = {
    "planetoid": 3.0,
    "extra trees": 1.0,
    "boosted trees": 1.0,
    "perceptron": 1.0,
    "linear": 1.0,
    "gnn": 1.0,
}
HALF_TRUST = 40  # labels
_MOST_ROWS = 30_000  # labels that trees and perceptrons learn from
_BOOSTED_WORK = 1000  # the most columns times trees in a step of boosting
_GNN_LABELS, _GNN_DEGREE, _GNN_NODES = 2000, 20, 100_000
_CHUNK_VALUES = 2**23


def usual_weights(names: Iterable[str], num_labels: int) -> list[float]:
    """The others learn from labels alone, so with very few Planetoid is trusted more."""
    part = num_labels / (num_labels + HALF_TRUST)
    return [USUAL[name] * (1 if name == "planetoid" else part) for name in names]


class Evidence:
    """What the candidates read of one graph with one set of labels.

    Args:
        summaries: The graph and its features.
        labels: The labels, as rows of 0 and 1.
        prior: The mean of the training labels.
    """

    def __init__(self, summaries: Summaries, labels: Labels, prior: Tensor) -> None:
        self.summaries, self.labels = summaries, labels
        self.count_labels = summaries.label_counter(labels, prior)

    def table(self, rows: Tensor, features: Tensor | None = None) -> Tensor:
        features = self.summaries.features(rows) if features is None else features
        return torch.cat([features, self.count_labels(rows)], dim=1)

    @torch.no_grad()
    def logits(
        self, candidates: list[Module], rows: Tensor, features: Tensor | None = None
    ) -> list[Tensor]:
        """Each candidate's ``[len(rows), C]`` logits; ``features`` saves computing those again."""
        size = _CHUNK_VALUES // self.table(rows[:1]).size(1) if features is None else len(rows)
        parts: list[list[Tensor]] = [[] for _ in candidates]
        for chunk in rows.split(max(size, 1)) if candidates else ():
            table = self.table(chunk, features)
            for found, candidate in zip(parts, candidates, strict=True):
                if not isinstance(candidate, LabelGNN):
                    found.append(candidate(table))
        graph = self.summaries.x, self.summaries.links, self.labels
        return [
            torch.cat(found) if found else candidate(*graph, rows)
            for found, candidate in zip(parts, candidates, strict=True)
        ]


def fit_copies(
    summaries: Summaries, folds: Folds, names: list[str], has_words: bool
) -> Iterator[tuple[dict[str, Module], list[Tensor]]]:
    """For each copy, the candidates of ``names`` that suit, and their logits of ``folds.rows``."""
    count, prior = len(folds.train), folds.targets.mean(dim=0)
    taught = torch.randperm(count, device=prior.device)[:_MOST_ROWS].sort().values
    known, judged = summaries.features(folds.train.index[taught]), summaries.features(folds.rows)
    x, links, classes, multi_label = summaries.x, summaries.links, len(prior), folds.multi_label
    edges = links[0].there.graph.num_edges
    # Depth pays where there are many labels and few neighbours, and costs most elsewhere.
    is_deep = count >= _GNN_LABELS and not has_words and edges <= _GNN_DEGREE * len(x)

    for copy in range(folds.copies):
        seen = folds.seen_by(copy)
        evidence = Evidence(summaries, Labels(seen.index, seen.one_hot(classes)), prior)
        visible = folds.visible[taught, copy] > 0
        table = evidence.table(folds.train.index[taught[visible]], known[visible])
        labels = Labels(torch.arange(len(table), device=x.device), folds.train.y[taught[visible]])
        sample, width = evidence.table(folds.rows, judged), table.size(1)
        trees = 1 if classes == 2 else classes

        found: dict[str, Module] = {}
        if "extra trees" in names:
            found["extra trees"] = Trees(False, multi_label).fit(
                table, labels, classes, 0.5 if copy else 1
            )
        if "boosted trees" in names and not multi_label and trees * width <= _BOOSTED_WORK:
            found["boosted trees"] = Trees(True, False).fit(table, labels, classes, 1)
        if "perceptron" in names:
            found["perceptron"] = Perceptron([width, 64, classes]).fit(
                table, labels, sample, folds, 1
            )
        if "linear" in names and x.size(1):
            linear = Perceptron([x.size(1) * (1 + len(links)), classes])
            found["linear"] = linear.fit(table, labels, sample, folds, x.size(1))
        if "gnn" in names and is_deep and len(x) <= _GNN_NODES:
            gnn = LabelGNN(x.size(1), classes, len(links))
            found["gnn"] = gnn.fit(x, links, evidence.labels, multi_label)
        yield found, evidence.logits(list(found.values()), folds.rows, judged)
