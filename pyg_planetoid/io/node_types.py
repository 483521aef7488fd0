"""Which type of node each end of an edge, and each table of nodes, is about."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.data.schema import LINK, NODE, Relation
from pyg_planetoid.io.edges.edge_list import EdgeList
from pyg_planetoid.io.edges.ends import used
from pyg_planetoid.io.header import END_PAIRS, ENTITIES, ID_WORDS, ROLES, is_id, tokens
from pyg_planetoid.io.nodes.node_rows import Nodes
from pyg_planetoid.io.sources import Source
from pyg_planetoid.io.table import Table, preview

#: The relation of edges that name none.
RELATION = LINK[1]
EdgeType = Relation

_NO_TYPE = {word for pair in END_PAIRS for word in pair} | ID_WORDS | {"name"}


def edge_types(
    sources: list[Source], lists: list[EdgeList], tables: Mapping[Source, Table], known: list[str]
) -> list[EdgeType]:
    """The user's types; or those that the columns are called after, where they leave no doubt.

    Args:
        known: The node types of a model.
    """
    called = [_called(edges) for edges in lists]
    pairs = {frozenset(pair) for pair in called if pair}
    kinds = {kind for pair in pairs for kind in pair}
    described = {_type_in(source, table, kinds) for source, table in tables.items()} - {None}
    is_typed = any(source.types for source in [*sources, *tables]) or len(known) > 1
    has_two = any(len(pair) == 2 for pair in pairs)
    is_typed |= has_two and all(called) and (len(pairs) > 1 or len(described) > 1)

    found = []
    offered = {*known, *(kind for source in tables for kind in source.types)}
    for source, edges, pair in zip(sources, lists, called, strict=True):
        types = source.types
        if not types and is_typed:
            types = pair or tuple(map(type_called, edges.titles))
            types = types if all(types) else (*offered, *offered)
            if len(types) != 2 or (edges.apart and types[0] == types[1]):
                raise ValueError(
                    f"{edges.origin}: which types of node does it join? {_how(source)}"
                )
        elif not types:
            _refuse_shared_ids(source, edges, pair)
            types = (known[0] if known else NODE,) * 2
        found.append((types[0], types[1] if len(types) == 3 else RELATION, types[-1]))
    for edges, (one, _, other) in zip(lists, found, strict=True):
        if edges.shape and edges.apart and one == other:
            raise ValueError(f"{edges.origin} cannot join nodes of one type: {edges.apart}")
        for kind in (kind for kind in (one, other) if known and kind not in known):
            raise ValueError(
                f"{edges.origin}: the model knows no node type {kind!r}, only {preview(known)}"
            )
    return found


def table_type(
    source: Source, table: Table, nodes: Mapping[str, Nodes], column: int | None
) -> str | None:
    """The type that the user gave, that a name tells, or that alone has the table's nodes."""
    if source.types and source.types[0] not in nodes:
        raise ValueError(
            f"{source.origin} is given for the node type {source.types[0]!r}, but the edges have "
            f"only {preview(list(nodes))}"
        )
    if source.types or len(nodes) == 1:
        return (*source.types, *nodes)[0]
    if column is not None and type_called(table.title(column)) in nodes:
        return type_called(table.title(column))
    if kind := _type_in(source, table, set(nodes)):
        return kind
    columns = [column] if column is not None and column >= 0 else range(len(table.columns))[:1]
    hits = {kind: nodes[kind].hits(table, c) for kind in nodes for c in columns}
    holding = [kind for kind in nodes if hits[kind]]
    exact = [kind for kind in holding if hits[kind] == len(table) == len(nodes[kind])]
    return next((kinds[0] for kinds in (holding, exact) if len(kinds) == 1), None)


def type_called(title: str) -> str:
    """``film`` for ``film_id`` or ``source_film``. Empty for ``source`` or ``node2``."""
    return "_".join(w for w in tokens(title) if w not in _NO_TYPE and not w.isdigit())


def _called(edges: EdgeList) -> tuple[str, str] | None:
    """The types that columns like ``film_id`` and ``actor_id`` name."""
    one, other = map(type_called, edges.titles)
    other = one if other == f"co{one}" else other
    words = [set(kind.split("_")) - ROLES for kind in (one, other)]
    are_entities = {one, other} <= ENTITIES
    if not (one and other) or not any(words):
        return None
    if words[0] <= words[1] or words[1] <= words[0]:  # Such as user_id and friend_id.
        kind = min((k for k, w in zip((one, other), words, strict=True) if w), key=len)
        return kind, kind
    if not (are_entities or all(map(is_id, edges.titles))):
        return None
    shared, fewer = _shared(edges)
    are_numbers = pc.all(pc.utf8_is_digit(shared)).as_py()
    is_one_type = not (are_entities or are_numbers) and 3 * len(shared) >= fewer
    return (one, one) if is_one_type else (one, other)


def _shared(edges: EdgeList) -> tuple[pa.Array, int]:
    """The names that stand at both ends, and the number of names at the end that has fewer."""
    sources, targets = (used(side, len(edges.names)) for side in edges.ends)
    return edges.names.filter(pa.array(sources & targets)), min(sources.sum(), targets.sum())


def _refuse_shared_ids(source: Source, edges: EdgeList, pair: tuple[str, str] | None) -> None:
    if edges.apart and (edges.shape or len(_shared(edges)[0])):
        raise ValueError(
            f"{edges.origin} joins two types of node that are numbered apart, since "
            f"{edges.apart}. {_how(source)}"
        )
    if pair and pair[0] != pair[1] and len(shared := _shared(edges)[0]):
        name = shared[0].as_py()
        raise ValueError(
            f"{edges.origin}: are {pair[0]} {name!r} and {pair[1]} {name!r} two nodes, or one? "
            f"{_how(source, *pair)}; for one type, write {pair[0]!r} twice"
        )


def _how(source: Source, one: str = "user", other: str = "item") -> str:
    name = source.origin if isinstance(source.content, Path) else "FILE"
    return (
        f"Name the types, as in --edges {one}:{other}={name} "
        f"(edges={{({one!r}, {other!r}): ...}} in Python)"
    )


def _type_in(source: Source, table: Table, kinds: set[str]) -> str | None:
    """The type that the first column of ids, or else the file, is called after."""
    for title in table.header or ():
        if type_called(title) in kinds and (is_id(title) or title == table.titles[0]):
            return type_called(title)
        if is_id(title) or (tokens(title) and not type_called(title)):
            break
    words = tokens(source.part or source.content.stem) if isinstance(source.content, Path) else ()
    named = [kind for kind in kinds if {kind, f"{kind}s"} & set(words)]
    return named[0] if len(named) == 1 else None
