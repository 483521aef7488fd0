"""Which columns of a table hold the classes, and the label that each cell gives."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import fold, parse_numbers, tidy, whole_numbers
from pyg_planetoid.io.header import CLASS, columns_called, word
from pyg_planetoid.io.nodes.node_rows import NodeRows
from pyg_planetoid.io.table import Table, ask, preview, tell, warn

_ASK = f"name it with {ask('label_column')}"


@dataclass(frozen=True)
class LabelCells:
    """The labels in one table.

    Attributes:
        columns: Those that hold them.
        origin: The row of each label.
        classes: The classes that columns stand for, whether a node has them or not.
    """

    rows: NodeRows
    columns: list[int]
    origin: np.ndarray
    labels: pa.Array
    classes: tuple[str, ...] = ()


def label_cells(
    rows: NodeRows, column: int | None, multi_label: bool, has_features: bool
) -> LabelCells:
    """Reads a column of classes, a list of them in each row, or a column of 0 and 1 for each.

    Args:
        column: The column that the user has named.
        has_features: Whether the table's other columns are features.
    """
    table, others = rows.table, rows.others
    if column == rows.name_column:
        title = table.title(rows.name_column)
        raise ValueError(f"{table.origin}: column {title!r} holds the nodes' names, not classes")
    is_open = column is None and not has_features and len(others) > 1
    if is_open and not columns_called(table.header, CLASS) and _are_flags(table, others):
        found = _from_flags(rows, multi_label)
    elif is_open and multi_label and not any((table.header or [""] * 3)[2:]):
        found = _from_columns(rows, others, multi_label)
    else:
        column = _class_column(rows, has_features) if column is None else column
        found = _from_columns(rows, [column], multi_label)

    reading = rows.describe({"class": found.columns})
    if (predicted := _predicted_rows(table)).any():
        kept = ~predicted[found.origin]
        found = replace(found, origin=found.origin[kept], labels=found.labels.filter(kept))
        reading += f"; without the {predicted.sum():,} row(s) marked 'predicted'"
    example = "no label is filled in"
    for row in found.origin[:1]:
        classes = preview(found.labels.filter(pa.array(found.origin == row)).to_pylist())
        example = f"{table.place(int(row))}: {rows.name(row)!r} is {classes}"
    tell(table.origin, reading, example)
    return found


def ends_with_class(rows: NodeRows) -> bool:
    """Whether a table is like ``cora.content``: no header, numbers, and then a word."""
    *features, last = rows.others
    numeric = (parse_numbers(rows.table.columns[c][:100]).numeric for c in [last, *features])
    if rows.table.header or not features or next(numeric) or not all(numeric):
        return False
    return _repeats(rows.table, last)


def _predicted_rows(table: Table) -> np.ndarray:
    """In a table of predictions, whether each row's label is a model's guess."""
    if table.header is None or (column := table.find("source")) is None:
        return np.zeros(len(table), bool)
    return pc.equal(pc.utf8_lower(table.text(column)), "predicted").to_numpy(zero_copy_only=False)


def _class_column(rows: NodeRows, has_features: bool) -> int:
    table, others = rows.table, rows.others
    if list(map(fold, table.titles[:2])) == ["node", "label"]:  # As the commands write it.
        return 1
    if table.nameless or len(others) == 1:
        *middle, last = others
        if len(table) > 20 and _all_differ(table, last):
            raise ValueError(
                f"{table.origin}: column {table.title(last)!r} holds another value for each "
                f"node, so they are hardly classes; add the column of classes, or {_ASK}"
            )
        rivals = [] if has_features or ends_with_class(rows) else middle
        rivals = [column for column in rivals[:50] if _may_be_classes(table, column)]
        if not middle or (not rivals and _may_be_classes(table, last, few=False)):
            if 0 < len(middle) < 9:
                warn(f"{table.origin}: took the last column for the class")
            return last
        called = []
    else:
        called = [column for column in columns_called(table.header, CLASS) if column in others]
        is_gephi = word(table.title(rows.name_column)) == "id"
        shown = columns_called(table.header, ["label"]) if is_gephi else []
        if shown and _is_for_display(table, shown[0]):
            rest = [column for column in others if column != shown[0]]
            distinct, filled = _counts(table, shown[0])
            are_names = not filled or distinct > 0.9 * len(table)
            is_clear = are_names and len(rest) == 1 and not _all_differ(table, rest[0])
            called = [column for column in called if column in rest] or (rest if is_clear else [])
            if len(called) == 1:
                warn(f"{table.origin}: took {table.title(called[0])!r} for the class, not 'Label'")
    if len(called) != 1:
        titles = preview([table.title(column) for column in called or others])
        raise ValueError(
            f"{table.origin}: which column holds the class, of {titles}? Please {_ASK}"
        )
    return called[0]


def _from_columns(rows: NodeRows, columns: list[int], multi_label: bool) -> LabelCells:
    parts = [whole_numbers(rows.table.strings(column)).combine_chunks() for column in columns]
    cells, origin = tidy(pa.concat_arrays(parts)), np.tile(np.arange(len(rows.table)), len(parts))
    if multi_label or pa.types.is_nested(rows.table.columns[columns[0]].type):
        lists = _split(cells)
        cells, origin = lists.flatten(), origin[pc.list_parent_indices(lists).to_numpy()]
    filled = pc.not_equal(cells, "")
    return LabelCells(rows, columns, origin[np.array(filled)], cells.filter(filled))


def _split(cells: pa.Array) -> pa.Array:
    """Lists like ``a;b``, ``['a', 'b']`` and ``7 8``; and ``a, b`` if ``a`` also stands alone."""
    distinct = set(cells.unique().to_pylist()) - {""}
    marks = ";|"
    if all(re.fullmatch(r"[\[{(].*[\]})]", cell, re.DOTALL) for cell in distinct):
        cells = pc.replace_substring_regex(cells, r"""['"],?\s+['"]""", ";")
        cells = pc.replace_substring_regex(cells, r"""^[\[{(]\s*['"]?|['"]?,?\s*[\]})]$""", "")
        marks += "," * (not any("'" in cell or '"' in cell for cell in distinct))
    elif not any(re.search("[;|]", cell) for cell in distinct):
        parts = [re.split(r"\s*,\s*", cell) for cell in distinct if "," in cell]
        flat = [part for some in parts for part in some]
        marks += "," * (len(set(flat)) < len(flat) or bool(distinct.intersection(flat)))
    if all(re.fullmatch(r"[\d\s,;|\[\]{}()]*", cell) for cell in distinct):
        marks += r",\s"
    return pc.split_pattern_regex(cells, rf"\s*[{marks}]\s*")


