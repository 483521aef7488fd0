"""Cross-validation: which labels each copy of a model may see, and which judge it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels

FOLDS = 4
#: Folds are held out until this many labels, with the validation labels, judge a model.
ENOUGH = 500
_SAMPLE = 4096  # unlabelled nodes


def deal_folds(
    labels: Labels, count: int = FOLDS, generator: torch.Generator | None = None
) -> list[Labels]:
    """Deals the labels, class by class, into ``count`` folds, or fewer if they do not suffice.

    The only label of a class is in no fold, since no model could learn that class without it.
    """
    order = torch.randperm(len(labels), generator=generator).to(labels.y.device)
    classes = labels.y
    if labels.multi_label:  # each node counts for its rarest class
        classes = (labels.y / labels.y.sum(dim=0).clamp(min=1)).argmax(dim=1)
    order = order[classes[order].argsort(stable=True)]
    order = order[classes.bincount()[classes[order]] > 1]
    return [labels[order[start::count].sort().values] for start in range(min(count, len(order)))]


@dataclass(frozen=True, eq=False)
class Folds:
    """Copies of a model that train side by side, and the labels that judge them.

    Copy 0 learns from all training labels, is judged by the validation labels, and is the one
    that a user gets. Each other copy goes without one fold, which judges it. Scores of ``n``
    nodes have the shape ``[n, copies, len(classes)]``.

    Attributes:
        classes: The classes that have a training label. ``train`` and ``judges`` number them
            from 0.
        train: All training labels.
        visible: ``[len(train), copies]``, 1 where a copy may see a label.
        held_out: The validation labels and the folds, with their own class numbers.
        copy: Which copy each of them judges.
        unlabelled: An even sample of the nodes that are to be labelled.
    """

    classes: Tensor
    train: Labels
    visible: Tensor
    held_out: Labels
    copy: Tensor
    unlabelled: Tensor

    @classmethod
    def of(
        cls, train: Labels, val: Labels | None, nodes: Tensor, wanted: int | None = None
    ) -> "Folds":
        """Holds out folds until ``wanted`` labels judge. Only ``nodes`` may have a class."""
        parts = [train[:0] if val is None else val[~torch.isin(val.index, train.index)]]
        for fold in deal_folds(train):
            if sum(map(len, parts)) < (wanted or ENOUGH):
                parts.append(fold)
        visible = torch.stack([~torch.isin(train.index, part.index) for part in parts], dim=1)
        index, order = torch.cat([part.index for part in parts]).sort()
        held_out = Labels(index, torch.cat([part.y for part in parts])[order])
        copy = torch.cat([torch.full_like(part.index, n) for n, part in enumerate(parts)])[order]

        if train.multi_label:
            classes = torch.arange(train.num_classes, device=nodes.device)
        else:
            classes, y = train.y.unique(return_inverse=True)
            train = Labels(train.index, y)
        size = int(torch.cat([nodes, train.index]).max()) + 1
        is_free = nodes.new_ones(size, dtype=torch.bool).index_fill_(0, train.index, False)
        others = nodes[is_free[nodes]]
        others = others if len(others) > len(classes) else nodes
        sample = others[torch.randperm(len(others), device=nodes.device)[:_SAMPLE]].sort().values
        return cls(classes, train, visible.float(), held_out, copy, sample)

    @property
    def copies(self) -> int:
        return self.visible.size(1)

    @property
    def multi_label(self) -> bool:
        return self.train.multi_label

    @property
    def targets(self) -> Tensor:
        """The training labels as ``[len(train), len(classes)]`` of 0 and 1."""
        return self.train.one_hot(len(self.classes))

    @property
    def rows(self) -> Tensor:
        """The nodes whose scores it takes to fit a blend: the held-out ones, then the sample."""
        return torch.cat([self.held_out.index, self.unlabelled])

    def seen_by(self, copy: int) -> Labels:
        return self.train[self.visible[:, copy] > 0]

    def judged(self, scores: Tensor) -> Tensor:
        """From the scores of :attr:`rows`, those of each held-out node by the copy it judges."""
        return scores[torch.arange(len(self.copy), device=scores.device), self.copy]

    def answers(self) -> Tensor:
        """The held-out labels as rows of 0 and 1; all 0 for a class with no training label."""
        y = self.held_out.y
        return y if self.multi_label else (y[:, None] == self.classes).float()
