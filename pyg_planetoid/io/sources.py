"""Opens a user's file or frame as a table, whatever its format."""

import codecs
import csv
import io
import os
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from pyg_planetoid.io.formats.frames import arrow_table, as_text, frame_table, is_frame, is_instance
from pyg_planetoid.io.formats.lines import COMPRESSED, TextFile
from pyg_planetoid.io.formats.networks import (
    Network,
    from_networkx,
    read_edge_dicts,
    read_graphml,
    read_networkx,
    read_pajek,
)
from pyg_planetoid.io.formats.text_table import read_text_table
from pyg_planetoid.io.table import Table, preview
from pyg_planetoid.runtime.paths import existing_file, reading

NETWORKS = (".graphml", ".gml", ".gexf", ".net")
_NOT_TABLES = {
    **dict.fromkeys([".xls", ".xlsb", ".ods", ".numbers"], "save the sheet as .xlsx or CSV UTF-8"),
    **dict.fromkeys([".dot", ".gv"], "export it as GraphML or as an edge list"),
    **dict.fromkeys(
        [".json", ".jsonl", ".npy", ".pt", ".pkl", ".pickle", ".h5", ".hdf5", ".rds", ".rdata"],
        "save it as CSV or Parquet",
    ),
    **dict.fromkeys([".zip", ".tar", ".tgz", ".7z", ".rar"], "unpack it first"),
    **dict.fromkeys([".npz", ".mtx", ".mm", ".mat"], "it can only be given as the edges"),
}
_EDGE_DICT = re.compile(r"[^{]+([ ,;\t])\{('.*)?\}\s*")


@dataclass(eq=False)
class Source:
    """One thing that the user gave.

    Attributes:
        content: A path, or an object in memory.
        origin: What messages call it.
        types: The node type; for edges the two node types, with or without a relation between.
        part: The sheet or the variable, as in ``book.xlsx#edges``.
    """

    content: Any
    origin: str
    encoding: str
    types: tuple[str, ...] = ()
    part: str | None = None

    @property
    def suffix(self) -> str:
        return suffix(self.content) if isinstance(self.content, Path) else ""

    @property
    def identity(self) -> Any:
        """Equal for a file or an object that was given twice."""
        is_file = isinstance(self.content, Path)
        return self.content.resolve() if is_file else id(self.content), self.part

    @cached_property
    def file(self) -> TextFile:
        if advice := _NOT_TABLES.get(self.suffix):
            raise ValueError(f"{self.origin} cannot be read as a table; {advice}")
        try:
            "".encode(self.encoding)  # Some codecs, such as hex, are not for text.
            return TextFile(self.content, codecs.lookup(self.encoding).name)
        except LookupError:
            raise ValueError(f"'encoding' is {self.encoding!r}, no known encoding") from None

    @cached_property
    def top(self) -> list[str]:
        """The first lines of delimited text, and none of any other format."""
        others = (*NETWORKS, *_TYPED, *_NOT_TABLES, ".xlsx", ".xlsm")
        if not isinstance(self.content, Path) or self.content.is_dir() or self.suffix in others:
            return []
        return [line for _, line in islice(self.file.lines(), 20) if line.strip()]

    @cached_property
    def network(self) -> Network | None:
        path = self.content
        if is_instance(path, "networkx", "Graph"):
            return from_networkx(self.origin, path)
        if self.suffix == ".graphml":
            with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
                return read_graphml(path, file)
        if self.suffix == ".net":
            return read_pajek(path, (line for _, line in self.file.lines()))
        if self.suffix in (*NETWORKS, ".adjlist"):
            return read_networkx(path, self.suffix, (line for _, line in self.file.lines()))
        rows = ["}" in line and _EDGE_DICT.fullmatch(line) for line in self.top if line[0] != "#"]
        if rows and rows[0] and all(rows):
            lines = (line for _, line in self.file.lines())
            return read_edge_dicts(path, lines, rows[0][1].strip(" ") or None)
        return None

    def table(
        self,
        known: Callable[[list[str]], bool],
        nodes: Container[str] = (),
        hashtags: bool = False,
        ragged: bool = False,
    ) -> Table:
        """The arguments help to read text, as in :func:`read_text_table`."""
        if is_frame(self.content):
            return frame_table(self.origin, self.content)
        if self.content.is_dir() or self.suffix in _TYPED:
            kind, read = _TYPED.get(self.suffix, ("a folder of Parquet files", _parquet))
            with reading(self.content, kind):
                table = read(self.content)
            return arrow_table(self.origin, table)
        file = _sheet(self) if self.suffix in (".xlsx", ".xlsm") else self.file
        table = read_text_table(replace(file, hashtags=hashtags), known, nodes, ragged)
        return replace(table, origin=self.origin)


