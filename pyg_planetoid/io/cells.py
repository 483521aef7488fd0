"""Text and numbers, as people write them in the cells of a table."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyg_planetoid.io.dates import ORDERS, days, is_date, lacks_century, possible_orders

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "--", "?"})

#: What settles a column of numbers or dates that can be read in two ways.
STYLES = ("decimal-point", "decimal-comma", *ORDERS)

_NUMBER = r"[+-]?(?=[.,]?\d)([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)({point}\d*)?(e[+-]?\d+)?"
_POINT = re.compile(_NUMBER.format(group=",", point=r"\."))
_COMMA = re.compile(_NUMBER.format(group=r"\.", point=","))
_CURRENCY = r"(?:[a-z]{0,2}\$|[¢£¥฿\u20a0-\u20bf])"
_SIGN = re.compile(f"{_CURRENCY}|%")
_DECORATION = re.compile(
    rf"(^|(?<=^[(+-])){_CURRENCY} *| *({_SIGN.pattern})(?=\)?$)|(?<=\d)[ '](?=\d{{3}}\b)"
)
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY} *-|- *{_CURRENCY}")
_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]*\d)-")
_UNIT = re.compile(r"[+-]?[\d.,]*\d( [^\W\d]{1,4})")
# How pandas and numpy.savetxt write a whole number that they hold as a float.
_WHOLE = r"^\s*(-?\d+\.0+|-?\d\.\d{6,}e\+\d\d)?\s*$"
_EITHER = "may have a decimal {} or a thousands mark"
_TRUTH = {"true": 1.0, "false": 0.0}
_TYPOGRAPHY = str.maketrans("‘’“”‐–—−", "''\"\"----")


def fold(text: str) -> str:
    """``text`` without the differences that people do not mean: case, width, spacing, and the
    quotes and dashes of a word processor.
    """
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY).split())


def is_number(cell: str) -> bool:
    return bool(_POINT.fullmatch(cell.lower()) or _COMMA.fullmatch(cell.lower()))


def tidy(cells: pa.Array) -> pa.Array:
    """Drops padding, and the apostrophe that keeps a spreadsheet from seeing a formula."""
    cells = pc.replace_substring_regex(cells, r"""^\s+"(.*)"\s*$|^'([=+@-].*)""", r"\1\2")
    cells = pc.replace_substring_regex(cells, "[\u00a0\u2000-\u200a\u202f\u3000]", " ")
    return pc.utf8_trim_whitespace(pc.utf8_trim(cells, "\0\u200b\u200e\u200f\u2060\ufeff"))


def whole_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of nothing but floats like ``7.0`` as ``7``, and any other as it is."""
    for some in cells[:20], cells:
        if not pc.all(pc.match_substring_regex(some, _WHOLE)).as_py():
            return cells
    trimmed = pc.utf8_trim_whitespace(cells)
    if not pc.any(pc.match_substring(trimmed, "e")).as_py():
        return pc.replace_substring_regex(trimmed, r"\.0+$", "")
    with suppress(pa.ArrowInvalid):
        values = pc.if_else(pc.equal(trimmed, ""), None, trimmed).cast(pa.float64())
        return values.cast(pa.int64()).cast(pa.string()).fill_null("")
    return cells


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
        style: The order of day and month, where the dates need one.
        settled_by: The styles that would each make the bad cells good.
        are_dates: Whether the values are days since 1970.
    """

    values: np.ndarray
    bad: np.ndarray
    numeric: bool = True
    problem: str = "is not a number"
    style: str | None = None
    settled_by: tuple[str, ...] = ()
    are_dates: bool = False


def parse_numbers(cells: pa.ChunkedArray, style: str | None = None) -> Numbers:
    """Reads decimal points or commas, thousands, true and false, and dates (as days).

    Args:
        style: One of ``STYLES``, for a column that does not tell its own.
    """
    if pa.types.is_nested(cells.type) or cells.type in (pa.binary(), pa.large_binary()):
        return Numbers(np.full(len(cells), np.nan), np.arange(len(cells)), numeric=False)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        moments = cells.cast(pa.timestamp("ms", getattr(cells.type, "tz", None)), safe=False)
        count = moments.cast(pa.int64()).to_numpy() / 86_400_000
        return Numbers(count, np.empty(0, np.int64), are_dates=True)
    if (style != "decimal-comma" or cells.type != pa.string()) and (
        values := _cast(cells)
    ) is not None:
        if style != "decimal-point" and len(rows := _points_for_thousands(cells, values)):
            return Numbers(values, rows, problem=_EITHER.format("point"), settled_by=STYLES[:2])
        return Numbers(values, np.flatnonzero(np.isinf(values)))
    coded = pc.fill_null(cells.cast(pa.string()), "").combine_chunks().dictionary_encode()
    codes = coded.indices.to_numpy()
    # Prose is not worth a closer look.
    written = [fold(t) if len(t) <= 64 else "text" for t in tidy(coded.dictionary).to_pylist()]
    texts = _without_unit(list(map(_plain, written)))
    filled = np.array([text not in MISSING for text in texts])[codes]
    dates = np.array([is_date(text) for text in texts])[codes]
    if 2 * dates.sum() > filled.sum():
        return _parse_dates(texts, codes, filled, style if style in ORDERS else None)
    point = np.array([_value(text, _POINT, ",") for text in texts])[codes]
    comma = np.array([_value(text, _COMMA, ".") for text in texts])[codes]

    values = comma if np.isnan(comma).sum() < np.isnan(point).sum() else point
    if (np.isnan(point) == np.isnan(comma)).all():
        differ = np.flatnonzero(np.abs(point - comma) > 0)
        if style == "decimal-comma":
            values = comma
        elif len(differ) and style != "decimal-point" and any("," in text for text in texts):
            return Numbers(values, differ, problem=_EITHER.format("comma"), settled_by=STYLES[:2])
        elif style != "decimal-point":
            plain = pa.chunked_array([["" if t in MISSING else t for t in texts]], "string")
            if len(rows := _points_for_thousands(plain.take(codes), values)):
                return Numbers(values, rows, problem=_EITHER.format("point"), settled_by=STYLES[:2])
    bad = filled & ~np.isfinite(values)
    if not bad.any() and len(rows := _other_signs(written, codes, values)):
        return Numbers(values, rows, problem="differs from other cells in its currency or % sign")
    return Numbers(values, np.flatnonzero(bad), bool(2 * bad.sum() <= filled.sum()))


