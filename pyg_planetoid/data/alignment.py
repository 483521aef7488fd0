"""Which node of a graph is which node of a fitted model, and what has changed since the fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn import functional as F
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.edges import check_node_ids
from pyg_planetoid.data.hashes import hash_labels
from pyg_planetoid.data.identity import Identity, feature_hashes, holds_nodes, split_of
from pyg_planetoid.data.node_types import NodeType, as_list
from pyg_planetoid.data.recognition import Recognition
from pyg_planetoid.data.task import Task


@contextmanager
def seen_by(
    model: Module, data: Data | HeteroData, split: int | None = None, *, new_nodes: bool = False
) -> Iterator[Task]:
    """``data`` in the terms of a fitted model: its types, relations, columns, classes and rows.

    Args:
        model: Any model.
        data: The graph.
        split: The column to use of masks with shape ``[N, S]``; by default that of the fit.
        new_nodes: Whether the model can answer for nodes that it has no row for.
    """
    identity, classes = getattr(model, "identity", None), getattr(model, "class_names", None)
    if classes and not holds_nodes(model):
        own = as_list(getattr(data, "class_names", None))
        if own and set(map(str, own)).isdisjoint(map(str, classes)):
            classes = None  # another graph, with classes of its own
    task = Task(
        data,
        split_of(model, split),
        schema=identity and identity.schema,
        feature_encoding=getattr(model, "feature_encoding", None),
        class_names=classes,
    )
    if task.is_typed and identity is not None:
        _ = task.relations  # an unknown one is refused even by a method that reads no edges
    if holds_nodes(model):
        task.alignment = Alignment(model, task, new_nodes and identity is not None)
    try:
        yield task
    finally:
        task.alignment = None  # they refer to each other, and would wait for the garbage collector


class Alignment:
    """Matches the nodes of a graph with a model's rows: by name, by ``n_id``, or else in order.

    Masks have an entry for each node of the graph, on its device, and are computed when first
    read. Those of changes are false for a new node, and for a part that either graph lacks.

    Attributes:
        in_order: Whether the nodes are the model's own, all of them and in its order.
        has_new: Whether any node is new.
        is_batch: Whether the graph is a sample with ``n_id``, which lacks some edges of its nodes.
        follows_changes: Whether the model predicts new and changed nodes again.
    """

    def __init__(self, model: Any, task: Task, new_nodes: bool) -> None:
        identity: Identity | None = getattr(model, "identity", None)
        self._task, self._model, self.follows_changes = task, type(model).__name__, new_nodes
        self._marks = {} if identity is None else identity.marks
        types, names = task.node_types, getattr(model, "node_names", None)
        if identity is None and task.is_typed:  # a model from the user's own loop
            types = [NodeType(types[0].name, 0, task.num_nodes, None)]
        sizes = [model.num_nodes] if identity is None else identity.sizes
        names = names if isinstance(names, dict) else {types[0].name: names}

        self.is_batch = any(
            nodes.n_id is not None and (len(nodes) < size or nodes.is_renumbered)
            for nodes, size in zip(types, sizes, strict=True)
        )
        self._parts, by_order, start = [], [], 0
        for nodes, size in zip(types, sizes, strict=True):
            known, rows = names.get(nodes.name), None
            if known and nodes.names and len(known) == size:
                rows = _by_name(nodes.names, known)
                if rows is None and _are_positions(known):
                    by_order.append(nodes)
            elif self.is_batch and nodes.n_id is not None:
                if identity is not None and not identity.is_whole:
                    task.check_whole()
                if (largest := check_node_ids("n_id", nodes.n_id, None)) >= size:
                    raise self._unseen(nodes, size, f"node {largest}")
                rows = nodes.n_id.long().cpu()
            elif len(nodes):
                if len(nodes) < size and not _is_counted_by_edges(nodes):
                    what = f"a graph of {len(nodes)} nodes with no 'n_id' or 'node_names'"
                    raise self._unseen(nodes, size, f"{what} to say which")
                by_order.append(nodes)
            self._parts.append((nodes, start, size, rows))
            start += size

        self.in_order = all(rows is None and len(n) == size for n, _, size, rows in self._parts)
        # The number of the model's nodes, if they come first and in its order.
        is_grown = len(types) == 1 and self._parts[0][3] is None and task.num_nodes >= start
        self._prefix = start if self.in_order or is_grown else None
        self.has_new = not self.in_order and (is_grown or bool((self._rows < 0).any()))
        if self.has_new and not new_nodes:
            raise self._refusal_of_new_nodes()
        if by_order and identity is not None:
            Recognition(self, task, identity, by_order).check(self._model)

    @cached_property
    def rows(self) -> Tensor:
        """The model's row of each node, or -1 for a new one."""
        return self._rows.to(self._task.device)

    @cached_property
    def new(self) -> Tensor:
        return self.rows < 0

    @cached_property
    def features_changed(self) -> Tensor:
        changed = self._changed("features", lambda: self.feature_hashes)
        for nodes in self._task.node_types:
            if not nodes.has_features:
                changed[nodes.start : nodes.stop] = False
        return changed

    @cached_property
    def neighbors_changed(self) -> Tensor:
        """Which nodes gained or lost an edge, or have one of another weight or relation."""
        return self._changed("links", lambda: self.link_hashes)

    @cached_property
    def label_changed(self) -> Tensor:
        """Which nodes gained, lost or changed a training label."""
        task = self._task
        return self._changed(
            "labels", lambda: hash_labels(task.train, task.num_targets) if task.has_labels else None
        )

    @cached_property
    def feature_hashes(self) -> Tensor | None:
        return feature_hashes(self._task)

    @cached_property
    def link_hashes(self) -> Tensor | None:
        if self.is_batch or not self._task.has_edges:
            return None
        return self._task.link_hashes(self._prefix or self._rows)

    def stored(self, mark: str, count: int | None = None) -> Tensor:
        """What the model holds of a mark for the first ``count`` nodes; anything for new ones."""
        marks, count = self._marks[mark], count or self._task.num_nodes
        if self._prefix is None:
            return marks[self._rows[:count].clamp(min=0)]
        return marks if count == len(marks) else F.pad(marks, (0, count - len(marks)))

    @cached_property
    def _rows(self) -> Tensor:
        parts = []
        for nodes, start, size, rows in self._parts:
            rows = torch.arange(len(nodes)) if rows is None else rows
            parts.append((rows + start).masked_fill_((rows < 0) | (rows >= size), -1))
        return torch.cat(parts)

    def _changed(self, mark: str, read: Any) -> Tensor:
        changed = torch.zeros(self._task.num_nodes, dtype=torch.bool)
        if mark in self._marks and (found := read()) is not None:
            changed[: len(found)] = found != self.stored(mark, len(found))
        return (changed & (self._rows >= 0) if self.has_new else changed).to(self._task.device)

    def _refusal_of_new_nodes(self) -> ValueError:
        first = int((self._rows < 0).nonzero()[0])
        nodes, _, size, _ = next(part for part in self._parts if first < part[0].stop)
        if nodes.names is None:
            return self._unseen(nodes, size, f"a graph of {len(nodes)} nodes")
        name, count = nodes.names[first - nodes.start], int((self._rows < 0).sum())
        return self._unseen(nodes, size, f"{count:,} other(s), such as {name!r}")

    def _unseen(self, nodes: NodeType, size: int, what: str) -> ValueError:
        whose = f"the type {nodes.name!r}" if nodes.store and self._task.is_typed else "its graph"
        return ValueError(
            f"this {self._model} knows the {size} nodes of {whose}, but was asked about {what}; "
            "fit it on that graph. A fitted AutoClassifier, PlanetoidT or PlanetoidG labels new "
            "nodes in a graph that also has the old ones, and PlanetoidI any node with features"
        )


