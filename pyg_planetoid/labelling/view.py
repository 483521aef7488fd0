"""A graph, typed or not, as a person who labels it sees it."""

import difflib
import operator
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.alignment import seen_by
from pyg_planetoid.data.census import NARROW
from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.identity import split_of
from pyg_planetoid.data.labels import Labels, match_classes, read_store_labels
from pyg_planetoid.data.task import Task
from pyg_planetoid.labelling.columns import Columns
from pyg_planetoid.sampler.graph import Graph

#: What the other class is called where all labels are of one.
THE_REST = "the rest"
_CELL = 300  # characters that are shown


class View:
    """One undirected graph on the CPU, in which the nodes to label come first.

    Args:
        data: The graph.
        split: The column to use of masks with shape ``[N, S]``; by default that of the fit.
        model: A fitted model, whose classes and types the graph is then shown in.

    Attributes:
        num_targets: How many nodes there are to label. Only a typed graph has others.
        known: Their training and validation labels. There may be none.
        classes: The names of the classes, as far as they have any.
        multi_label: Whether a node may have several classes.
    """

    def __init__(
        self, data: Data | HeteroData, split: int | None = None, model: Any = None
    ) -> None:
        split = split_of(model, split)
        if model is None:
            self.task = Task(data, split)
        else:
            with seen_by(model, data, split, new_nodes=True) as self.task:
                pass
        self.target, self.num_targets, self._split = (
            self.task.node_types[0],
            self.task.num_targets,
            split,
        )
        if model is None and self.target.get("y") is None and len(self.task.node_types) > 1:
            kinds = [kind.name for kind in self.task.node_types]
            raise ValueError(
                f"it is not clear which of the types {kinds} is to be labelled; name it with "
                "--type, or in Python give it a 'y' of -1"
            )
        self.classes = getattr(model, "class_names", None) or self.task.class_names or []
        self.known = self.labels_under("train_mask", "val_mask")
        self.multi_label = self.known.multi_label or bool(getattr(model, "multi_label", False))
        self._may_rank = model is None or len(getattr(model, "correction", ())) > 0

    def labels_under(self, *masks: str) -> Labels:
        """The known labels under any of some masks."""
        parts = (
            read_store_labels(self.target.store, self.num_targets, mask, self._split)
            for mask in masks
        )
        if not (found := [part for part in parts if part]):
            return Labels(*torch.zeros(2, 0, dtype=torch.long))
        index, first = np.unique(torch.cat([part.index.cpu() for part in found]), return_index=True)
        labels = Labels(torch.from_numpy(index), torch.cat([part.y.cpu() for part in found])[first])
        return match_classes(labels, self.task.class_names, self.classes)

    @cached_property
    def graph(self) -> Graph:
        ends = torch.zeros(0, dtype=torch.long)
        edges = (
            self.task.edges if self.task.has_edges else Edges(ends, ends, None, self.task.num_nodes)
        )
        return Graph.from_edges(edges, undirected=True).to("cpu")

    @cached_property
    def degree(self) -> np.ndarray:
        """The number of each node's neighbours, without itself."""
        row = self.graph.row()
        loops = row[row == self.graph.col].bincount(minlength=self.graph.num_nodes)
        return (self.graph.degree() - loops).numpy()

    @cached_property
    def columns(self) -> Columns | None:
        """The features of the nodes to label, if they are a matrix."""
        x = self.target.get("x")
        return Columns(x, self.target.get("feature_encoding")) if self.target.width else None

    @cached_property
    def only_class(self) -> int | None:
        """The class of all known labels, if they have but one."""
        classes = [] if self.multi_label else self.known.y.unique().tolist()
        return classes[0] if len(classes) == 1 else None

    @property
    def ranked_class(self) -> int | None:
        """The class by which nodes are ranked, where the fit has labels of no other."""
        if len(self.classes) == 1:
            return 0
        return self.only_class if self._may_rank else None

    @cached_property
    def is_known(self) -> Tensor:
        return torch.zeros(self.num_targets, dtype=torch.bool).index_fill(0, self.known.index, True)

    def class_number(self, name: int | str, count: int) -> int:
        """The number of a class that is given by its name or number."""
        names = self.class_names(count)
        if isinstance(name, str) and name in names:
            return names.index(name)
        if not isinstance(name, str) and 0 <= operator.index(name) < count:
            return int(name)
        raise ValueError(
            f"there is no class {name!r}; there are {', '.join(map(repr, names[:12]))}"
        )

    def node_number(self, node: int | str | Tensor) -> int:
        """The number of a node to label that is given by its name or number."""
        if not isinstance(node, str):
            if 0 <= (number := operator.index(node)) < self.num_targets:
                return number
            raise ValueError(f"'node' is {number}, but there are {self.num_targets} nodes")
        if (found := self._numbers.get(unicodedata.normalize("NFC", node))) is None:
            names = list(islice(self._numbers, 100_000))
            close = ", ".join(map(repr, difflib.get_close_matches(node, names) or names[:3]))
            raise ValueError(f"there is no node {node!r}; there are names like {close}")
        return found

    @cached_property
    def _numbers(self) -> dict[str, int]:
        names = self.target.names or range(self.num_targets)
        return {unicodedata.normalize("NFC", str(name)): row for row, name in enumerate(names)}

    def neighbours(self, nodes: np.ndarray, count: int) -> np.ndarray:
        """``[B, count]`` neighbours, filled up with -1. Those with a known label come first."""
        rowptr, col = self.graph.rowptr.numpy(), self.graph.col.numpy()
        if not len(col):
            return np.full((len(nodes), count), -1)
        places = rowptr[nodes, None] + np.arange(8 * count)
        found = np.where(places < rowptr[nodes + 1, None], col.take(places, mode="clip"), -1)
        found[found == nodes[:, None]] = -1
        known = self.is_known.numpy().take(found, mode="clip") & (found < self.num_targets)
        order = np.argsort(np.where(found < 0, 2, ~known), axis=1, kind="stable")
        return np.take_along_axis(found, order[:, :count], axis=1)

    def cells(self, nodes: np.ndarray) -> tuple[list[str], list[list[str]]] | None:
        """The feature table's titles and its columns for ``nodes``, if it is kept and narrow."""
        table = self.target.get("feature_cells")
        if table is None or len(table.titles) > NARROW:
            return None
        columns = table.take(nodes)
        return table.titles, [
            [c[:_CELL] + "…" * (len(c) > _CELL) for c in cells] for cells in columns
        ]

    def hints(self, nodes: np.ndarray) -> list[str]:
        """A line on each node to know it by: its own columns, and whom it is linked to."""
        titles, columns = self.cells(nodes) or ([], [])
        cells = [
            {t: c[row] for t, c in zip(titles, columns, strict=True) if c[row]}
            for row in range(len(nodes))
        ]
        lines = []
        for own, node, others in zip(cells, nodes, self.neighbours(nodes, 3).tolist(), strict=True):
            names = self.names([other for other in others if other >= 0])
            more = f" and {self.degree[node] - 3:,} more" * int(self.degree[node] > 3)
            links = f"linked to {', '.join(names)}{more}" if names else "no links"
            lines.append("; ".join([*(f"{title}: {text}" for title, text in own.items()), links]))
        return lines

    def names(self, nodes: Sequence[int]) -> list[str]:
        own, count = self.target.names or range(self.num_targets), self.num_targets
        return [str(own[node]) if node < count else self.name(node) for node in nodes]

    def name(self, node: int) -> str:
        """A node of another type than the labelled one has its type before its name."""
        kind = next(kind for kind in self.task.node_types if node < kind.stop)
        name = str(kind.names[node - kind.start] if kind.names else node - kind.start)
        return name if kind is self.target else f"{kind.name} {name}"

    def class_names(self, count: int) -> list[str]:
        names = list(map(str, self.classes))
        if (len(names), count) == (1, 2):
            return [*names, THE_REST]
        return [*names[:count], *map(str, range(len(names), count))]
