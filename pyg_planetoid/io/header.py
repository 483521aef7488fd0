"""What columns are called, and which row of a file, if any, holds their names."""

import re
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from itertools import islice

from pyg_planetoid.io.cells import MISSING, fold, is_number

# Words for the two ends of an edge, in order of preference.
END_PAIRS = re.findall(
    r"(\w+)/(\w+)",
    "source/target src/dst src/dest src/tgt src/trg source/destination source/dest from/to "
    "citing/cited sender/receiver sender/recipient follower/followee follower/followed "
    "origin/destination origin/dest orig/dest head/tail subject/object start/end 1/2 a/b",
)
ID_WORDS = {"id", "ids", "uid", "uuid", "key", "idx", "index", "node", "vertex"}
# Kinds of node, and parts that one node plays for another of its kind.
ENTITIES = {"user", "person", "customer", "member", "employee", "student", "account", "author"}
ENTITIES |= {"actor", "director", "item", "product", "film", "movie", "book", "song", "artist"}
ENTITIES |= {"paper", "page", "post", "tag", "device", "merchant", "card", "ip", "shop", "company"}
ENTITIES |= {"club", "course", "venue", "gene", "drug", "disease", "protein"}
ROLES = {"friend", "neighbor", "neighbour", "contact", "parent", "child", "manager", "supervisor"}
ROLES |= {"buyer", "seller", "payer", "payee", "caller", "callee", "referrer", "referred"}
ROLES |= {"winner", "loser", "other", "following", "partner", "reference", "related", "similar"}
WEIGHT = ["weight", "weights", "edgeweight", "strength", "count", "value", "w"]
NAME = ["id", "node", "nodes", "vertex", "name", "user", "person", "paper", "key"]
CLASS = ["label", "labels", "class", "classes", "category", "group", "community", "target"]

MAX_TITLE_ROWS = 20
SAY_IF_HEADER = "say if it is with --header or --no-header (header= in Python)"


@lru_cache(2**14)  # A wide header is asked about many times.
def word(cell: str) -> str:
    """A column's name, cut to its core: ``FromNodeId`` is ``from``, and ``node_id`` is ``node``."""
    core = re.sub(r"[\W_]+", "", fold(cell))
    return re.sub(r"(?<=.)(node)?(id|name)?$", "", core, count=1)


def columns_called(header: Sequence[str] | None, words: Sequence[str]) -> list[int]:
    """The columns whose names are among ``words``, in the order of ``words``."""
    cores = [word(cell) for cell in header or ()]
    return [column for w in words for column, core in enumerate(cores) if core == w]


@lru_cache(2**14)
def tokens(cell: str) -> tuple[str, ...]:
    """The words in a column's name: ``FromNodeId`` has ``from``, ``node`` and ``id``."""
    cell = re.sub(r"(.*)\((\w+)\)$", r"\2 \1", cell)  # Neo4j's :START_ID(Person).
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell)
    return tuple(re.findall(r"[^\W\d_]+|\d+", fold(spaced)))


def is_id(cell: str) -> bool:
    """Whether a column is called like ``film_id``."""
    return len(tokens(cell)) > 1 and tokens(cell)[-1] in ID_WORDS


def end_pairs(row: Sequence[str]) -> list[tuple[int, int]]:
    """The pairs of columns whose names differ as source and target do, the best first.

    ``from_lat`` and ``age1`` name no nodes, so other words may only stand in the first columns.
    """
    found, first = [], int(bool(row) and not row[0])
    places = {tokens(cell): column for column, cell in reversed(list(enumerate(row)))}
    for rank, (one, other) in enumerate(END_PAIRS):
        is_weak = len(one) == 1 or one == "start"
        for words, source in places.items():
            target = places.get(tuple(other if w == one else w for w in words), source)
            rest = set(words) - {one}
            if target == source or (len(one) == 1 and max(map(len, words)) < 2):
                continue
            leads = {source, target} == {first, first + 1}
            if leads or (rest <= ID_WORDS | ENTITIES | {"name"} and (rest or not is_weak)):
                found.append((rank, not rest <= ID_WORDS, source, target))
        if not is_weak:  # Names without a break between their words, such as fromnodeid.
            sources, targets = columns_called(row, [one]), columns_called(row, [other])
            if len(sources) == len(targets) == 1:
                found.append((rank, True, sources[0], targets[0]))
    pairs = list(dict.fromkeys(pair[2:] for pair in sorted(found)))
    strong = [pair for pair in END_PAIRS if len(pair[0]) > 1 and pair[0] != "start"]
    ends = [set(columns_called(row, words)) for words in zip(*strong, strict=True)]
    if not pairs and len(ends[0]) == len(ends[1]) == 1:
        return [(min(ends[0]), min(ends[1]))]
    return pairs


