"""Which node each row of a label or feature table is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.edge_list import check_names, refuse_totals
from pyg_planetoid.io.header import CLASS, NAME, columns_called, fold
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
        if not _name_columns(table, expected):
            warn(f"{path} has no column of names, so its rows are numbered from 1")
            numbers = pa.chunked_array([np.arange(1, len(table) + 1)])
            table = replace(table, header=["", *table.titles], columns=[numbers, *table.columns])
        column, nodes, names = self._best(table, _name_columns(table, expected))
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

    def _best(self, table: Table, columns: list[int]) -> tuple[int, np.ndarray, pa.Array]:
        """The column with most of the graph's nodes. Row numbers and classes match by chance."""
        found = {column: self._number(table, column) for column in columns}
        distinct = {column: np.bincount(nodes) > 0 for column, (nodes, _) in found.items()}
        hits = {column: distinct[column][: self._linked].sum() for column in columns}
        weak = columns_called(table.header, CLASS) + [c for c in columns if _is_index(table, c)]
        best = max(columns, key=lambda c: (hits[c] * (0.9 if c in weak else 1), distinct[c].sum()))
        if sum(count > 0.9 * len(table) for count in hits.values()) > 1:
            warn(
                f"{table.path}: took column {table.title(best)!r} for the nodes' names; if it is "
                "another, call only that one node"
            )
        return best, *found[best]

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
        if rows.nodes[-1] >= self._linked:
            refuse_totals(rows.table, rows.nodes[None], names)
        if new := names[len(self) :].to_pylist():
            if rows.table.header and (title := rows.table.header[rows.name_column]) in new:
                row = (rows.nodes == len(self) + new.index(title)).argmax()
                raise rows.table.error(row, "the header stands here again; remove it")
            warn(f"{path}: kept {len(new):,} node(s) that are in no edge: {preview(new, 3)}")
        if rows.table.header is None and rows.nodes[0] >= len(self):
            warn(
                f"{path}, {rows.table.place(0)}: took {rows.name(0)!r} for a node; if this is the "
                "header, call its first column node"
            )


def _name_columns(table: Table, features: Sequence[str]) -> list[int]:
    """The columns that may hold the names: none of the ``features`` that a model asks for."""
    taken = set(map(fold, features))
    free = [column for column, title in enumerate(table.titles) if fold(title) not in taken]
    if called := [column for column in columns_called(table.header, NAME) if column in free]:
        return list(dict.fromkeys([*called, free[0]]))
    classes = columns_called(table.header, CLASS)
    after_index = len(free) > 2 and table.header and not table.header[0] and _is_index(table, 0)
    return free[: 2 if 0 in classes or (after_index and 1 not in classes) else 1]


def _is_index(table: Table, column: int) -> bool:
    """Whether a column only counts the rows, as those that pandas, R and databases add."""
    cells = table.strings(column)[:100].to_pylist()
    counts = any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))
    return counts and table.header is not None and fold(table.header[column]) in ("", "id")