def _are_flags(table: Table, columns: list[int]) -> bool:
    parsed = (parse_numbers(table.columns[column]) for column in reversed(columns))
    return all(not len(n.bad) and np.isin(np.nan_to_num(n.values), (0, 1)).all() for n in parsed)


def _from_flags(rows: NodeRows, multi_label: bool) -> LabelCells:
    table, columns = rows.table, rows.others
    flags = np.stack([parse_numbers(table.columns[c]).values == 1 for c in columns], axis=1)
    if not multi_label and (counts := flags.sum(axis=1)).max() > 1:
        raise table.error(
            counts.argmax(),
            "several columns hold a 1; if each is a class, give --multi-label (multi_label=True in "
            f"Python), and if only one holds the class, {_ASK}",
        )
    classes = list(map(table.title, columns) if table.header else map(str, range(len(columns))))
    origin, marked = flags.nonzero()
    return LabelCells(rows, columns, origin, pa.array(classes).take(marked), tuple(classes))


def _is_for_display(table: Table, column: int) -> bool:
    """Gephi's ``Label`` is a name to display."""
    if table.title(column) == "Label":
        return not _repeats(table, column)
    return len(table) > 5 and _all_differ(table, column)


def _may_be_classes(table: Table, column: int, few: bool = True) -> bool:
    numbers = parse_numbers(table.columns[column][:1000])
    if numbers.numeric and (np.nan_to_num(numbers.values) % 1).any():
        return False
    return not (few and len(table) > 20 and _all_differ(table, column))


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
