"""The classifiers that ``auto`` trains on the table of neighbourhoods."""

from collections.abc import Iterable
from functools import lru_cache
from typing import cast

import torch
from torch import Tensor
from torch.nn import Module

from pyg_planetoid.auto.networks import LabelGNN, Perceptron
from pyg_planetoid.auto.trees import Trees
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.numbers import check_seed
from pyg_planetoid.propagation.summaries import Summaries
from pyg_planetoid.runtime.ranks import forked_generators, seed_generators
from pyg_planetoid.runtime.run import Run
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


def fit_candidates(
    summaries: Summaries, folds: Folds, names: list[str], has_words: bool, run: Run
) -> tuple[dict[str, Module], dict[str, Tensor]]:
    """The first copy of each of ``names`` that suits, and all copies' logits of ``folds.rows``.

    Ranks take the copies of the candidates in turn. Each has a seed of its own.
    """
    count, prior = len(folds.train), folds.targets.mean(dim=0)
    taught = torch.randperm(count, device=prior.device)[:_MOST_ROWS].sort().values
    known, judged = summaries.features(folds.train.index[taught]), summaries.features(folds.rows)
    x, links, classes, multi_label = summaries.x, summaries.links, len(prior), folds.multi_label

    @lru_cache(maxsize=1)
    def lesson(copy: int) -> tuple[Evidence, Tensor, Labels, Tensor]:
        seen = folds.seen_by(copy)
        evidence = Evidence(summaries, Labels(seen.index, seen.one_hot(classes)), prior)
        visible = folds.visible[taught, copy] > 0
        table = evidence.table(folds.train.index[taught[visible]], known[visible])
        labels = Labels(torch.arange(len(table), device=x.device), folds.train.y[taught[visible]])
        return evidence, table, labels, evidence.table(folds.rows, judged)

    def learn(name: str, copy: int) -> Module:
        evidence, table, labels, sample = lesson(copy)
        if name == "gnn":
            gnn = LabelGNN(x.size(1), classes, len(links))
            return gnn.fit(x, links, evidence.labels, multi_label)
        if name == "perceptron":
            return Perceptron([width, 64, classes]).fit(table, labels, sample, folds, 1)
        if name == "linear":
            linear = Perceptron([x.size(1) * (1 + len(links)), classes])
            return linear.fit(table, labels, sample, folds, x.size(1))
        trees = Trees(name == "boosted trees", multi_label)
        return trees.fit(table, labels, classes, 0.5 if copy else 1)

    width, is_sparse = lesson(0)[1].size(1), links[0].there.graph.num_edges <= _GNN_DEGREE * len(x)
    trees = classes if classes > 2 else 1
    suits = {
        "planetoid": False,
        "boosted trees": not multi_label and trees * width <= _BOOSTED_WORK,
        "linear": x.size(1) > 0,
        # Depth pays where there are many labels and few neighbours, and costs most elsewhere.
        "gnn": count >= _GNN_LABELS and not has_words and is_sparse and len(x) <= _GNN_NODES,
    }
    names = [name for name in USUAL if name in names and suits.get(name, True)]
    jobs = [(name, copy, check_seed(None)) for copy in range(folds.copies) for name in names]
    # With each copy the turn starts one rank later, since some candidates take longer than others.
    own = [job for job in jobs if (names.index(job[0]) + job[1]) % run.ranks.size == run.ranks.rank]
    done = {}
    for step in run.steps(len(own), "Classifiers"):
        name, copy, seed = own[step]
        with forked_generators(x.device):
            seed_generators(x.device, seed)
            candidate = learn(name, copy)
        logits = lesson(copy)[0].logits([candidate], folds.rows, judged)[0]
        done[name, copy] = None if copy else candidate.cpu(), logits.cpu()
    done = {job: found for part in run.ranks.gather(done) for job, found in part.items()}
    return {name: cast(Module, done[name, 0][0]).to(x.device) for name in names}, {
        name: torch.stack([done[name, copy][1] for copy in range(folds.copies)], 1).to(x.device)
        for name in names
    }
