"""The part of a graph that must be predicted again, because it has changed since the fit."""

from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from pyg_planetoid.data.alignment import Alignment
from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.features import check_features, take_rows
from pyg_planetoid.data.fitted_module import FittedModule
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.task import Task

# Neighbours of the changed nodes are added, ring by ring, while the edges at them are at most
# this many, or this many times those at the changed nodes.
_EDGES, _GROWTH, _RINGS = 2**17, 4, 10
#: A graph with a smaller part of the fitted nodes is an excerpt, not a later state of the whole.
_WHOLE = 0.9


class FitLabels(FittedModule):
    """The training labels of a fit, which stand where a later graph brings none.

    Attributes:
        classes: The classes among them.
        index: The nodes.
        y: Their labels, with classes numbered by their place in ``classes``.
    """

    classes: Tensor
    index: Tensor
    y: Tensor

    def __init__(self, labels: Labels | None = None) -> None:
        super().__init__()
        classes, index, y = (torch.empty(0, dtype=torch.long) for _ in range(3))
        if labels is not None and labels.multi_label:
            index, y = labels.index.clone(), labels.y.long()
            classes = torch.arange(y.size(1), device=y.device)
        elif labels is not None:
            index, (classes, y) = labels.index.clone(), labels.y.unique(return_inverse=True)
        for name, value in (("classes", classes), ("index", index), ("y", y)):
            self.register_buffer(name, value)

    def targets(self) -> Tensor:
        return Labels(self.index, self.y).one_hot(len(self.classes)).float()


class Region:
    """Changed nodes and those near them, with the rings around them, as a graph of its own.

    Args:
        task: The graph as it is now.
        alignment: What has changed in it.
        fitted: The labels of the fit.
        size: The number of nodes in the fit.
        reach: Up to this many hops from the rows, nodes keep all their edges.

    Attributes:
        nodes: Its nodes, by their ids in the task. The other attributes number them from 0.
        rows: Those to predict again.
        stored: The model's row for each node, or -1 for a new one.
    """

    def __init__(
        self, task: Task, alignment: Alignment, fitted: FitLabels, size: int, reach: int
    ) -> None:
        self._task = task
        ends = torch.empty(0, dtype=torch.long, device=task.device)
        edges = task.edges if task.has_edges else Edges(ends, ends, None, task.num_nodes)
        is_whole = task.has_edges and int((~alignment.new).sum()) >= _WHOLE * size
        is_labelled = torch.zeros_like(alignment.new)
        if task.has_labels:
            is_labelled[task.train.index] = True

        changed = alignment.new | alignment.label_changed & (is_labelled | is_whole)
        changed |= alignment.features_changed & task.has_edges
        self._relabelled = alignment.label_changed | alignment.new & is_labelled
        if is_whole:
            changed = _widened(edges, changed, self._relabelled, alignment)
        self._inner = changed
        for _ in range(reach):
            self._inner = _ring(edges, self._inner)[0]
        present, _, self._edges = _ring(edges, self._inner)
        self.nodes = present.nonzero().view(-1)
        self._number = torch.empty(task.num_nodes, dtype=torch.long, device=task.device)
        self._number[self.nodes] = torch.arange(len(self.nodes), device=task.device)
        self.rows, self.stored = changed[self.nodes].nonzero().view(-1), alignment.rows[self.nodes]

        self._fitted, self._withdrawn = fitted, alignment.label_changed[self.nodes] & is_whole

    @cached_property
    def labels(self) -> Labels:
        """The known labels, as rows of 0 and 1 over the classes of the fit."""
        task, fitted = self._task, self._fitted
        targets = torch.zeros(len(self.nodes), len(fitted.classes), device=task.device)
        place = torch.searchsorted(fitted.index, self.stored).clamp_(max=len(fitted.index) - 1)
        known = (fitted.index[place] == self.stored) & ~self._withdrawn
        targets[known] = fitted.targets()[place[known]]
        if task.has_labels:
            given = task.train[torch.isin(task.train.index, self.nodes)]
            known[self._number[given.index]] = True
            targets[self._number[given.index]] = _in_classes(given, fitted.classes)
        return Labels(known.nonzero().view(-1), targets[known])

    @classmethod
    def of(cls, task: Task, fitted: FitLabels, size: int, reach: int = 1) -> "Region | None":
        """``None`` if nothing has changed since the fit, or for a mini-batch."""
        alignment = task.alignment
        if alignment is None or not cls.is_needed(task):
            return None
        if len(fitted.index):
            return cls(task, alignment, fitted, size, reach)
        if alignment.has_new:
            raise ValueError(
                "'data' has new nodes, which a model labels only if fit() of version 0.3 or later "
                "has trained it; fit it again"
            )
        return None

    @staticmethod
    def is_needed(task: Task) -> bool:
        """Whether a model's stored rows do not answer for this graph."""
        if (alignment := task.alignment) is None or alignment.has_new:
            return alignment is not None
        masks = ("label_changed", "neighbors_changed", "features_changed")
        is_graph = not alignment.is_batch and task.has_edges
        return is_graph and any(getattr(alignment, name).any() for name in masks)

    def written(self, probabilities: Tensor, nodes: Tensor, revised: Tensor) -> Tensor:
        """Writes the ``revised`` rows of the task's ``nodes``, and each new label in its row."""
        device, task = probabilities.device, self._task
        probabilities[nodes.to(device)] = revised.to(probabilities)
        if task.has_labels:
            new = task.train[self._relabelled[task.train.index]]
            probabilities[new.index.to(device)] = new.one_hot(revised.size(1)).to(probabilities)
        return probabilities

    @property
    def x(self) -> Tensor:
        return take_rows(check_features(self._task.raw_x), self.nodes)

    def edges(self, relation: Edges | None = None) -> Edges:
        """All its edges, or those among the task's edges of one ``relation``."""
        whole = relation is None or (not self._task.is_typed and len(self._task.relations) == 1)
        edges = self._edges if whole or relation is None else _ring(relation, self._inner)[2]
        source, target = self._number[edges.source], self._number[edges.target]
        return Edges(source, target, edges.weight, len(self.nodes))


