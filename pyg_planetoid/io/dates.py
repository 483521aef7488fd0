"""Dates as people write them, in days since 1970."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

ORDERS = ("day-first", "month-first")
#: Two-digit years below this are of the 2000s, as in spreadsheets. The others are left open.
_OPEN_YEARS = 30

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_NUMBERED = re.compile(r"(\d\d?)([/-]|\.(?=\d\d\.|\d\.\d{4}))(\d\d?)\2(\d{4}|\d\d)\b")
_DATE = re.compile(
    rf"(\d{{4}}[./-](\d\d?|{_MONTH})[./-]\d\d?|\d\d?[./-]\d\d?[./-](\d{{4}}|\d\d)"
    rf"|{_DAY}[ /-]?{_MONTH},?[ /-]?(\d{{4}}|\d\d)|{_MONTH}[ -]({_DAY},?[ -])?\d{{4}})"
    r"(?P<time>,?[ t]\d\d?:\d\d[\d:.,]*( ?[ap]m)?)?(?P<zone> ?[+-][\d:]+)?(?P<rest>$| [a-z]+$)"
)
_NEEDLESS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=[\d ])(utc|gmt|z)(?=$|[+-]\d)")


def is_date(text: str) -> bool:
    """Whether ``text``, in lower case, is meant as a date."""
    return bool(_DATE.match(_bare(text)))


def lacks_century(text: str) -> bool:
    """Whether ``text`` is a date like ``05-may-65``, which may be of either century."""
    match = _DATE.match(_bare(text))
    return match is not None and _is_short(match[1]) and int(match[1][-2:]) >= _OPEN_YEARS


def possible_orders(texts: list[str]) -> list[str]:
    """The orders of day and month that fit dates like ``03/04/2024``. Empty if none needs one."""
    found = [match for text in texts if (match := _NUMBERED.match(_bare(text)))]
    if not any(match[1].zfill(2) != match[3].zfill(2) or _is_short(match[0]) for match in found):
        return []
    if any(int(match[3]) > 12 for match in found):
        return ["month-first"]
    full = [match for match in found if not _is_short(match[0])]  # 24.01.15 may be year-first.
    is_dotted = bool(full) and all(match[2] == "." for match in found)
    is_day = is_dotted or any(int(match[1]) > 12 for match in full)
    return ["day-first"] if is_day else list(ORDERS)


def days(text: str, order: str | None) -> float:
    """NaN for what is no date, goes against ``order``, or names a time zone other than UTC."""
    text = _bare(text)
    with suppress(ValueError, OverflowError):
        if text[4:5] == "-" and text[7:8] == "-":
            return _days(datetime.fromisoformat(text.upper()))
    if not (match := _DATE.match(text)) or match["rest"] or (match["zone"] and not match["time"]):
        return np.nan
    numbered = _NUMBERED.match(text)
    if not numbered and re.match(r"\d\d?\.\d", text):  # A version, such as 1.2.10.
        return np.nan
    if _is_short(match[1]):  # dateutil would choose the century by today's date.
        text = f"{match[1][:-2]}20{text[match.end(1) - 2 :]}"
    day_first = bool(numbered) and order == "day-first"
    with suppress(ValueError, OverflowError):
        moment = parser.parse(text, dayfirst=day_first, default=datetime(1970, 1, 1))
        if not numbered or moment.month == int(numbered[3 if day_first else 1]):
            return _days(moment)
    return np.nan


def _is_short(date: str) -> bool:
    return not re.search(r"\d{4}", date)


def _bare(text: str) -> str:
    return _NEEDLESS.sub("", text).strip()


def _days(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