def decimal_style(columns: list[pa.ChunkedArray]) -> str | None:
    """The decimal mark that the top of a table shows beyond doubt, if it shows only one."""
    tops = [chunk for c in columns[:200] if c.type == pa.string() for chunk in c[:100].chunks]
    cells, found = pa.chunked_array(tops, pa.string()), []
    for style, group, mark in ("decimal-point", ",", r"\."), ("decimal-comma", r"\.", ","):
        sure = rf"^\s*-?(\d{{1,3}}({group}\d{{3}})+{mark}\d+|\d+{mark}(\d\d?|\d{{4,}}))\s*$"
        found += [style] * bool(pc.any(pc.match_substring_regex(cells, sure)).as_py())
    return found[0] if len(found) == 1 else None


def _parse_dates(
    texts: list[str], codes: np.ndarray, filled: np.ndarray, order: str | None
) -> Numbers:
    if len(rows := np.flatnonzero(np.array(list(map(lacks_century, texts)))[codes])):
        problem = "has a two-digit year whose century is open, unlike a date like 2024-01-31"
        return Numbers(np.full(len(codes), np.nan), rows, problem=problem)
    orders = possible_orders(texts)
    order = orders[0] if len(orders) == 1 else order
    values = np.array([days(text, order) for text in texts])[codes]
    if orders and order is None:
        rows = np.flatnonzero(np.array([bool(possible_orders([text])) for text in texts])[codes])
        problem = "leaves the order of day, month and year open, unlike a date like 2024-01-31"
        return Numbers(values, rows, problem=problem, settled_by=ORDERS)
    bad = np.flatnonzero(filled & np.isnan(values))
    problem = "is not a date like 2024-01-31 09:30+01:00"
    return Numbers(values, bad, problem=problem, style=order, are_dates=True)


def _cast(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, for a column of plain numbers and empty cells."""
    if pa.types.is_temporal(cells.type):
        return None
    with suppress(pa.ArrowInvalid):
        return pc.cast(cells, pa.float64(), safe=False).to_numpy()
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()).to_numpy()
    return None


def _points_for_thousands(cells: pa.ChunkedArray, values: np.ndarray) -> np.ndarray:
    """The rows like ``1.200`` beside ``900``: decimals would be ``1.2``, or else ``900.000``."""

    def like(pattern: str, some: pa.ChunkedArray) -> np.ndarray:
        return pc.match_substring_regex(some.fill_null(""), f"^-?({pattern})$").to_numpy()

    either = r"\d{0,3}|[1-9]\d{0,2}\.\d{3}"
    possible = cells.type == pa.string() and (np.abs(values) >= 10).any()
    if possible and like(either, cells[:100]).all() and like(either, cells).all():
        return np.flatnonzero(like(r".*\..*0", cells) & like(r"\d\d+", cells).any())
    return np.empty(0, np.int64)


def _other_signs(written: list[str], codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows like ``€5`` among dollars, or ``0.5`` among percentages."""
    signs = np.array([match[0] if (match := _SIGN.search(text)) else "" for text in written])[codes]
    rows = np.flatnonzero((np.abs(values) > 0) & ((signs != "") | (signs == "%").any()))
    return rows[signs[rows] != signs[rows[:1]]]


def _plain(text: str) -> str:
    text = "0" if _ACCOUNTING_ZERO.fullmatch(text) else _DECORATION.sub("", text)
    return f"-{match[1] or match[2]}" if (match := _NEGATIVE.fullmatch(text)) else text


def _without_unit(texts: list[str]) -> list[str]:
    """``12 kg`` as ``12``, if no cell has another unit."""
    units = {match[1] for text in texts if (match := _UNIT.fullmatch(text))}
    return [text.removesuffix(*units) for text in texts] if len(units) == 1 else texts


def _value(text: str, style: re.Pattern[str], group: str) -> float:
    if style.fullmatch(text):
        return float(text.replace(group, "").replace(",", "."))
    return _TRUTH.get(text, np.nan)
