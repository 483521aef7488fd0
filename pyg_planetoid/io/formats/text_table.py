"""Delimited text: CSV, TSV and columns between spaces."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pyg_planetoid.io.cells import bytes_of, is_number
from pyg_planetoid.io.formats.lines import Row, TextFile, common_width, is_remark, sniff
from pyg_planetoid.io.header import find_header, is_text, recurs
from pyg_planetoid.io.table import Table, preview, warn


def read_text_table(
    file: TextFile,
    known: Callable[[list[str]], bool],
    nodes: Container[str] = (),
    ragged: bool = False,
) -> Table:
    """Reads a table from below its title and comments.

    Args:
        known: Tells whether a row has the words of a header.
        nodes: Names of nodes. A row that starts with one is data.
        ragged: Whether rows may differ in length, as lists of classes do.
    """
    file, sample = sniff(file, nodes)
    header, start = _find_start(file, sample, known, nodes)
    if start == len(sample):
        raise ValueError(f"{file.path} has no rows of data")
    width = len(header or ()) or common_width([cells for _, cells in sample[start:]])[0]
    if ragged := ragged and len(header or ()) <= 2:
        width = max(width, *(len(cells) for line, cells in file.rows() if line >= sample[start][0]))
        header = header and header + [""] * (width - len(header))
    body = _Body(file, sample[start][0], width, ragged)
    regular = body.read_regular()
    columns = regular or body.read_by_row()
    if not file.hashtags:
        top = sample[start - 1][0] if header and start else 0
        lines = islice(file.lines(), top, body.first if regular else None)
        _check_hashtags(file, lines, header, columns)
    # Two cells leave no doubt as the ends of an edge.
    if not regular and not ragged and width > (2 if nodes else 3):
        _check_short_rows(body, columns)

    # Separators at the ends of the rows leave columns without a name or a value.
    used = [i for i, column in enumerate(columns) if (header and header[i]) or _filled(column)]
    kept = used if header else range(used[0], used[-1] + 1)
    header = header and [header[i] for i in kept]
    return Table(str(file.path), header, [columns[i] for i in kept], body.place, is_text=True)


def _find_start(
    file: TextFile, sample: list[Row], known: Callable[[list[str]], bool], nodes: Container[str]
) -> tuple[list[str] | None, int]:
    """Returns the header, and the position in ``sample`` of the first row of data."""
    rows = [cells for _, cells in sample]
    width, _ = common_width(rows)
    if _has_row_names(file, sample):
        return ["", *rows[0]], 1
    at = find_header(rows, width, known, nodes)
    if at is not None:
        for line, row in sample[:at]:
            if len(row) == width and all(row) and recurs(row, rows[at + 1 :]):
                raise ValueError(
                    f"{file.path}, line {line}: data stands above the header in line "
                    f"{sample[at][0]}; move the header up"
                )
        if not known(rows[at]):
            warn(f"{file.path}: took line {sample[at][0]} for a header: {preview(rows[at], 3)}")
        return rows[at], at + 1

    names = {cell for row in rows if len(row) == width and any(row[1:]) for cell in row[:2] if cell}

    def is_title(row: list[str]) -> bool:
        is_data = row[0] in names or any(c in names and not is_number(c) for c in row[1:2])
        is_data |= len(row) > width and all(map(is_number, row)) and row[0] != row[1]
        is_odd = len(row) != width or not any(row[1:])
        return width > 1 and is_odd and not is_data and row[0] not in nodes

    start = len(list(takewhile(is_title, rows))) % max(len(rows), 1)
    if start:
        line, last = sample[start - 1]
        is_like = [*map(is_number, last[:2])] == [*map(is_number, rows[start][:2])]
        if file.separator and is_like and all(last[:2]) and line + 1 == sample[start][0]:
            raise ValueError(
                f"{file.path}, line {line}: is this a title, or a row of {len(last)} cells in a "
                f"table of {width} columns? Start a title with '# ', or correct the row"
            )
        warn(f"{file.path}: took what stands above line {sample[start][0]} for a title")
    # NumPy and SNAP write the header as a comment.
    above = takewhile(lambda line: sample and line[0] < sample[0][0], file.lines())
    comments = [file.split(line.lstrip("#% ")) for _, line in above if line.strip()]
    if comments and len(comments[-1]) == width and known(comments[-1]):
        return comments[-1], start
    return None, start


def _has_row_names(file: TextFile, sample: list[Row]) -> bool:
    """Whether the header is one cell short, as R's ``write.table`` leaves it."""
    header, *body = (cells for _, cells in sample)
    if len(header) < 2 or {len(row) for row in body} != {len(header) + 1}:
        return False
    lines = dict(islice(file.lines(), sample[1][0]))
    quoted = all(lines[number].startswith('"') for number, _ in sample[:2])
    counted = [row[0] for row in body] == [str(n + 1) for n in range(len(body))]
    is_sure = quoted or (counted and (len(body) >= 10 or header[0] == "V1"))
    return is_sure and all(header) and all(map(is_text, header))