def list_sources(role: str, given: Any, encoding: str) -> list[Source]:
    """What ``read_graph`` was given as its edges, labels or features, each thing once."""
    groups = given.items() if isinstance(given, Mapping) else [((), given)]
    found = []
    for key, group in groups:
        types = key if isinstance(key, tuple) else (key,)
        counts = (0, 2, 3) if role == "edges" else (0, 1)
        if len(types) not in counts or not all(isinstance(t, str) and t for t in types):
            form = "(source type, relation, target type)" if role == "edges" else "a node type"
            form += "; classes by node go into a pandas Series" * (role == "labels")
            raise ValueError(f"the {role} are given for {key!r}, which is not {form}")
        group = [] if group is None else group if isinstance(group, list | tuple) else [group]
        for at, content in enumerate(group):
            origin = role + f"[{key!r}]" * bool(types) + f"[{at}]" * (len(group) > 1)
            found.append(_source(role, content, Source(content, origin, encoding, types)))
    return list({(source.identity, source.types): source for source in found}.values())


def suffix(path: Path) -> str:
    """The suffix that tells the format, in lower case."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED else name.suffix


def split_part(path: Path) -> tuple[Path, str | None]:
    """``book.xlsx#edges`` as the file and its sheet."""
    match = re.fullmatch(r"(.*?\.(?:xls[xm]|mat))#(.+)", path.name, re.IGNORECASE)
    return (path.with_name(match[1]), match[2]) if match and not path.exists() else (path, None)


def is_matrix(value: Any) -> bool:
    return is_instance(value, "scipy.sparse", "spmatrix", "sparray")


def _source(role: str, content: Any, source: Source) -> Source:
    if isinstance(content, str | os.PathLike):
        path, part = split_part(Path(content).expanduser())
        path = path if path.is_dir() else existing_file(role, path)
        return replace(source, content=path, origin=f"{path}{f'#{part}' * bool(part)}", part=part)
    is_graph = is_instance(content, "networkx", "Graph") or (role == "edges" and is_matrix(content))
    if not (is_graph or is_frame(content)):
        raise TypeError(
            f"'{role}' must be the path of a file, a data frame, an Arrow table, a NetworkX graph"
            f"{' or a SciPy sparse matrix' if role == 'edges' else ' or a pandas Series'}, or a "
            f"list of these; got {type(content).__name__}"
        )
    return source


def _parquet(path: Path) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.read_table(path)


def _feather(path: Path) -> Any:
    import pyarrow.ipc

    return pyarrow.ipc.open_file(path.read_bytes()).read_all()


_TYPED = {
    **dict.fromkeys([".parquet", ".pq"], ("Parquet", _parquet)),
    **dict.fromkeys([".feather", ".arrow"], ("an Arrow file", _feather)),
}


def _sheet(source: Source) -> TextFile:
    """A sheet as CSV, so that its title and its header are found in the same way."""
    import openpyxl

    path, sheets = source.content, {}
    with reading(path, "an Excel workbook"), path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.title == source.part or (not source.part and sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs write a wrong size.
                sheets[sheet.title] = [list(map(as_text, row)) for row in sheet.values]
    filled = [title for title, rows in sheets.items() if any(map(any, rows))]
    # A sheet of notes has one column.
    tables = [t for t in filled if any(sum(map(bool, row)) > 1 for row in sheets[t])] or filled
    if not tables:
        raise ValueError(f"{path} has no sheet {f'{source.part!r} ' * bool(source.part)}with data")
    if len(tables) > 1:
        raise ValueError(
            f"{path} has the sheets {preview(tables)}; name one, as in {path.name}#{tables[0]}"
        )
    rows, text = sheets[tables[0]], io.StringIO()
    width = max(map(len, rows))
    csv.writer(text, lineterminator="\n").writerows(r + [""] * (width - len(r)) for r in rows)
    return TextFile(path, separator=",", text=text.getvalue())