def _is_counted_by_edges(nodes: NodeType) -> bool:
    """Whether only its edges give a type's size, so that its last nodes may have dropped out."""
    return nodes.store is None and nodes.start > 0


def _are_positions(names: list[Any]) -> bool:
    """Whether they count 0, 1, 2 and so on, as those of a graph that came without names do."""
    return all(str(names[at]) == str(at) for at in range(0, len(names), 1 + len(names) // 100))


def _by_name(names: list[Any], known: list[Any]) -> Tensor | None:
    """The place of each name among the known ones, or -1; ``None`` where that is its own place."""
    if names == known:
        return None
    if names[: len(known)] == known and set(names[len(known) :]).isdisjoint(known):
        return None
    place = dict(zip(map(str, known), range(len(known)), strict=True))
    rows = np.fromiter(map(place.get, map(str, names), repeat(-1)), np.int64, len(names))
    if len(place) < len(known):
        twice = next(name for row, name in enumerate(known) if place[str(name)] != row)
        raise ValueError(
            f"the model's 'node_names' hold {twice!r} twice, so nodes cannot be matched by name; "
            "fit it with a name of its own for each node"
        )
    if rows.max() < 0:
        raise ValueError(
            f"no node of 'data' is known to the model: its names are like {names[0]!r}, and the "
            f"model's like {known[0]!r}; give it the graph that it was fitted on, grown or not"
        )
    return torch.from_numpy(rows)
