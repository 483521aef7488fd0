"""Which columns hold the ends of the edges, and the doubts that a choice by position leaves."""

import re
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.cells import is_number, parse_numbers
from pyg_planetoid.io.dates import is_date
from pyg_planetoid.io.header import (
    END_PAIRS,
    ENTITIES,
    ID_WORDS,
    ROLES,
    WEIGHT,
    columns_called,
    end_pairs,
    is_id,
    is_numbered,
    tokens,
    word,
)
from pyg_planetoid.io.table import Table, preview

_NAME_ENDS = (
    "name the ends with --source-column and --target-column (source_column= and target_column= in "
    "Python)"
)
_ARROW = re.compile(r"<?(-+|=)>?|[–—→↔]")


def end_columns(
    table: Table, named: list[int | None], types: tuple[str, ...], taken: list[int | None]
) -> tuple[int, int, bool]:
    """The source, the target, and whether more than their position speaks for them.

    Args:
        named: The two columns that options name.
        types: The node types of the ends, which columns may be called after.
        taken: Columns that options name for something else.
    """
    skipped = taken + columns_called(table.header, WEIGHT)
    columns = table.content if len(table.content) > 1 else range(len(table.columns))
    free = [column for column in columns if column not in skipped or column in named]
    if len(free) > 2 and free[0] == table.index:
        del free[0]
    if len(free) > 2 and all(_ARROW.fullmatch(str(cell)) for cell in table.columns[free[1]][:100]):
        del free[1]
    if len(free) < 2:
        raise ValueError(
            f"{table.origin} needs two columns of node names, source and target, with commas, "
            "semicolons, tabs or spaces between them"
        )
    source, target = named
    if source is not None or target is not None:
        rest = [column for column in free if column not in named]
        source, target = (rest[0] if c is None and len(rest) == 1 else c for c in named)
        if source is None or target is None or source == target:
            raise ValueError(f"{table.origin}: an edge has two ends; {_NAME_ENDS}")
        return source, target, True

    by_type = [columns_called(table.header, [word(name)]) for name in types[:1] + types[-1:]]
    if types and by_type[0] != by_type[1] and all(by_type):
        return by_type[0][0], by_type[1][0], True
    pairs = end_pairs(table.header or [])
    if pairs := [pair for pair in pairs if len(free) < 4 or not _holds_times(table, pair[0])]:
        return *pairs[0], True
    if types and bool(by_type[0]) != bool(by_type[1]):  # One end is called after its type.
        side = int(bool(by_type[1]))
        rest = [column for column in free if column not in by_type[side]]
        ids = [c for c in rest if set(tokens(table.title(c))) & (ID_WORDS | ENTITIES | ROLES)]
        if len(other := ids or rest) == 1:
            return (other[0], by_type[1][0], True) if side else (by_type[0][0], other[0], True)
        if by_type[side][0] != free[side]:
            raise ValueError(
                f"{table.origin}: which column holds {types[side - 1]!r}? Please {_NAME_ENDS}"
            )
    ids = [column for column in free if is_id(table.title(column))]
    ids = ids if len(ids) > 1 else [c for c in free if word(table.title(c)) in ENTITIES | ROLES]
    if len(ids) > 2:
        titles = preview(list(map(table.title, ids)))
        raise ValueError(
            f"{table.origin}: which two of {titles} does an edge join? Please {_NAME_ENDS}"
        )
    if len(ids) == 2:
        ids.sort(key=lambda c: any(end in tokens(table.title(c)) for _, end in END_PAIRS))
        return ids[0], ids[1], True
    _refuse_matrix(table)
    return free[0], free[1], False


