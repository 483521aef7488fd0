"""The rows of a text file, one by one, with the line that each starts on."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# In order of preference; None stands for runs of white space.
SEPARATORS = ("\t", ";", ",", "|", None)
SAMPLE_ROWS = 100

_REMARK = re.compile(r'"?[#%](\s|[#%]|$)|```|"?sep=.?"?$|[|:+ ]*---[-|:+ ]*$')
_DECIMAL_COMMAS = re.compile(
    r"[^,]*|([^\s,]+ +[^\s,]+|[^,|]+\|[^,|]+)([ |]+[+-]?\d+(,\d+)?)+[\s|]*"
)

Row = tuple[int, list[str]]


def is_remark(line: str) -> bool:
    """Whether a line is a comment, a code fence, dashes, or Excel's note on the separator."""
    return bool(_REMARK.match(line.strip()))


@dataclass(frozen=True)
class TextFile:
    """A text file, and how to split it.

    Attributes:
        hashtags: Whether a line that starts like ``#word`` is a row, and no comment.
        text: The content, if it does not stand in the file as text.
    """

    path: Path
    encoding: str = "utf-8"
    separator: str | None = None
    hashtags: bool = False
    text: str | None = None

    def lines(self) -> Iterator[tuple[int, str]]:
        if self.text is not None:
            yield from enumerate(io.StringIO(self.text), 1)
            return
        open_file = COMPRESSED.get(self.path.suffix.lower(), open)
        try:
            with open_file(self.path, "rt", encoding=self.encoding) as file:
                for number, line in enumerate(file, 1):
                    yield number, line.removeprefix("\ufeff")
        except UnicodeError:
            raise ValueError(
                f"{self.path} is not {self.encoding} text; save it as CSV UTF-8, or give its "
                "encoding (--encoding, or encoding= in Python)"
            ) from None
        except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{self.path} is a damaged archive: {error}") from None

    def rows(self) -> Iterator[Row]:
        """Yields the rows that hold something, without the white space around their cells."""
        lines = self.lines()
        for number, line in lines:
            if is_remark(line) or (not self.hashtags and line.lstrip().startswith("#")):
                continue
            cells = self.split(line) if '"' not in line else self._split_quoted(number, line, lines)
            if any(cells):
                yield number, cells

    def split(self, line: str) -> list[str]:
        return list(map(str.strip, line.split(self.separator)))

    def _split_quoted(self, number: int, line: str, rest: Iterator[tuple[int, str]]) -> list[str]:
        spanned = [line if self.separator else line.strip().replace("\t", " ") + "\n"]

        def more() -> Iterator[str]:
            for _, text in chain(rest, [(0, "")]):
                spanned.append(text)
                yield text

        style: dict[str, Any] = {"delimiter": self.separator or " ", "skipinitialspace": True}
        try:
            cells = next(csv.reader(chain(spanned[:1], more()), **style))
            if len(spanned) > 1:  # A stray quote would swallow the rows below it.
                next(csv.reader(spanned, strict=True, **style))
        except csv.Error:
            raise ValueError(
                f"{self.path}, line {number}: a quote opens here and does not close with its cell"
            ) from None
        return [cell.strip() for cell in cells]


def sniff(file: TextFile, nodes: Container[str]) -> tuple[TextFile, list[Row]]:
    """Finds the separator that splits most rows evenly, and best after the names of ``nodes``.

    Returns the first rows too.
    """
    lines = [line for _, line in islice(_content(file), SAMPLE_ROWS)]
    if not lines:
        raise ValueError(f"{file.path} is empty")

    # Quoted text, a tab that pads a comma, and the comma in "Ann Bob 1,5" separate nothing.
    bare = [re.sub(r'"[^"]*"|(?<=[,;])\t', "_", line) for line in lines]
    if not nodes and all(map(_DECIMAL_COMMAS.fullmatch, bare)):
        bare = [line.replace(",", ".") for line in bare]

    def evenness(separator: str | None) -> float:
        _, count = common_width([line.split(separator) for line in bare])
        names = (line.split(separator)[0].strip().strip('"') for line in lines[-5:])
        if count and any(name in nodes for name in names):
            count *= 4
        if not separator and any(" " in ln.strip() and ln.strip() in nodes for ln in lines[-20:]):
            return 0
        # Names hold spaces far more often than they hold the other separators.
        return count if separator else count / 2

    file = replace(file, separator=file.separator or max(SEPARATORS, key=evenness))
    tagged = [line for line in lines if line[0] == "#" and len(line.split(file.separator)) > 1]
    second_cells = (cell for line in lines for cell in line.split(file.separator, 2)[1:2])
    elsewhere = any(re.match(r"\s*#\w", cell) for cell in second_cells)
    if elsewhere or 2 * len(tagged) > len(lines):
        file = replace(file, hashtags=True)
    return file, list(islice(file.rows(), SAMPLE_ROWS))


def common_width(rows: list[list[str]]) -> tuple[int, int]:
    """The most common length above one, and how many rows have it. Later rows break ties."""
    widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def _content(file: TextFile) -> Iterator[tuple[int, str]]:
    return ((n, line) for n, line in file.lines() if line.strip() and not is_remark(line))
