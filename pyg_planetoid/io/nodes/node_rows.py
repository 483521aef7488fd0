"""Which node each row of a label or feature table is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import fold, parse_numbers
from pyg_planetoid.io.edges.edge_list import (
    EdgeList,
    check_names,
    refuse_missing_marks,
    refuse_totals,
)
from pyg_planetoid.io.edges.ends import used
from pyg_planetoid.io.header import (
    CLASS,
    NAME,
    SAY_IF_HEADER,
    columns_called,
    is_numbered,
    is_text,
    recurs,
)
from pyg_planetoid.io.names import number_names
from pyg_planetoid.io.table import Table, ask, preview, warn

#: What ``node_column`` is for a table whose rows stand in the order of the nodes' numbers.
BY_POSITION = -1
#: Larger graphs are not written by hand, and their ids may differ in letter case alone.
MAX_HANDWRITTEN_NODES = 20_000

_ASK = f"name the column of nodes with {ask('node_column')}"
_OR_POSITION = "or give it as 0 if the rows stand in the order of the nodes' numbers"


@dataclass(frozen=True)
class NodeRows:
    """A table about nodes.

    Attributes:
        name_column: The column with the nodes' names, or ``BY_POSITION``.
        nodes: The number of each row's node.
        names: The names that those numbers stand for.
    """

    table: Table
    name_column: int
    nodes: np.ndarray
    names: pa.Array

    @property
    def others(self) -> list[int]:
        """The columns that say something about the nodes. pandas' row numbers do not."""
        return [column for column in self.table.content if column != self.name_column]

    def name(self, row: int) -> str:
        return self.names[self.nodes[row]].as_py()

    def describe(self, parts: dict[str, Sequence[int]]) -> str:
        if self.name_column == BY_POSITION:
            return f"{self.table.describe(parts)}; nodes by the order of the rows"
        return self.table.describe({"node": [self.name_column], **parts})