def check_ends(table: Table, ends: np.ndarray, names: pa.Array, columns: tuple[int, int]) -> None:
    """Stops where the first two columns may not be the ends."""
    pair = names.take(ends[:, 0]).to_pylist()
    doubt = f"is this an edge from {pair[0]!r} to {pair[1]!r}?"
    if pair[0][0] in "([{" and pair[0][-1] not in ")]}":
        raise table.error(0, f"{doubt} Remove the brackets, or {_NAME_ENDS}")
    others = [c for c in table.content if c > columns[1]][:20]
    others = [c for c in others if c not in columns_called(table.header, WEIGHT)]
    if len(table) < 3 or not others:
        return
    sides = [used(side, len(names)) for side in ends]
    shared = _likeness(*sides)
    for column in (c for c in others if not pa.types.is_nested(table.columns[c].type)):
        title, sample = repr(table.title(column)), table.head(1000).text(column)
        holds_nodes = len(table) > 4 and _holds_nodes(table, column, ends, names, sides, sample)
        if holds_nodes or (not shared and not parse_numbers(pa.chunked_array([sample])).numeric):
            reason = "holds nodes too" if holds_nodes else "may hold nodes too"
            raise table.error(
                0,
                f"{doubt} Column {title} {reason}; {_NAME_ENDS}. An adjacency list is read from a "
                "file whose name ends in .adjlist",
            )


def refuse_lists(table: Table, ends: np.ndarray, names: pa.Array) -> None:
    """Stops at a row for each node that lists its neighbours, as ``a: b c`` or ``a,"b;c"``."""
    sources, targets = (names.take(side[:1000]).to_pylist() for side in ends)
    if len(distinct := set(sources)) < max(len(sources), 2):
        return
    lists = [re.findall(r"[^\s,;|\[\]{}'\"]+", "" if t in distinct else t) for t in targets]
    count = sum(len(parts) > 1 and distinct.issuperset(parts) for parts in lists)
    if 10 * count > len(sources) or all(name.endswith(":") for name in sources):
        raise ValueError(
            f"{table.origin} seems to list each node's neighbours; give each edge a row of its "
            "own, or put only spaces between the names, in a file whose name ends in .adjlist"
        )


class FirstRow(Enum):
    """What a first row may be other than an edge, as messages call it."""

    SIZES = "the numbers of nodes and edges"
    COLUMN_NUMBERS = "pandas' names for the columns"
    HEADER = "the header"


def first_row_doubt(
    table: Table, ends: np.ndarray, names: pa.Array, header: bool | None
) -> FirstRow | None:
    """What else the first row of a table without a header may be; ``None`` if it is an edge."""
    row = [table.cell(0, column) for column in range(len(table.columns))]
    if len(table) < 2 or header is False:
        return None
    pair = names.take(ends[:, 0]).to_pylist()
    if _gives_sizes(row, ends, names):
        return FirstRow.SIZES
    if not (is_numbered(row) or not any(re.search(r"\d{2}|^\W*\d", name) for name in pair)):
        return None
    if is_numbered(row) and (header or _stands_out(table, ends)):
        return FirstRow.COLUMN_NUMBERS
    if any((ends[:, 1:] == end).any() for end in ends[:, 0]):
        return None
    if is_numbered(row) and pc.index(names, "2").as_py() < 0 and len(table) > 2:
        return FirstRow.COLUMN_NUMBERS
    if len(row) > 2 and not is_numbered(row) and any(map(is_number, row[2:])):
        return None
    # Where many edges touch no other, one more says nothing.
    alone = (np.bincount(ends.ravel())[ends] == 1).all(axis=0).sum() - 1
    is_odd = len(table) > 4 and 10 * alone < len(table) and not _like_others(pair, names)
    return FirstRow.HEADER if header or is_odd else None


def used(numbers: np.ndarray | slice, count: int) -> np.ndarray:
    """Which of ``count`` names stand among ``numbers``."""
    mask = np.zeros(count, bool)
    mask[numbers] = True
    return mask


def _stands_out(table: Table, ends: np.ndarray) -> bool:
    """Whether the first row alone has a weight without decimals, or no mirror image."""
    if len(table) < 10:
        return False
    if len(table.columns) > 2 and all(
        pc.all(pc.match_substring_regex(cells, r"^\s*\d*[.,]\d|\de-\d")).as_py()
        for cells in (table.strings(2)[1:100], table.strings(2)[1:])
    ):
        return True
    source, target = ends[:, 1:]
    if source.sum(dtype=np.int64) != target.sum(dtype=np.int64):
        return False
    keys = ends[:, 1:].astype(np.int64) << 32 | ends[::-1, 1:]
    return np.array_equal(*np.sort(keys))