def _check_hashtags(
    file: TextFile,
    lines: Iterator[tuple[int, str]],
    header: list[str] | None,
    columns: list[pa.ChunkedArray],
) -> None:
    """A line like ``#python,Ann`` may be a row. ``#Bob,Ann`` is a row that was switched off."""

    def stands_elsewhere(cell: str) -> bool:
        return any(pc.index(column, cell).as_py() >= 0 for column in columns[:2])

    marked = ((n, file.split(line[1:])) for n, line in lines if re.match(r"#[^\W\d]", line))
    for number, cells in islice(marked, 100):
        if len(cells) != len(columns) or cells == header or stands_elsewhere(cells[0]):
            continue
        if len(cells) > 1 and stands_elsewhere(cells[1]):
            raise ValueError(
                f"{file.path}, line {number}: is '#{cells[0]}' a name? Put quotes around it, or "
                "a space after the '#' of a comment"
            )
        warn(f"{file.path}: took line {number} for a comment; put quotes around a name like #tag")
        return


@dataclass(frozen=True)
class _Body:
    """The rows of data in a file, from the line ``first`` on."""

    file: TextFile
    first: int
    width: int
    ragged: bool = False

    def rows(self) -> Iterator[Row]:
        return dropwhile(lambda row: row[0] < self.first, self.file.rows())

    def place(self, row: int) -> str:
        return f"line {next(islice(self.rows(), row, None))[0]}"

    def read_regular(self) -> list[pa.ChunkedArray] | None:
        """Reads on all cores with pyarrow. ``None`` if some row needs a closer look."""
        if self.file.text is not None:
            return None
        names = [str(column) for column in range(self.width)]
        try:
            columns = pyarrow.csv.read_csv(
                self.file.path,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=self.first - 1,
                    block_size=min(max(2**20, 2**14 * self.width), 2**28),
                    encoding=self.file.encoding,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.file.separator or " "),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ).columns
        except (pa.ArrowException, OSError, UnicodeError):
            return None
        regular = (self._is_regular(c, i == 0) for i, col in enumerate(columns) for c in col.chunks)
        return columns if all(regular) else None

    def _is_regular(self, cells: pa.Array, leading: bool) -> bool:
        """Rules out stray quotes, runs of spaces, empty rows and comments."""
        bounds, data = bytes_of(cells)
        if (leading or not self.file.separator) and (bounds[1:] == bounds[:-1]).any():
            return False
        lowest = data.min(initial=255)
        if lowest < ord(" "):
            return False
        if not leading or lowest > ord("%"):
            return True
        starts = data.take(bounds[:-1] - bounds[0])
        doubtful = cells.filter(pa.array(starts <= ord("%"))).unique().to_pylist()
        return not any(
            is_remark(cell) or not cell.strip() or (cell.lstrip()[0] == "#") > self.file.hashtags
            for cell in doubtful
        )

    def read_by_row(self) -> list[pa.ChunkedArray]:
        rows, chunks = map(self._fit, self.rows()), []
        while batch := list(islice(rows, 1 + 2**18 // self.width)):
            chunks.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
        return [pa.chunked_array(column) for column in zip(*chunks, strict=True)]

    def _fit(self, row: Row) -> list[str]:
        number, cells = row
        # Between spaces, nothing tells which of its cells a short row lacks.
        short = 1 < len(cells) < self.width - (self.file.separator is not None)
        if (short and not self.ragged) or any(cells[self.width :]):
            raise ValueError(
                f"{self.file.path}, line {number}: {len(cells)} cells, but the table has "
                f"{self.width} columns; put quotes around text that holds the separator "
                f"{self.file.separator or ' '!r}, and give each row all its cells. Lists of "
                "classes need --multi-label, and lists of neighbours a file named .adjlist"
            )
        return cells[: self.width] + [""] * (self.width - len(cells))


def _check_short_rows(body: _Body, columns: list[pa.ChunkedArray]) -> None:
    """A short row lacks its last cell, unless the one that it ends with could be that."""
    if not pc.any(pc.equal(columns[-1], "")).as_py():
        return
    last = set(columns[-1].unique().to_pylist()) - {""}
    own = set(columns[-2].filter(pc.not_equal(columns[-1], "")).unique().to_pylist())
    kinds = {is_number(cell) for cell in last}
    # A new value is hardly one of a few classes that each stand several times.
    repeat = 2 * len(last) <= min(pc.sum(pc.not_equal(columns[-1], "")).as_py(), 40)
    for number, cells in (row for row in body.rows() if 1 < len(row[1]) < body.width):
        end = cells[-1]
        is_like = is_number(end) in kinds and not repeat and (is_number(end) or end not in own)
        if end and (end in last or is_like):
            raise ValueError(
                f"{body.file.path}, line {number}: a cell is missing, so {end!r} may belong in "
                f"either of the last two columns; mark the empty cell with a "
                f"{body.file.separator!r}. Lists of classes need --multi-label"
            )


def _filled(column: pa.ChunkedArray) -> bool:
    return any(pc.any(pc.not_equal(pc.utf8_trim_whitespace(c), "")).as_py() for c in column.chunks)
