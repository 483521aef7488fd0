"""What columns are called, and which row of a file, if any, holds their names."""

import re
import unicodedata
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from itertools import islice

from pyg_planetoid.io.cells import MISSING, is_number

SOURCE = ["source", "src", "from", "citing", "sender", "follower", "origin", "head"]
TARGET = ["target", "tgt", "dst", "dest", "destination", "to", "cited", "receiver", "recipient"]
TARGET += ["followee", "followed", "tail"]
WEIGHT = ["weight", "weights", "edgeweight", "strength", "count", "value", "w"]
NAME = ["id", "node", "nodes", "vertex", "name", "user", "paper", "key"]
CLASS = ["label", "labels", "class", "classes", "category", "group", "community", "target"]

MAX_TITLE_ROWS = 20


def fold(text: str) -> str:
    """``text`` without the differences that people do not mean: case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(2**14)  # A wide header is asked about many times.
def word(cell: str) -> str:
    """A column's name, cut to its core: ``FromNodeId`` is ``from``, and ``node_id`` is ``node``."""
    core = re.sub(r"[\W_]+", "", fold(cell))
    return re.sub(r"(?<=.)(node)?(id|name)?$", "", core, count=1)


def columns_called(header: Sequence[str] | None, words: Sequence[str]) -> list[int]:
    """The columns whose names are among ``words``, in the order of ``words``."""
    cores = [word(cell) for cell in header or ()]
    return [column for w in words for column, core in enumerate(cores) if core == w]


def names_ends(row: Sequence[str]) -> bool:
    """Whether ``row`` calls two columns something like source and target, or node1 and node2."""
    if columns_called(row, SOURCE) and columns_called(row, TARGET):
        return True
    pair = " ".join(word(cell) for cell in row[:2])
    return bool(re.fullmatch(r"([^\W\d]{2,})(1 \1[2]|a \1b)", pair))


def names_nodes(row: Sequence[str], expected: Sequence[str] = ()) -> bool:
    """Whether ``row`` calls a column something like node or label, or by an ``expected`` name."""
    words = list(map(word, islice(filter(_is_text, expected), 10)))
    return len(row) > 1 and bool(columns_called(row, NAME + CLASS + words))


def find_header(
    rows: list[list[str]], width: int, known: Callable[[list[str]], bool], nodes: Container[str]
) -> int | None:
    """Returns the position of the header among the first rows of a file.

    A header has ``known`` words, or stands as text above numbers or above ``nodes``. A row that
    starts with a node, or looks like the rows below it, is data.
    """
    named = typed = None
    only_titles = True
    for at, row in enumerate(rows[:MAX_TITLE_ROWS]):
        body = [other for other in rows[at + 1 :] if other != row]
        if row[0] in nodes:
            break
        full = len(row) >= width and sum(map(bool, row)) >= max(1 + bool(row[0]), width - 1)
        if len(row) >= width - 1 and known(row) and not _recurs(row, body):
            if named is None or (at == named + 1 and row != rows[named]):
                named = at
        elif only_titles and full and not _recurs(row, body):
            typed = at if _tops_numbers(row, body) or _tops_nodes(row, body, nodes) else None
        only_titles &= not full
        if not only_titles and any(map(is_number, row[:1])):
            break
    return typed if named is None else named


def _recurs(row: list[str], body: list[list[str]]) -> bool:
    """Whether the first two cells, apart from their digits, come again below."""
    below = {re.sub(r"\d+", "0", cell) for other in body for cell in other[:2]}
    return any(re.sub(r"\d+", "0", cell) in below for cell in row[:2] if _is_text(cell))


def _tops_numbers(row: list[str], body: list[list[str]]) -> bool:
    if row[1:] == [str(n) for n in range(len(row) - 1)]:  # pandas numbers nameless columns.
        return not row[0] or (_is_text(row[0]) and len(row) > 3)
    if row == [str(n) for n in range(len(row))]:
        return bool(body) and all(_is_text(other[0]) for other in body)
    if len(row) > 2 and _are_years(row[1:]):
        return not is_number(row[0]) and not any(_are_years(other[1:]) for other in body)
    if not row[0]:  # pandas and R leave the corner empty.
        return all(map(_is_text, row[1:]))
    if not _is_text(row[0]) or is_number(row[1]):
        return False
    for column, cell in enumerate(row):
        below = [other[column] for other in body if column < len(other)]
        if _is_text(cell) and any(map(is_number, below)) and not any(map(_is_text, below)):
            return True
    return False


def _tops_nodes(row: list[str], body: list[list[str]], nodes: Container[str]) -> bool:
    """Whether ``row`` has a class of its own, above nodes whose classes repeat."""
    classes = [other[-1] for other in body]
    repeat = len(classes) >= 10 or 0 < 2 * len(set(classes)) <= len(classes)
    unlike = all(map(_is_text, row)) and row[-1] not in classes
    return repeat and unlike and all(other[0] in nodes for other in body[:3])


def _are_years(cells: list[str]) -> bool:
    return all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)


def _is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)