def _widened(edges: Edges, changed: Tensor, relabelled: Tensor, alignment: Alignment) -> Tensor:
    """Adds the nodes that a change certainly reaches, and as many rings as are cheap."""
    wider, count, _ = _ring(edges, changed)
    rewired = alignment.neighbors_changed & ~wider
    if relabelled.any() or rewired.any():
        changed = changed | rewired | _ring(edges, relabelled)[0]
        wider, count, _ = _ring(edges, changed)
    budget = max(_EDGES, _GROWTH * count)
    for _ in range(_RINGS):
        widest, count, _ = _ring(edges, wider)
        if count > budget or wider.equal(changed):
            break
        changed, wider = wider, widest
    return changed


def _ring(edges: Edges, mask: Tensor) -> tuple[Tensor, int, Edges]:
    """``mask`` with its neighbours, and the number of the edges at ``mask`` and those edges."""
    touches = mask.index_select(0, edges.source) | mask.index_select(0, edges.target)
    kept = touches.nonzero().view(-1)
    weight = None if edges.weight is None else edges.weight[kept]
    found = replace(edges, source=edges.source[kept], target=edges.target[kept], weight=weight)
    wider = mask.index_fill(0, torch.cat([found.source, found.target]).long(), True)
    return wider, len(kept), found


def _in_classes(labels: Labels, classes: Tensor) -> Tensor:
    targets = labels.y if labels.multi_label else (labels.y[:, None] == classes).float()
    if targets.size(1) != len(classes) or not (labels.multi_label or targets.any(dim=1).all()):
        raise ValueError(
            "'data' has training labels of a class that the model was fitted without; fit it again"
        )
    return targets
