"""Opens a user's file as a table, whatever its format."""

import codecs
from collections.abc import Container, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from pyg_planetoid.io.header import names_ends, names_nodes
from pyg_planetoid.io.lines import COMPRESSED, TextFile
from pyg_planetoid.io.table import Table
from pyg_planetoid.io.text_table import read_text_table
from pyg_planetoid.runtime.paths import reading

_NOT_TABLES = {
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".numbers"], "save the sheet as CSV UTF-8"),
    **dict.fromkeys([".gml", ".gexf", ".net", ".dot"], "export it as GraphML or as an edge list"),
    **dict.fromkeys(
        [".json", ".jsonl", ".mtx", ".npy", ".pt", ".pkl"], "save it as CSV or Parquet"
    ),
    **dict.fromkeys([".zip", ".tar", ".tgz"], "unpack it first"),
    ".npz": "it can only be given as the edges",
}


def suffix(path: Path) -> str:
    """The suffix that tells the format, in lower case."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED else name.suffix


def edge_table(path: Path, encoding: str) -> Table:
    if suffix(path) in (".parquet", ".pq"):
        return _parquet(path)
    return read_text_table(_text_file(path, encoding), names_ends)


def node_table(
    path: Path, encoding: str, nodes: Container[str], hashtags: bool, expected: Sequence[str]
) -> Table:
    """A table with a row for each node. ``nodes`` and ``expected`` help to find its header."""
    if suffix(path) in (".parquet", ".pq"):
        return _parquet(path)
    if suffix(path) == ".graphml":
        return graphml_tables(path)[0]
    known = partial(names_nodes, expected=expected)
    return read_text_table(_text_file(path, encoding, hashtags), known, nodes)


def graphml_tables(path: Path) -> tuple[Table, Table]:
    """The nodes and the edges of a GraphML file, with their attributes as columns."""
    import networkx

    with reading(path, "GraphML"):
        graph = networkx.read_graphml(path)
    kind = "directed" if graph.is_directed() else "undirected"
    node_default, edge_default = graph.graph["node_default"], graph.graph["edge_default"]
    nodes = [node_default | row | {"id": node} for node, row in graph.nodes(data=True)]
    edges = [
        edge_default | row | {"source": source, "target": target, "type": kind}
        for source, target, row in graph.edges(data=True)
    ]
    if any("weight" in edge for edge in edges):
        edges = [{"weight": 1} | edge for edge in edges]
    return _records(path, "node", nodes, ["id"]), _records(
        path, "edge", edges, ["source", "target"]
    )


def _records(path: Path, kind: str, rows: list[dict[str, Any]], first: list[str]) -> Table:
    header = list(dict.fromkeys([*first, *(key for row in rows for key in row)]))
    columns = [pa.chunked_array([[str(r.get(key, "")) for r in rows]], "string") for key in header]
    return Table(path, header, columns, lambda i: f"{kind} {' '.join(rows[i][k] for k in first)}")


def _parquet(path: Path) -> Table:
    import pyarrow.parquet

    with reading(path, "Parquet"):
        table = pyarrow.parquet.read_table(path)
    if not table.num_rows:
        raise ValueError(f"{path} has no rows of data")
    return Table.from_arrow(path, table)


def _text_file(path: Path, encoding: str, hashtags: bool = False) -> TextFile:
    if advice := _NOT_TABLES.get(suffix(path)):
        raise ValueError(f"{path} cannot be read as a table; {advice}")
    try:
        "".encode(encoding)  # Some codecs, such as hex, are not for text.
        return TextFile(path, codecs.lookup(encoding).name, hashtags=hashtags)
    except LookupError:
        raise ValueError(f"'encoding' is {encoding!r}, which is no known encoding") from None
