"""Ensembles of trees: trained by scikit-learn, and kept as plain tensors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.data.fitted_module import Part
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.numbers import check_seed
from pyg_planetoid.kernels.cpu.trees import sum_leaves
from pyg_planetoid.selection.metrics import to_logits

_FLOOR = 0.02  # spread over the classes, since a vote of trees can be 0
_LEAF_VALUES = 50_000  # about the most numbers in the leaves of one extra tree


class _Tree(NamedTuple):
    """Arrays by node, with the root first."""

    is_leaf: np.ndarray
    column: np.ndarray
    limit: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


class Trees(Part):
    """Extremely randomised trees (Geurts et al. 2006), or gradient-boosted ones.

    Args:
        boosted: Which of the two.
        multi_label: Whether each class has a probability of its own.
    """

    roots: Tensor
    splits: Tensor
    limits: Tensor
    leaves: Tensor

    def __init__(self, boosted: bool, multi_label: bool) -> None:
        super().__init__()
        self.boosted, self.multi_label = boosted, multi_label
        for name, dtype in (("roots", torch.int32), ("splits", torch.int32)):
            self.register_buffer(name, torch.empty(0, dtype=dtype))
        for name in ("limits", "leaves"):
            self.register_buffer(name, torch.empty(0))

    def fit(self, table: Tensor, labels: Labels, num_classes: int, share: float) -> "Trees":
        """Learns ``labels`` of all rows. Extra trees come in that ``share`` of their number."""
        x, seed = table.cpu().numpy(), check_seed(None) % 2**32
        grow = _boosted_trees if self.boosted else _extra_trees
        roots, splits, limits, leaves, count = [], [], [], [], np.zeros(2, np.int64)
        for tree in grow(x, Labels(labels.index, labels.y.cpu()), num_classes, share, seed):
            inner = ~tree.is_leaf
            place = np.where(
                inner, count[0] + inner.cumsum() - 1, ~(count[1] + (~inner).cumsum() - 1)
            )
            roots.append(place[:1])
            children = place[tree.left[inner]], place[tree.right[inner]]
            splits.append(np.stack([tree.column[inner], *children], axis=1))
            limits.append(tree.limit[inner])
            leaves.append(tree.value[~inner])
            count += inner.sum(), (~inner).sum()
        # Rounded down, a limit parts values of single precision exactly as it did before.
        exact = np.concatenate(limits)
        single = exact.astype(np.float32)
        single = np.where(single > exact, np.nextafter(single, np.float32(-np.inf)), single)
        self.roots, self.splits = (torch.tensor(np.concatenate(p)).int() for p in (roots, splits))
        self.limits, self.leaves = (
            torch.tensor(single),
            torch.tensor(np.concatenate(leaves)).float(),
        )
        return self.to(table.device)

    def forward(self, table: Tensor) -> Tensor:
        """The logits of each row."""
        parts = table.float(), self.roots, self.splits, self.limits.float(), self.leaves.float()
        total = sum_leaves(*(part.cpu().contiguous() for part in parts)).to(table.device)
        if self.boosted:
            return total
        return to_logits(total / len(self.roots), self.multi_label, _FLOOR / total.size(1))


def _extra_trees(
    x: np.ndarray, labels: Labels, num_classes: int, share: float, seed: int
) -> Iterator[_Tree]:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    # Squared error on rows of 0 and 1 splits as the Gini index does, summed over the classes.
    kind = ExtraTreesRegressor if labels.multi_label else ExtraTreesClassifier
    forest = kind(
        round(100 * share),
        max_features="sqrt",
        min_samples_leaf=max(2, len(x) * num_classes // _LEAF_VALUES),
        n_jobs=torch.get_num_threads(),
        random_state=seed,
    ).fit(x, labels.y.numpy())
    for tree in (estimator.tree_ for estimator in forest.estimators_):
        value = np.zeros((tree.node_count, num_classes), np.float32)
        value[:, getattr(forest, "classes_", slice(None))] = tree.value.reshape(len(value), -1)
        children = tree.children_left, tree.children_right
        yield _Tree(children[0] < 0, tree.feature, tree.threshold, *children, value)


def _boosted_trees(
    x: np.ndarray, labels: Labels, num_classes: int, share: float, seed: int
) -> Iterator[_Tree]:
    """The constant that boosting starts from is left out: a blend sets its own offsets."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    booster: Any = HistGradientBoostingClassifier(
        max_iter=min(40 + len(x) // 50, 150),
        learning_rate=0.06,
        max_leaf_nodes=16,
        min_samples_leaf=min(5 + len(x) // 50, 20),
        l2_regularization=3.0,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(1, "openmp"):  # its own threads would compete with torch's
        booster.fit(x, labels.y.numpy())
    # scikit-learn shows these trees only in a private attribute; a test compares the results.
    for step in booster._predictors:
        for column, predictor in zip(booster.classes_[-len(step) :], step, strict=True):
            nodes = predictor.nodes
            value = np.zeros((len(nodes), num_classes), np.float32)
            value[:, column] = nodes["value"]
            split = nodes["feature_idx"], nodes["num_threshold"], nodes["left"], nodes["right"]
            yield _Tree(nodes["is_leaf"] > 0, *split, value)
