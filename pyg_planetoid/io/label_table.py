"""The classes in a table of nodes."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from pyg_planetoid.io.cells import MISSING, is_number, parse_numbers
from pyg_planetoid.io.header import CLASS, columns_called, fold, word
from pyg_planetoid.io.names import number_names
from pyg_planetoid.io.node_rows import NodeRows
from pyg_planetoid.io.table import Table, preview, warn

_ASK = "name it with --label-column (label_column= in Python)"


@dataclass(frozen=True)
class KnownLabels:
    """Pairs of a node and one of its classes, which count in ``class_names``."""

    nodes: np.ndarray
    classes: np.ndarray
    class_names: list[str]

    def y(self, num_nodes: int, multi_label: bool) -> Tensor:
        y = np.full([num_nodes, len(self.class_names)] if multi_label else [num_nodes], -1)
        if multi_label:
            y[self.nodes] = 0
            y[self.nodes, self.classes] = 1
        else:
            y[self.nodes] = self.classes
        return torch.from_numpy(y).long()


def class_column(rows: NodeRows, name: str | None) -> int:
    """The column that holds the classes: ``name``, or the only one that can."""
    table, others = rows.table, rows.others
    if name is not None:
        if (column := table.find(name)) == rows.name_column:
            raise ValueError(f"{table.path}: column {name!r} holds the nodes' names, not classes")
        return column
    if table.header is None or len(others) == 1:
        if len(table) > 20 and _all_differ(table, others[-1]):
            raise ValueError(
                f"{table.path}: column {table.title(others[-1])!r} holds another value for each "
                f"node, so they are hardly classes; add the column of classes, or {_ASK}"
            )
        if 1 < len(others) < 10:
            warn(f"{table.path}: took the last column for the class; if it is another, {_ASK}")
        return others[-1]

    called = [column for column in columns_called(table.header, CLASS) if column in others]
    is_gephi = word(table.title(rows.name_column)) == "id"
    shown = columns_called(table.header, ["label"]) if is_gephi else []
    if shown and not _repeats(table, shown[0]):  # Gephi's Label is a name to display.
        rest = [column for column in others if column != shown[0]]
        distinct, filled = _counts(table, shown[0])
        are_names = not filled or distinct > 0.9 * len(table)
        is_clear = are_names and len(rest) == 1 and not _all_differ(table, rest[0])
        called = [column for column in called if column in rest] or (rest if is_clear else [])
        if len(called) == 1:
            warn(f"{table.path}: took {table.title(called[0])!r} for the class; if not, {_ASK}")
    if len(called) != 1:
        titles = preview([table.title(column) for column in called or others])
        raise ValueError(f"{table.path}: which column holds the class, of {titles}? Please {_ASK}")
    return called[0]


def ends_with_class(rows: NodeRows) -> bool:
    """Whether a table is like ``cora.content``: no header, numbers, and then a word."""
    *features, last = rows.others
    numeric = (parse_numbers(rows.table.columns[c][:100]).numeric for c in [last, *features])
    if rows.table.header or not features or next(numeric) or not all(numeric):
        return False
    return _repeats(rows.table, last)


def read_labels(rows: NodeRows, column: int, multi_label: bool) -> KnownLabels:
    table, cells = rows.table, rows.table.text(column)
    origin = np.arange(len(cells))
    if multi_label:
        lists = pc.split_pattern_regex(cells, r"\s*[;|]\s*")
        cells, origin = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    filled = pc.not_equal(cells, "")
    origin = origin[filled.to_numpy(zero_copy_only=False)]
    if not len(origin):
        raise ValueError(f"{table.path}: column {table.title(column)!r} holds no label")

    numbers, found = number_names(pa.chunked_array([cells.filter(filled)]))
    names = found.to_pylist()
    for broken in (number for number, name in enumerate(names) if "\n" in name):
        row = origin[(numbers == broken).argmax()]
        raise table.error(row, "the label runs over the end of the line; is a quote astray?")
    order = sorted(range(len(names)), key=lambda c: _natural(names[c]))
    known = KnownLabels(rows.nodes[origin], np.argsort(order)[numbers], [names[c] for c in order])
    if not multi_label:
        _check_single(rows, origin, known)
    elif len(names) == 1:  # A y of one column would mean class numbers.
        raise ValueError(f"{table.path} holds only the class {names[0]!r}; label at least two")
    warn_of_twins(f"{table.path}: the classes", known.class_names)
    _warn_of_lists(table, names)
    if blanks := [name for name in names if name.lower() in MISSING | {"unknown", "-1"}]:
        warn(f"{table.path}: took {preview(blanks)} for a class; leave unknown labels empty")
    return known


def leaking_columns(rows: NodeRows, known: KnownLabels, title: str) -> list[int]:
    """The feature columns that hold the classes again, and would give the answer away.

    Args:
        title: What the column of classes is called in the table of labels.
    """
    _, row, at = np.intersect1d(rows.nodes, known.nodes, return_indices=True)
    row, classes = row[:200], [fold(known.class_names[c]) for c in known.classes[at[:200]]]
    # A column of small numbers can agree with a few labels by chance.
    suspects = rows.others
    if all(map(is_number, known.class_names)):
        called = columns_called(rows.table.header, [*CLASS, word(title)])
        suspects = called + suspects[-1:] * (len(row) >= 10)

    def agrees(column: int) -> bool:
        strings = rows.table.strings(column)
        if not any(fold(strings[r].as_py()) == c for r, c in zip(row[:4], classes, strict=False)):
            return False
        cells = strings.take(row).to_pylist()
        return sum(fold(a) == b for a, b in zip(cells, classes, strict=True)) > 0.8 * len(row)

    leaks = [column for column in dict.fromkeys(suspects) if agrees(column)]
    for column in leaks:
        warn(f"{rows.table.path}: column {rows.table.title(column)!r} is the class, not a feature")
    return leaks


def warn_of_twins(subject: str, names: list[str]) -> None:
    """Points out two names that differ only in what may be a slip."""
    seen: dict[str, str] = {}
    for name in names:
        twin = seen.setdefault(re.sub(r"\.0*$", "", fold(name)), name)
        if twin != name:
            warn(f"{subject} {twin!r} and {name!r} are kept apart; if they are one, spell it alike")
            return


def _warn_of_lists(table: Table, names: list[str]) -> None:
    classes = set(names)
    for name in names:
        if len(parts := re.split(r"\s*[;|,]\s*", name)) > 1 and classes.intersection(parts):
            warn(
                f"{table.path}: took {name!r} for one class; for several, write them as a;b and "
                "give --multi-label (multi_label=True in Python)"
            )
            return


def _check_single(rows: NodeRows, origin: np.ndarray, known: KnownLabels) -> None:
    _, first, node = np.unique(known.nodes, return_index=True, return_inverse=True)
    earlier = known.classes[first][node]
    for at in np.flatnonzero(earlier != known.classes)[:1]:
        one, other = (known.class_names[c] for c in (earlier[at], known.classes[at]))
        raise rows.table.error(
            origin[at],
            f"node {rows.name(origin[at])!r} has the labels {one!r} and {other!r}; keep one, or "
            "allow several with --multi-label (multi_label=True in Python)",
        )


def _counts(table: Table, column: int) -> tuple[int, int]:
    """How many different values a column holds, and how many cells are filled."""
    cells = table.text(column)
    cells = cells.filter(pc.not_equal(cells, ""))
    return len(cells.unique()), len(cells)


def _repeats(table: Table, column: int) -> bool:
    distinct, filled = _counts(table, column)
    return 0 < 2 * distinct <= filled


def _all_differ(table: Table, column: int) -> bool:
    distinct, filled = _counts(table, column)
    return distinct > 0.9 * len(table) and filled == len(table)


def _natural(name: str) -> tuple[list[str], str]:
    """Sorts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