def _gives_sizes(row: list[str], ends: np.ndarray, names: pa.Array) -> bool:
    """Whether the first row counts the nodes, or rows and columns, and then the edges."""
    count = ends.shape[1] - 1
    if len(row) > 3 or not all(map(str.isdecimal, row)) or not int(row[-1]) == count > 5 - len(row):
        return False
    numbers = parse_numbers(pa.chunked_array([names])).values
    tops = numbers[ends[:, 1:]].max(axis=1).tolist()
    sizes = used(ends[:, 1:], len(names)).sum(), max(tops), max(tops) + 1
    return list(map(int, row[:-1])) in [tops, *([size] * (len(row) - 1) for size in sizes)]


def _like_others(pair: list[str], names: pa.Array) -> bool:
    """Whether the names are like ``n1`` among ``n3`` and ``n4``."""
    shapes = [re.sub(r"\d+", "0", name) for name in names[:200].to_pylist() if name not in pair]
    return any(re.sub(r"\d+", "0", name) in shapes for name in pair if not name.isdigit())


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    return (one & other).sum() / (one | other).sum()


def _holds_nodes(
    table: Table,
    column: int,
    ends: np.ndarray,
    names: pa.Array,
    sides: list[np.ndarray],
    sample: pa.Array,
) -> bool:
    """Whether a column lists neighbours, or is more like an end than the other end is."""
    shared, once = _likeness(*sides), sides[0].sum() == len(table)
    distinct = sample.unique()
    if (shared >= 0.5 and not once) or 5 * pc.sum(pc.is_in(names, distinct)).as_py() < len(
        distinct
    ):
        return False
    cells = table.text(column)
    numbers = pc.index_in(cells, names).fill_null(-1).to_numpy()
    held, count = used(numbers[numbers >= 0], len(names)), len(cells.unique())
    if once and numbers.min() >= 0 and 2 * count > len(table) and (numbers != ends).all():
        return True
    for like, other in sides, sides[::-1]:
        # The other end would then be a type of edge, an id of the row, or a word between the ends.
        is_odd = not shared or 2 * other.sum() < min(count, like.sum()) or other.sum() == len(table)
        if is_odd and (held & like).sum() / (count + (like & ~held).sum()) > max(
            0.35, 1.6 * shared
        ):
            return True
    return False


def _holds_times(table: Table, column: int) -> bool:
    """Columns called from and to may say when an edge held."""
    cells = [cell.lower() for cell in table.head(100).text(column).to_pylist() if cell]
    return all(is_date(cell) for cell in cells)


def _names_both_axes(table: Table) -> bool:
    if len(table) != len(table.columns) or is_number(table.cell(0, 1)):
        return False
    return all(table.cell(0, n) == table.cell(n, 0) for n in range(len(table)))


def _refuse_matrix(table: Table) -> None:
    width = len(table.columns)
    if table.header is None and (not table.cell(0, 0) or _names_both_axes(table)):
        table = table.with_header()
    if table.nameless and len(table) == 2 and width > 4:
        raise ValueError(
            f"{table.origin} has two long rows, like PyG's edge_index; transpose it, so that "
            f"each edge has a row. If its rows are edges, {_NAME_ENDS}"
        )
    sample = table.head(200)
    is_square = len(table) > 2 and width - len(table) in (0, 1)
    if not (is_square or (width > 3 and len(table) > 1)):
        return
    parsed = [parse_numbers(column) for column in sample.columns[-min(width - 1, 200) :]]
    if any(len(numbers.bad) or not numbers.numeric for numbers in parsed):
        return
    values = np.nan_to_num(np.stack([numbers.values for numbers in parsed], axis=1))
    is_sparse = width > 3 and min((values == 0).mean(), 1.5 * (values[:, 0] == 0).mean()) >= 0.3
    if is_square and width <= 10:
        corner = values[1:, -(len(table) - 1) :]
        is_square = not corner.diagonal().any() or (width > 3 and (corner == corner.T).all())
    if is_square or is_sparse or np.isin(values, (0, 1)).all():
        raise ValueError(
            f"{table.origin} looks like an adjacency matrix; list one edge in each row, or save "
            f"the matrix with scipy.sparse.save_npz. If its rows are edges, {_NAME_ENDS}"
        )
