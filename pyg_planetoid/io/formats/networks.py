"""Formats that hold a whole network, as a table of its nodes and one of its edges."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from pyg_planetoid.io.formats.frames import as_text
from pyg_planetoid.io.table import Table
from pyg_planetoid.runtime.paths import reading

Record = dict[str, Any]


@dataclass(frozen=True)
class Network:
    """Two tables. That of the nodes starts with their ``id``, which the edges refer to.

    Attributes:
        names: The column that may name the nodes better than their ids do.
        prefer_names: Whether the ids are only the numbers that a program gave.
    """

    nodes: Table
    edges: Table
    names: int | None = None
    prefer_names: bool = False


def from_networkx(origin: str, graph: Any, in_file: bool = False) -> Network:
    kind = "directed" if graph.is_directed() else "undirected"
    defaults = [graph.graph.get(f"{part}_default") or {} for part in ("node", "edge")]
    nodes = [defaults[0] | row | {"id": node} for node, row in graph.nodes(data=True)]
    edges = [
        defaults[1] | row | {"source": source, "target": target, "direction": kind}
        for source, target, row in graph.edges(data=True)
    ]
    return _network(origin, nodes, edges, in_file)


def read_networkx(path: Path, suffix: str, lines: Iterable[str]) -> Network:
    """``lines`` is the file's text, for the formats that do not name their own encoding."""
    import networkx as nx

    readers = {
        ".gml": ("GML", lambda: nx.parse_gml(lines, label=None)),
        ".gexf": ("GEXF", lambda: nx.read_gexf(path)),
        ".adjlist": (
            "an adjacency list",
            lambda: nx.parse_adjlist(filter(str.strip, lines), create_using=nx.DiGraph),
        ),
    }
    kind, read = readers[suffix]
    with reading(path, kind):
        graph = read()
    return from_networkx(str(path), graph, in_file=True)


def read_pajek(path: Path, lines: Iterable[str]) -> Network:
    """NetworkX reads one section of edges rightly, so it gets them one at a time."""
    import networkx as nx

    text = "\n".join(line.strip() for line in lines if line.strip()[:1] not in ("", "%"))
    sections = [part.splitlines() for part in re.split(r"(?m)^(?=\*)", text) if part]
    sections = [part for part in sections if not part[0].lower().startswith("*network")]
    for title, *_ in sections:
        if title.split()[0].lower() not in ("*vertices", "*arcs", "*edges", "*matrix"):
            raise ValueError(f"{path}: {title!r} is not read; Pajek needs *Arcs or *Edges here")
    edges = []
    with reading(path, "a Pajek file"):
        (title, *listed), *links = sections
        given, count = {line.split()[0]: line for line in listed}, int(title.split()[1])
        top = [f"*vertices {count}", *(given.get(str(n), f"{n} {n}") for n in range(1, count + 1))]
        rows = nx.parse_pajek(top).nodes(data=True)
        nodes = [row | {"name": name} for name, row in rows]
        if len(nodes) < count:
            raise ValueError("two of its vertices have the same label")
        for section in links:
            graph = nx.parse_pajek(top + section)
            kind = "directed" if graph.is_directed() else "undirected"
            edges += [
                row | {"source": rows[one]["id"], "target": rows[other]["id"], "direction": kind}
                for one, other, row in graph.edges(data=True)
            ]
    return _network(str(path), nodes, edges, in_file=True)


def read_edge_dicts(path: Path, lines: Iterable[str], separator: str | None) -> Network:
    """Rows like ``0 1 {'weight': 2.5}``, as ``networkx.write_edgelist`` writes them."""
    import networkx as nx

    with reading(path, "an edge list of NetworkX with plain numbers"):
        graph = nx.parse_edgelist(lines, delimiter=separator, create_using=nx.MultiDiGraph)
    return from_networkx(str(path), graph)


def read_graphml(path: Path, file: Any) -> Network:
    """NetworkX's reader drops nested graphs and some defaults, and refuses mixed directions."""
    with reading(path, "GraphML"):
        root = ElementTree.parse(file).getroot()
        if not (graphs := root.findall("{*}graph")):
            raise ValueError("it has no <graph>")
    for construct in ("hyperedge", "locator"):
        if root.find(f".//{{*}}{construct}") is not None:
            raise ValueError(f"{path} has a <{construct}>, which is not read; list plain edges")
    if len(graphs) > 1:
        raise ValueError(f"{path} has {len(graphs)} <graph> elements; keep one in each file")
    keys = {key.get("id", ""): key for key in root.findall("{*}key")}
    titles = {name: key.get("attr.name", name) for name, key in keys.items()}
    defaults = {
        part: {
            titles[name]: key.findtext("{*}default")
            for name, key in keys.items()
            if key.get("for", "all") in (part, "all") and key.findtext("{*}default", "").strip()
        }
        for part in ("node", "edge")
    }

    def values(element: ElementTree.Element, part: str) -> Record:
        given = ((d.get("key", ""), "".join(d.itertext())) for d in element.findall("{*}data"))
        return defaults[part] | {titles.get(k, k): text for k, text in given if text.strip()}

    nodes = [values(node, "node") | {"id": node.get("id")} for node in root.iterfind(".//{*}node")]
    edges = []
    for graph in root.iterfind(".//{*}graph"):
        for edge in graph.findall("{*}edge"):
            default = "false" if graph.get("edgedefault") != "directed" else "true"
            kind = "directed" if edge.get("directed", default) in ("true", "1") else "undirected"
            ends = {end: edge.get(end) for end in ("source", "target")}
            edges.append(values(edge, "edge") | ends | {"direction": kind})
    return _network(str(path), nodes, edges, in_file=True)


def _network(origin: str, nodes: list[Record], edges: list[Record], in_file: bool) -> Network:
    if any("weight" in edge for edge in edges):
        edges = [{"weight": 1} | edge for edge in edges]
    table = _records(origin, "node", nodes, ["id"])
    table.index = 0
    links = _records(origin, "edge", edges, ["source", "target"])
    ids = table.text(0).to_pylist()
    if len(set(ids)) < len(ids):
        twice = next(name for name in ids if ids.count(name) > 1)
        raise ValueError(f"{origin} has two nodes called {twice!r}; rename one")
    for column in (table.find(title) for title in ("name", "label") if in_file):
        if column is not None and len(set(table.text(column).to_pylist()) - {""}) == len(ids):
            counts = ([f"{p}{n + at}" for n in range(len(ids))] for p in ("", "n") for at in (0, 1))
            return Network(table, links, column, ids in counts)
    return Network(table, links)


def _records(origin: str, kind: str, rows: list[Record], first: list[str]) -> Table:
    keys = list(dict.fromkeys([*first, *(key for row in rows for key in row)]))
    columns = [pa.chunked_array([[as_text(r.get(key)) for r in rows]], "string") for key in keys]

    def place(row: int) -> str:
        return f"{kind} {' '.join(column[row].as_py() for column in columns[: len(first)])}"

    return Table(origin, list(map(str, keys)), columns, place)
