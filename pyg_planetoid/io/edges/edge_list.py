"""The edges in a table."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch_geometric.data import Data

from pyg_planetoid.io.cells import MISSING, bytes_of, is_number, parse_numbers
from pyg_planetoid.io.edges.ends import (
    FirstRow,
    check_ends,
    end_columns,
    first_row_doubt,
    refuse_lists,
)
from pyg_planetoid.io.header import ENTITIES, SAY_IF_HEADER, WEIGHT, columns_called, is_id, word
from pyg_planetoid.io.names import number_names
from pyg_planetoid.io.options import Options
from pyg_planetoid.io.table import Table, ask, warn

_IGNORE = "ignore the weights with --no-weights (weighted=False in Python)"
_NODES = ENTITIES | {"id"}
_DECIMAL = re.compile(r"\d+,\d{1,6}")
_TIME = re.compile(r"\d{4}-\d|\d{9}|\d+[/.]\d+[/.]\d|\d\d?[ -][A-Za-z]{3}")
_TOTAL = re.compile(r"((grand )?totals?|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True)
class EdgeList:
    """Edges as a file lists them.

    Attributes:
        origin: What messages call the file.
        ends: ``[2, E]`` positions in ``names``.
        titles: What the columns of the two ends are called.
        relations: The number of each edge's relation, and the relations' names.
        aliases: Other names for the same nodes, by which tables may know them.
        closed: Whether a table that names another node must be mistaken.
        shape: That of the matrix which held the edges.
        apart: What shows that the sources and the targets are numbered apart.
        doubt: The error to raise unless a table of nodes shows that the first edge is one.
        data: The features and labels that came with the edges.
    """

    origin: str
    ends: np.ndarray
    weight: np.ndarray | None
    names: pa.Array
    titles: tuple[str, str] = ("", "")
    relations: tuple[np.ndarray, list[str]] | None = None
    aliases: pa.Array | None = None
    closed: bool = False
    shape: tuple[int, int] | None = None
    apart: str = ""
    doubt: ValueError | None = None
    data: Data | None = None

    def example(self) -> str:
        if not self.ends.size:
            return "no edges"
        text = " -> ".join(map(repr, self.names.take(self.ends[:, 0]).to_pylist()))
        if self.relations is not None:
            text += f", relation {self.relations[1][self.relations[0][0]]!r}"
        return text if self.weight is None else f"{text}, weight {self.weight[0]:g}"


def read_edge_list(
    table: Table, named: dict[str, int | None], types: tuple[str, ...], options: Options
) -> tuple[EdgeList, Table, str]:
    """Returns the edges, the table below its header, and which columns the edges came from.

    Args:
        named: The ``source``, ``target``, ``weight`` and ``relation`` columns that options name.
    """
    weight, relation = named["weight"], named["relation"]
    given = [named["source"], named["target"]]
    source, target, is_sure = end_columns(table, given, types, [weight, relation])
    cells = pa.chunked_array(table.names(source).chunks + table.names(target).chunks, "string")
    numbers, names = number_names(cells)
    ends, doubt = numbers.reshape(2, -1), None
    check_names(table, ends, names, "an edge needs two nodes, but a name is missing")
    if table.header is not None:
        _refuse_second_header(table, ends, names, source, target)
    elif reason := first_row_doubt(table, ends, names, options.header):
        if not options.header and reason is FirstRow.COLUMN_NUMBERS:
            warn(f"{table.origin}, {table.place(0)}: took 0 and 1 for {reason.value}, a header")
        if options.header or reason is FirstRow.COLUMN_NUMBERS:
            below = table.with_header()
            below = replace(below, header=None) if reason is FirstRow.SIZES else below
            return read_edge_list(below, named, types, replace(options, header=False))
        pair = " and ".join(map(repr, names.take(ends[:, 0]).to_pylist()))
        doubt = table.error(0, f"{pair} may be an edge, or {reason.value}; {SAY_IF_HEADER}")
        if reason is FirstRow.SIZES:
            raise doubt
    refuse_lists(table, ends, names)
    if not is_sure:
        check_ends(table, ends, names, (source, target))
    refuse_totals(table, ends, names)
    refuse_missing_marks(table, ends, names)
    if not types:
        _refuse_mixed_types(table, ends, names, (source, target))

    parts = {"source": [source], "target": [target], "relation": [], "weight": [], "direction": []}
    titles = ("", "") if table.nameless else (table.title(source), table.title(target))
    edges = EdgeList(table.origin, ends, None, names, titles, doubt=doubt)
    if relation is not None:
        kinds, distinct = number_names(table.names(relation))
        check_names(table, kinds, distinct, "the relation is missing")
        edges, parts["relation"] = (
            replace(edges, relations=(kinds, distinct.to_pylist())),
            [relation],
        )
    if options.weighted and weight is None:
        weight = _weight_column(table, max(source, target), {source, target, relation})
    if options.weighted and weight is not None:
        edges, parts["weight"] = replace(edges, weight=_weights(table, weight)), [weight]
    for column in columns_called(table.header, ["direction", "type"]):  # The latter is Gephi's.
        if _says_direction(table, column):
            edges = _both_ways(edges, table, column) if options.directed else edges
            parts["direction"] = [column]
            break
    played = {column for columns in parts.values() for column in columns}
    return (
        edges,
        table,
        table.describe(parts | {"not used:": [c for c in table.content if c not in played]}),
    )


def check_names(table: Table, numbers: np.ndarray, names: pa.Array, if_empty: str) -> None:
    """Refuses names that are empty or damaged. ``numbers`` has a column for each row."""
    bounds, data = bytes_of(names)
    problems = {if_empty: np.flatnonzero(bounds[1:] == bounds[:-1])}
    lowest = data.min(initial=255)
    if lowest <= ord("\n"):
        breaks = np.searchsorted(bounds - bounds[0], np.flatnonzero(data == ord("\n")), "right")
        problems["a name runs over the end of the line; is a quote astray?"] = breaks - 1
    if lowest <= ord("+") and (data == ord("+")).any():
        rounded = pc.match_substring_regex(names, r"^\d[.,]\d{1,5}E\+\d\d$")
        message = "a spreadsheet has rounded a long id, as in 1.23457E+11; save the ids as text"
        problems[message] = np.flatnonzero(rounded.to_numpy(zero_copy_only=False))
    for message, found in problems.items():
        if len(found) and (rows := (np.atleast_2d(numbers) == found[0]).any(axis=0)).any():
            raise table.error(rows.argmax(), message)


def refuse_totals(table: Table, numbers: np.ndarray, names: pa.Array) -> None:
    """Refuses a last row that starts with a word like Total, which no other row has."""
    for last in numbers[0, -1:]:
        if _TOTAL.fullmatch(names[last].as_py()) and (numbers == last).sum() == 1:
            message = "this looks like a row of totals; remove it, or move it up if it is not"
            raise table.error(len(table) - 1, message)


def refuse_missing_marks(table: Table, ends: np.ndarray, names: pa.Array) -> None:
    """Among numbered nodes, R's ``NA`` or a database's ``NULL`` would become a hub."""
    words = names.filter(pc.invert(pc.ascii_is_decimal(names)))
    if 0 < len(words) < min(4, len(names) / 5):
        marks = words.to_pylist()
        rows = (ends == pc.index(names, marks[0]).as_py()).any(axis=0)
        if rows.any() and all(mark.lower() in MISSING for mark in marks):
            raise table.error(
                rows.argmax(), f"{marks[0]!r} stands for a missing node; remove such rows"
            )


def _refuse_mixed_types(
    table: Table, ends: np.ndarray, names: pa.Array, columns: tuple[int, int]
) -> None:
    """Stops where columns like ``source_type`` show that one id stands for two nodes."""
    cores = (word(table.title(column)) for column in columns)
    found = [columns_called(table.header, [f"{core}type", f"{core}kind"]) for core in cores]
    if not all(found):
        return
    cells = [chunk for at, *_ in found for chunk in table.strings(at).chunks]
    kinds, distinct = number_names(pa.chunked_array(cells))
    some = np.empty(len(names), kinds.dtype)
    some[ends.ravel()] = kinds
    for at in np.flatnonzero(some[ends.ravel()] != kinds)[:1]:
        node = ends.ravel()[at]
        one, other = distinct.take([kinds[at], some[node]]).to_pylist()
        raise table.error(
            at % len(table),
            f"{names[node].as_py()!r} has the type {one!r} here, and {other!r} elsewhere; give "
            f"each pair of types a table, as in --edges {one}:{other}=FILE (a dict as edges= in "
            "Python), or if it is one node, write node:node=FILE",
        )


def _refuse_second_header(
    table: Table, ends: np.ndarray, names: pa.Array, source: int, target: int
) -> None:
    first, second = (pc.index(names, table.title(c)).as_py() for c in (source, target))
    if first >= 0 and table.is_text and not is_number(table.title(source)):
        for row in np.flatnonzero((ends[0] == first) & (ends[1] == second))[:1]:
            raise table.error(row, "the header stands here again; remove it")


def _says_direction(table: Table, column: int) -> bool:
    cells = table.head(1000).text(column).to_pylist()
    return bool({"directed", "undirected"} & {cell.lower() for cell in cells})


def _both_ways(edges: EdgeList, table: Table, column: int) -> EdgeList:
    """Adds the mirror image of each edge that is marked as undirected."""
    both = pc.equal(pc.utf8_lower(table.text(column)), "undirected").to_numpy(zero_copy_only=False)
    back = both & (edges.ends[0] != edges.ends[1])
    weight, relations = edges.weight, edges.relations
    return replace(
        edges,
        ends=np.hstack([edges.ends, edges.ends[::-1, back]]),
        weight=None if weight is None else np.r_[weight, weight[back]],
        relations=relations and (np.r_[relations[0], relations[0][back]], relations[1]),
    )


def _weight_column(table: Table, last_end: int, taken: set[int | None]) -> int | None:
    if called := [c for c in columns_called(table.header, WEIGHT) if c not in taken]:
        return called[0]
    others = [c for c in range(last_end + 1, len(table.columns)) if c not in taken]
    numeric = [c for c in others if parse_numbers(table.columns[c][:1000]).numeric]
    found = None
    if table.nameless and numeric and numeric[0] == others[0]:
        is_time = all(map(_TIME.match, table.head(100).text(others[0]).to_pylist()))
        found = None if is_time else others.pop(0)
    if found is not None and others and table.is_text:
        halves = (table.head(100).text(column).to_pylist() for column in (found, others[0]))
        if all(map(_DECIMAL.fullmatch, map(",".join, zip(*halves, strict=True)))):
            raise ValueError(
                f"{table.origin}: columns {table.title(found)} and {table.title(others[0])} may "
                "be the halves of a weight with a decimal comma; quote such numbers, or name the "
                f"weights with {ask('weight_column')}"
            )
    numeric = [
        c for c in numeric if not is_id(table.title(c)) and word(table.title(c)) not in _NODES
    ]
    if unused := others if table.nameless else numeric:
        warn(
            f"{table.origin}: column {table.title(unused[0])!r} is not used; if it holds weights, "
            f"name it with {ask('weight_column')}"
        )
    return found


def _weights(table: Table, column: int) -> np.ndarray:
    numbers = parse_numbers(table.columns[column])
    values = numbers.values
    for rows, problem in [
        (numbers.bad, f"{numbers.problem}; write it like 1234.5"),
        (np.flatnonzero(np.isnan(values)), "is not a number; fill it in"),
        (np.flatnonzero(values < 0), "is negative; drop such edges"),
        (np.flatnonzero(values > torch.finfo().max), "is too large; scale the weights down"),
    ]:
        if len(rows):
            cell = table.cell(rows[0], column)
            raise table.error(rows[0], f"the weight {cell!r} {problem}, or {_IGNORE}")
    return values
