"""CSV files that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from pyg_planetoid.io.cells import is_number


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def as_text(names: Iterable[str]) -> list[str]:
    """Puts an apostrophe before each name that a spreadsheet would run as a formula."""
    starts = ("=", "+", "-", "@", "\t", "\r")
    return [f"'{n}" if n.startswith(starts) and not is_number(n) else n for n in names]