def names_ends(row: Sequence[str], expected: Sequence[str] = ()) -> bool:
    """Whether ``row`` has words that columns of edges have, or an ``expected`` name."""
    plain = [cell for cell in row if is_id(cell) or word(cell) in ENTITIES | ROLES]
    return bool(end_pairs(row)) or len(plain) > 1 or _has(row, expected)


def names_nodes(row: Sequence[str], expected: Sequence[str] = ()) -> bool:
    """Whether ``row`` calls a column something like node or label, or by an ``expected`` name."""
    is_known = columns_called(row, NAME + CLASS) or is_id(row[0]) or _has(row, expected)
    return len(row) > 1 and bool(is_known)


def is_numbered(row: Sequence[str]) -> bool:
    """Whether ``row`` is what pandas calls nameless columns."""
    return list(row) == [str(n) for n in range(len(row))]


def _has(row: Sequence[str], expected: Sequence[str]) -> bool:
    return bool(columns_called(row, list(map(word, islice(filter(is_text, expected), 20)))))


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
        is_known = len(row) >= width - 1 and known(row) and not _are_values(row, body, named)
        if is_known and not recurs(row, body, not nodes):
            if named is None or (at == named + 1 and row != rows[named]):
                named = at
        elif only_titles and full and not recurs(row, body, not nodes):
            typed = at if _tops_numbers(row, body) or _tops_nodes(row, body, nodes) else None
        only_titles &= not full
        if not only_titles and any(map(is_number, row[:1])):
            break
    return typed if named is None else named


def recurs(row: list[str], body: list[list[str]], across: bool = True) -> bool:
    """Whether the first two cells, apart from their digits, come again below.

    Args:
        across: Whether the other of the two columns counts, as for the ends of edges.
    """

    def keys(cells: list[str]) -> set[tuple[int, str]]:
        shapes = ((at, re.sub(r"\d+", "0", c)) for at, c in enumerate(cells[:2]) if is_text(c))
        return {(0 if across else at, shape) for at, shape in shapes}

    own = keys(row)
    return any(own & keys(other) for other in body)


def _are_values(row: list[str], body: list[list[str]], header: int | None) -> bool:
    """Whether words like ``user`` and ``device`` are cells, here or below another ``header``."""
    pairs = (pair for other in body for pair in enumerate(other[: len(row)]))
    again = {column for column, cell in pairs if cell == row[column] and is_text(cell)}
    is_below = header is not None
    return len(again) + is_below > 1 or all(map(is_number, row[: 2 - is_below]))


def _tops_numbers(row: list[str], body: list[list[str]]) -> bool:
    if is_numbered(row[1:]):
        return not row[0] or (is_text(row[0]) and len(row) > 3)
    if is_numbered(row):
        return bool(body) and all(is_text(other[0]) for other in body)
    if len(row) > 2 and _are_years(row[1:]):
        return not is_number(row[0]) and not any(_are_years(other[1:]) for other in body)
    if not row[0]:  # pandas and R leave the corner empty.
        return all(map(is_text, row[1:]))
    if not is_text(row[0]) or is_number(row[1]):
        return False
    for column, cell in enumerate(row):
        below = [other[column] for other in body if column < len(other)]
        if is_text(cell) and any(map(is_number, below)) and not any(map(is_text, below)):
            return True
    return False


def _tops_nodes(row: list[str], body: list[list[str]], nodes: Container[str]) -> bool:
    """Whether ``row`` has a class of its own, above nodes whose classes repeat."""
    classes = [other[-1] for other in body]
    repeat = len(classes) >= 10 or 0 < 2 * len(set(classes)) <= len(classes)
    unlike = all(map(is_text, row)) and row[-1] not in classes
    return repeat and unlike and all(other[0] in nodes for other in body[:3])


def _are_years(cells: list[str]) -> bool:
    return all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)


def is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)
