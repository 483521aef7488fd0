"""The edges of each thing that the user gave, whatever its format."""

import re
from dataclasses import replace
from functools import partial

import pyarrow as pa

from pyg_planetoid.io.edges.archive import (
    read_archive,
    read_matlab,
    read_matrix,
    read_matrix_market,
)
from pyg_planetoid.io.edges.edge_list import EdgeList, read_edge_list
from pyg_planetoid.io.formats.networks import Network
from pyg_planetoid.io.header import names_ends
from pyg_planetoid.io.names import number_names
from pyg_planetoid.io.options import Options
from pyg_planetoid.io.sources import Source, is_matrix
from pyg_planetoid.io.table import Table, find_in_each, tell

_PARTS = ("source", "target", "weight", "relation")


def read_edges(sources: list[Source], options: Options) -> list[EdgeList]:
    if not sources:
        raise ValueError("'edges' names no file and no table")
    found = {source: _numbered(source, options.weighted) for source in sources}
    wanted = {part: getattr(options, f"{part}_column") for part in _PARTS}
    known = partial(names_ends, expected=[name for names in wanted.values() for name in names])
    tables = {
        source: source.network.edges if source.network else source.table(known)
        for source in sources
        if found[source] is None
    }
    if not tables and any(wanted.values()):
        raise ValueError(f"{sources[0].origin} has no columns that an option could name")
    columns = {part: find_in_each(list(tables.values()), wanted[part]) for part in _PARTS}
    for at, (source, table) in enumerate(tables.items()):
        named = {part: columns[part][at] for part in _PARTS}
        found[source] = _listed(source, table, named, options)
    return [edges for edges in found.values() if edges is not None]


def _numbered(source: Source, weighted: bool) -> EdgeList | None:
    if is_matrix(source.content):
        return read_matrix(source.origin, source.content, weighted)
    if source.suffix == ".npz":
        return read_archive(source.content, weighted)
    if source.suffix == ".mat":
        return read_matlab(source.content, source.part, weighted)
    if source.suffix in (".mtx", ".mm") or "".join(source.top).startswith("%%MatrixMarket"):
        return read_matrix_market(source.content, weighted)
    return None


def _listed(
    source: Source, table: Table, named: dict[str, int | None], options: Options
) -> EdgeList:
    if source.network:
        named |= {"source": 0, "target": 1}
    edges, below, columns = read_edge_list(table, named, source.types, options)
    if source.network:
        edges = _with_all_nodes(edges, source.network)
    if any(re.match(r"%\s*bip\b", line) for line in source.top):  # As KONECT marks it.
        edges = replace(edges, apart="it is marked as bipartite")
    tell(source.origin, columns, (f"{below.place(0)}: " if len(below) else "") + edges.example())
    return edges


def _with_all_nodes(edges: EdgeList, network: Network) -> EdgeList:
    """The nodes in the network's own order, with those that are in no edge."""
    ids = network.nodes.names(0)
    numbers, names = number_names(pa.chunked_array([*ids.chunks, edges.names]))
    edges = replace(edges, ends=numbers[len(ids) :][edges.ends], names=names)
    if network.names is None or len(names) != len(ids):
        return edges
    _, others = number_names(network.nodes.names(network.names))
    if len(others) != len(names):
        return edges
    if network.prefer_names:
        return replace(edges, names=others, aliases=names)
    return replace(edges, aliases=others)
