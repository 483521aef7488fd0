"""Text and numbers, as people write them in the cells of a table."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})

_STYLE = r"[+-]?(?=[.,]?\d)([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)({point}\d*)?(e[+-]?\d+)?"
_POINT = re.compile(_STYLE.format(group=",", point=r"\."))
_COMMA = re.compile(_STYLE.format(group=r"\.", point=","))
_DECORATION = re.compile(r"^[$€£¥] ?| ?[$€£¥%]$|(?<=\d)[ '](?=\d{3}\b)")
_DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d{2,4}\b|\d\d? [a-z]{3} \d{4}$")
_TRUTH = {"true": 1.0, "false": 0.0}


def is_number(cell: str) -> bool:
    return bool(_POINT.fullmatch(cell.lower()) or _COMMA.fullmatch(cell.lower()))


def tidy(cells: pa.Array) -> pa.Array:
    """Drops padding, and the apostrophe that keeps a spreadsheet from seeing a formula."""
    cells = pc.replace_substring_regex(cells, r"""^\s+"(.*)"\s*$|^'([=+@-].*)""", r"\1\2")
    return pc.utf8_trim_whitespace(pc.utf8_trim(cells, "\0\u200b\ufeff"))


def bytes_of(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each string starts and ends, and the bytes that those offsets count in."""
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return bounds, np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers.

    Attributes:
        values: NaN where a cell is empty or bad.
        bad: The rows that hold something other than a number.
        numeric: Whether most cells that hold something are meant as numbers or dates.
        problem: What is wrong with the bad cells.
    """

    values: np.ndarray
    bad: np.ndarray
    numeric: bool = True
    problem: str = "is not a number"


def parse_numbers(cells: pa.ChunkedArray) -> Numbers:
    """Reads decimal points or commas, thousands, true and false, and ISO dates (as days)."""
    if (values := _cast(cells)) is not None:
        if len(rows := _points_for_thousands(cells, values)):
            return Numbers(values, rows, problem="may have a decimal point or a thousands mark")
        return Numbers(values, np.flatnonzero(np.isinf(values)))
    coded = pc.fill_null(cells.cast(pa.string()), "").combine_chunks().dictionary_encode()
    codes = coded.indices.to_numpy()
    texts = [_plain(text) for text in tidy(coded.dictionary).to_pylist()]
    filled = np.array([text not in MISSING for text in texts])[codes]
    point = np.array([_value(text, _POINT, ",") for text in texts])[codes]
    comma = np.array([_value(text, _COMMA, ".") for text in texts])[codes]

    values = comma if np.isnan(comma).sum() < np.isnan(point).sum() else point
    if any("," in text for text in texts) and (np.isnan(point) == np.isnan(comma)).all():
        differ = np.flatnonzero(np.abs(point - comma) > 0)
        if len(differ):
            return Numbers(values, differ, problem="may have a decimal comma or a thousands mark")
    bad = filled & ~np.isfinite(values)
    dates = np.array([bool(_DATE.match(text)) for text in texts])[codes] & bad
    numeric = 2 * (bad & ~dates).sum() <= filled.sum()
    problem = "is not a number or a date like 2024-01-31" if dates.any() else "is not a number"
    return Numbers(values, np.flatnonzero(bad), bool(numeric), problem)


def _cast(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, for a column of plain numbers and empty cells."""
    if pa.types.is_temporal(cells.type) or pa.types.is_binary(cells.type):
        return None
    with suppress(pa.ArrowInvalid):
        return pc.cast(cells, pa.float64(), safe=False).to_numpy()
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()).to_numpy()
    return None


def _points_for_thousands(cells: pa.ChunkedArray, values: np.ndarray) -> np.ndarray:
    """The rows like ``1.200`` beside ``900``: decimals would be ``1.2``, or else ``900.000``."""

    def like(pattern: str, some: pa.ChunkedArray) -> np.ndarray:
        return pc.match_substring_regex(some, f"^-?({pattern})$").to_numpy()

    either = r"\d{0,3}|[1-9]\d{0,2}\.\d{3}"
    possible = cells.type == pa.string() and not cells.null_count and (np.abs(values) >= 10).any()
    if possible and like(either, cells[:100]).all() and like(either, cells).all():
        return np.flatnonzero(like(r".*\..*0", cells) & like(r"\d\d+", cells).any())
    return np.empty(0, np.int64)


def _plain(text: str) -> str:
    if len(text) > 64:  # Prose, which is not worth a closer look.
        return "text"
    return _DECORATION.sub("", unicodedata.normalize("NFKC", text).lower().replace("−", "-"))


def _value(text: str, style: re.Pattern[str], group: str) -> float:
    try:
        if style.fullmatch(text):
            return float(text.replace(group, "").replace(",", "."))
        if text[4:5] == "-":
            moment = datetime.fromisoformat(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
    except ValueError:
        pass
    return _TRUTH.get(text, np.nan)
