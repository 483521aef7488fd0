"""Which node each row of a label or feature table is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.edge_list import check_names
from pyg_planetoid.io.header import NAME, columns_called
from pyg_planetoid.io.names import number_names
from pyg_planetoid.io.sources import node_table
from pyg_planetoid.io.table import Table, preview, warn


@dataclass(frozen=True)
class NodeRows:
    """A table about nodes.

    Attributes:
        name_column: The column with the nodes' names.
        nodes: The number of each row's node.
    """

    table: Table
    name_column: int
    nodes: np.ndarray

    @property
    def others(self) -> list[int]:
        """The columns that say something about the nodes. pandas' row numbers do not."""
        header = self.table.header
        first = int(bool(header and not header[0]))
        return [c for c in range(first, len(self.table.columns)) if c != self.name_column]

    def name(self, row: int) -> str:
        return self.table.strings(self.name_column)[row].as_py().strip()


class Nodes:
    """The names of a graph's nodes. Each table that is read adds those that only it has."""

    def __init__(self, names: pa.Array | None = None, source: Path | None = None) -> None:
        self.names = pa.array([], pa.string()) if names is None else names
        self._linked = len(self.names)
        self._source = source

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return pc.index(self.names, name).as_py() >= 0

    def read(self, path: Path, encoding: str, expected: Sequence[str] = ()) -> NodeRows:
        hashtags = bool(pc.any(pc.starts_with(self.names, "#")).as_py())
        table = node_table(path, encoding, self, hashtags, expected)
        candidates = dict.fromkeys([*columns_called(table.header, NAME), 0])
        column, nodes, names = max(
            ((column, *self._number(table, column)) for column in candidates),
            key=lambda found: len(np.unique(found[1][found[1] < self._linked])),
        )
        check_names(table, nodes, names, "the node's name is missing")
        rows = NodeRows(table, column, nodes)
        if not rows.others:
            raise ValueError(
                f"{path} needs the nodes' names and at least one more column, with commas, "
                "semicolons, tabs or spaces between them"
            )
        if self._linked:
            self._check_overlap(rows, names)
        self.names = names
        return rows

    def _number(self, table: Table, column: int) -> tuple[np.ndarray, pa.Array]:
        numbers, names = number_names(pa.chunked_array([self.names, *table.strings(column).chunks]))
        return numbers[len(self) :], names

    def _check_overlap(self, rows: NodeRows, names: pa.Array) -> None:
        path = rows.table.path
        if (rows.nodes >= self._linked).all():
            raise ValueError(
                f"{path} and {self._source} share no node: one has names like {rows.name(0)!r}, "
                f"the other like {self.names[0].as_py()!r}"
            )
        if new := names[len(self) :].to_pylist():
            warn(f"{path}: kept {len(new):,} node(s) that are in no edge: {preview(new, 3)}")
        if rows.table.header is None and rows.nodes[0] >= len(self):
            warn(
                f"{path}, {rows.table.place(0)}: took {rows.name(0)!r} for a node; if this is the "
                "header, call its first column node"
            )