class Nodes:
    """The names of the nodes of one type. Each table that is read adds those that only it has.

    Attributes:
        words: What a column that names them may be called.
    """

    def __init__(self) -> None:
        self.names = pa.array([], pa.string())
        self.words = list(NAME)
        self._linked = 0
        self._edges: list[EdgeList] = []
        self._aliases: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.names)

    def link(self, names: pa.Array, edges: EdgeList) -> np.ndarray:
        """Adds the nodes of some edges, and returns their numbers."""
        self._aliases = None if self._edges or names is not edges.names else edges.aliases
        self._edges.append(edges)
        if len(self):
            numbers, self.names = self._number(pa.chunked_array([names]))
        else:
            numbers, self.names = np.arange(len(names), dtype=np.int32), names
        self._linked = len(self)
        return numbers

    def match(
        self, table: Table, column: int | None, header: bool | None, features: Sequence[str] = ()
    ) -> NodeRows:
        """Finds the node of each row.

        Args:
            column: The column of names, if the user has named it.
            features: Columns that a model asks for, and that therefore hold no names.
        """
        if table.header is None and self._has_header(table, column, header):
            table = table.with_header()
        if column is None:
            column = self._name_column(table, features) if table.index is None else table.index
        nodes, names = self._number(self._cells(table, column))
        if self._aliases is not None and column != BY_POSITION:
            other = pc.is_in(table.text(column), self._aliases)
            if pc.sum(other).as_py() > (nodes < self._linked).sum():
                self.names, self._aliases = self._aliases, None
                return self.match(table, column, header, features)
        check_names(table, nodes, names, "the node's name is missing")
        rows = NodeRows(table, column, nodes, names)
        if not rows.others:
            raise ValueError(
                f"{table.origin} needs the nodes' names and at least one more column, with commas, "
                f"semicolons, tabs or spaces between them; or one row for each of {len(self):,} "
                "numbered nodes, in their order"
            )
        if self._linked:
            self._check_new_nodes(rows)
        self.names, self._aliases = names, None
        return rows

    def match_own(self, table: Table) -> NodeRows:
        """For the nodes of a network, which may go by their ids or by an attribute."""
        columns = [0, *(c for c in map(table.find, ("name", "label")) if c is not None)]
        found = [(column, *self._number(table.names(column))) for column in columns]
        column, nodes, self.names = min(found, key=lambda f: len(f[2]) - len(np.unique(f[1])))
        self._aliases = None
        if column:
            table = replace(table, header=["", *table.titles[1:]])
        return NodeRows(table, column, nodes, self.names)

    def hits(self, table: Table, column: int) -> int:
        """How many nodes of the edges a column names."""
        if pa.types.is_nested(table.columns[column].type):
            return 0
        nodes, names = self._number(
            table.strings(column) if _is_float(table, column) else table.names(column)
        )
        return int(used(nodes, len(names))[: self._linked].sum())

    def _number(self, cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
        numbers, names = number_names(pa.chunked_array([self.names, *cells.chunks]))
        return numbers[len(self) :], names

    def _cells(self, table: Table, column: int) -> pa.ChunkedArray:
        if column != BY_POSITION:
            return table.names(column)
        first = self._first_number(len(table)) if self._linked else 1
        if first is None:
            raise ValueError(
                f"{table.origin} has {len(table):,} rows, which do not fit {len(self):,} nodes "
                "numbered from 0 or 1; add a column with the nodes' names"
            )
        return pa.chunked_array([np.arange(first, first + len(table))]).cast(pa.string())

    def _first_number(self, count: int) -> int | None:
        """0 or 1, if ``count`` rows can stand for the nodes in the order of their numbers."""
        if not len(self) or not pc.all(pc.match_substring_regex(self.names, r"^\d{1,15}$")).as_py():
            return None
        low, high = (end.as_py() for end in pc.min_max(self.names.cast(pa.int64())).values())
        return 0 if high == count - 1 else 1 if low and high == count else None

    def _has_header(self, table: Table, column: int | None, header: bool | None) -> bool:
        """Settles a first row of words that names no node, and is like no row below it."""
        top = table.head(100)
        first, *body = map(
            list, zip(*(top.text(c).to_pylist() for c in top.content[:50]), strict=True)
        )
        if len(first) == 1 and body:
            return is_text(first[0]) and self._first_number(len(table) - 1) is not None
        if body and is_numbered(first):  # pandas' names for the columns, or node 0 in class 1.
            below = [parse_numbers(column[1:]) for column in top.columns[:50]]
            is_odd = not all(n.numeric for n in below[1:]) or (below[0].values % 1 > 0).any()
            is_extra = len(first) > 3 or (len(first) > 2 and "0" in (row[0] for row in body))
            return header is not False and bool(header or is_odd or is_extra)
        is_node = pc.index(self.names, first[max(column or 0, 0) % len(first)]).as_py() >= 0
        repeats = any(cell == row[c] for row in body for c, cell in enumerate(first))
        if is_node or repeats or not body or not all(map(is_text, first)) or recurs(first, body):
            return False
        if header is None and self._linked and self.hits(table, 0):
            raise table.error(0, f"{first[0]!r} may be a node, or the header; {SAY_IF_HEADER}")
        return bool(header)

    def _name_column(self, table: Table, features: Sequence[str]) -> int:
        """The column that is called so or stands first, if the graph's nodes bear that out."""
        taken = set(map(fold, features))
        free = [c for c, title in enumerate(table.titles) if fold(title) not in taken]
        classes = columns_called(table.header, CLASS)
        called = [c for c in columns_called(table.header, self.words) if c in free]
        counter = [c for c in free[:1] if _counts_rows(table, c)]
        leading = [c for c in free if c not in classes and c not in counter][:1]
        if not self._linked:
            # An index that only counts the rows gives way to text that does not repeat.
            after = leading if counter and leading and _looks_like_names(table, leading[0]) else []
            found = called + after + [c for c in free if c not in classes] + free
            if not found:
                warn(f"{table.origin} has no column of names, so its rows are numbered from 1")
            return (found or [BY_POSITION])[0]

        columns = list(dict.fromkeys(called + counter + leading + free[:1]))
        hits = {column: self.hits(table, column) for column in columns}
        # Row numbers and classes match by chance.
        is_pair = len(table.content) == 2 and classes
        weak = classes + [c for c in counter if set(called) - {c} or is_pair]
        best = max(columns, key=lambda c: hits[c] * (0.9 if c in weak else 1))
        rivals = [c for c in columns if c not in weak and hits[c] > 0.9 * len(table)]
        rivals = [c for c in rivals if table.text(c) != table.text(best)]
        if rivals and not (best in called and rivals[0] not in called):
            titles = " or ".join(repr(table.title(c)) for c in (best, rivals[0]))
            raise ValueError(f"{table.origin}: are the nodes in column {titles}? Please {_ASK}")
        fits = best not in called and self._first_number(len(table)) is not None
        if hits[best] >= (len(table) if fits else 0.5 * min(len(table), self._linked)):
            return best
        return self._other_column(table, best, hits[best], [c for c in free if c not in hits], fits)

    def _other_column(self, table: Table, best: int, hits: int, rest: list[int], fits: bool) -> int:
        """Where the likeliest column names few nodes, another may, or the order of the rows."""
        enough = max(0.9 * min(len(table), self._linked), 2 * hits, 1)
        for column in (
            c for c in rest[:50] if not (fits and table.nameless) and self.hits(table, c) > enough
        ):
            if not hits and _looks_like_names(table, column):
                return column
            raise ValueError(
                f"{table.origin}: column {table.title(column)!r} holds more of the graph's nodes "
                f"than column {table.title(best)!r}; {_ASK}"
            )
        if not fits:
            return best
        numbers, distinct = parse_numbers(table.columns[best]), len(table.text(best).unique())
        whole = numbers.numeric and (np.nan_to_num(numbers.values) % 1 == 0).all()
        is_vector = not numbers.numeric and re.match(r"[\[\d.-].*[ ,;]", table.cell(0, best))
        repeats = 2 * distinct <= len(table) or (len(table.columns) == 1 and distinct < len(table))
        if (
            (numbers.numeric and not whole)
            or is_vector
            or (repeats and (hits <= 2 or len(table.columns) != 2))
        ):
            return BY_POSITION
        if not hits or (whole and (2 * hits < len(table) or numbers.values.max() > len(table))):
            raise ValueError(
                f"{table.origin}: column {table.title(best)!r} names {hits:,} of the graph's "
                f"{len(self):,} nodes; {_ASK}, {_OR_POSITION}"
            )
        return best

    def _check_new_nodes(self, rows: NodeRows) -> None:
        table, origins = rows.table, " and ".join(dict.fromkeys(e.origin for e in self._edges))
        if (rows.nodes >= self._linked).all() and len(self) == self._linked:
            raise ValueError(
                f"{table.origin} and {origins} share no node: one has names like "
                f"{rows.name(0)!r}, the other like {self.names[0].as_py()!r}; if other columns "
                "hold the names, give --node-column, or --source-column and --target-column"
            )
        if not (new := rows.names[len(self) :].to_pylist()):
            return

        def error(name: str, message: str) -> ValueError:
            return table.error((rows.nodes == len(self) + new.index(name)).argmax(), message)

        refuse_totals(table, rows.nodes[None], rows.names)
        refuse_missing_marks(table, rows.nodes[None], rows.names)
        if (
            table.header
            and table.is_text
            and not table.nameless
            and table.header[rows.name_column] in new
        ):
            raise error(table.header[rows.name_column], "the header stands here again; remove it")
        unlisted = self.names.filter(pa.array(~used(rows.nodes, len(rows.names))[: len(self)]))
        if all(edges.closed for edges in self._edges):
            span = f"{self.names[0].as_py()!r} to {self.names[-1].as_py()!r}"
            raise error(new[0], f"{origins} has no node {new[0]!r}; its nodes run from {span}")
        ends = {"0", str(len(self))}
        if len(new) == len(unlisted) == 1 and {new[0], unlisted[0].as_py()} == ends:
            raise error(
                new[0],
                f"the nodes are numbered from 0 in one of this table and {origins}, and from 1 in "
                "the other; number them alike",
            )
        if len(self) <= MAX_HANDWRITTEN_NODES:
            twins = {twin_key(name): name for name in unlisted.to_pylist()}
            for name in (name for name in new if twin_key(name) in twins):
                twin = twins[twin_key(name)]
                raise error(name, f"{name!r} is in no edge, but {twin!r} is; spell them alike")
        warn(f"{table.origin}: kept {len(new):,} node(s) that are in no edge: {preview(new, 3)}")


def twin_key(name: str, zeros: bool = True) -> str:
    """What stays of a name after a slip of the hand, or with ``zeros`` as a formatted number."""
    return re.sub(
        r"^'?0*(?=\d+$)|(?<=\d)[,. ](?=\d{3}\b)|" * zeros + r"(?<=\d)\.0+$|\.$", "", fold(name)
    )


def _is_float(table: Table, column: int) -> bool:
    return pa.types.is_floating(table.columns[column].type)


def _looks_like_names(table: Table, column: int) -> bool:
    cells = table.head(1000).text(column)
    return (
        len(cells.unique()) == len(cells) and not parse_numbers(pa.chunked_array([cells])).numeric
    )


def _counts_rows(table: Table, column: int) -> bool:
    """Whether a column holds the row numbers that pandas, R and databases add."""
    if table.header is None or fold(table.header[column]) not in ("", "id", "index", "unnamed: 0"):
        return False
    cells = table.head(100).text(column).to_pylist()
    counts = any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))
    return counts or (not table.header[column] and all(map(str.isdecimal, cells)))
