"""The rows in ``results/overview.csv``, and the table and the picture that show them."""

import csv
import re
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.overview.measure import Outcome

Row = dict[str, str]
SIZES = ("small", "large")
TARGET = 2
#: Accuracies that differ by less, in percent, count as equal.
TIE = 0.5
COLUMNS = (
    *("feature", "size", "input", "seconds", "MB", "accuracy"),
    *("peer", "peer seconds", "peer MB", "peer accuracy", "ratio", "other peers", "hardware"),
)
_TABLE = re.compile(r"(?<=<!-- overview -->\n).*(?=<!-- end of overview -->)", re.DOTALL)


def to_row(ours: Outcome, peers: dict[str, Outcome]) -> Row:
    """Sets ours beside the quickest peer. A ratio in brackets is at a lower accuracy."""
    ran = sorted((p for p in peers if not peers[p].problem), key=lambda p: peers[p].seconds)
    others = [f"{name}: {_time(peers[name])}" for name in peers if name not in ran[:1]]
    row = _cells(ours) | {"hardware": harness.hardware()}
    if not ran:
        return row | {"peer": "; ".join(others) or "none"}
    best = peers[ran[0]]
    row |= {f"peer {key}": value for key, value in _cells(best).items()}
    row |= {"peer": ran[0], "other peers": "; ".join(others)}
    if not ours.problem and not ours.stopped:
        ratio = "> " * best.stopped + _digits(best.seconds / ours.seconds)
        is_worse = ours.accuracy and best.accuracy and 100 * (best.accuracy - ours.accuracy) > TIE
        row["ratio"] = f"({ratio})" if is_worse else ratio
    return row


def read(path: Path) -> list[Row]:
    if not path.exists():
        return []
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def record(path: Path, row: Row, features: list[str]) -> None:
    """Replaces the row of this feature and size, and keeps the others that are still measured."""
    rows = {(r["feature"], r["size"]): r for r in [*read(path), row]}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows[f, s] for f in features for s in SIZES if (f, s) in rows)


def table_line(row: Row) -> str:
    def both(key: str) -> str:
        return " / ".join(filter(None, (row.get(key), row.get(f"peer {key}"))))

    cells = row["feature"], row["input"], row["peer"], both("seconds"), row.get("ratio", "")
    return f"| {' | '.join([*cells, both('MB'), both('accuracy')])} |"


def write_table(page: Path, rows: list[Row]) -> None:
    heading = [
        "| feature | input | best peer | seconds | ratio | peak MB | accuracy |",
        "|---" * 7 + "|",
    ]
    setting = "; ".join(sorted({row["hardware"] for row in rows}))
    text = "\n".join([f"Measured on: {setting}.\n", *heading, *map(table_line, rows), ""])
    page.write_text(_TABLE.sub(lambda _: text, page.read_text("utf-8")), "utf-8")


def draw(picture: Path, rows: list[Row]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    rows = [row for row in rows if row["ratio"]]
    features = list(dict.fromkeys(row["feature"] for row in rows))
    colors = dict(zip(SIZES, ("#f28522", "#2f6fdb"), strict=True))
    figure = Figure(figsize=(9, 1.3 + 0.21 * len(features)), layout="constrained")
    ax = figure.subplots()
    for row in rows:
        ratio, color = row["ratio"], colors[row["size"]]
        style = {"marker": ">" if ">" in ratio else "o", "mfc": "white" if "(" in ratio else color}
        ax.plot(float(ratio.strip("(> )")), features.index(row["feature"]), color=color, **style)
    ax.axvline(1, color="0.5", lw=0.8, zorder=1)
    ax.axvline(TARGET, color="#1fa774", ls="--", zorder=1)
    ax.set(xscale="log", ylim=(len(features) - 0.3, -0.7))
    ax.set_xlabel("the best peer's time, divided by ours")
    low, high = ax.get_xlim()
    ticks = [t for t in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200) if low <= t <= high]
    ax.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    ax.minorticks_off()
    ax.set_yticks(range(len(features)), features, fontsize=9)
    peers = [dict.fromkeys(r["peer"] for r in rows if r["feature"] == f) for f in features]
    names = ax.secondary_yaxis("right")
    names.set_yticks(range(len(features)), map(" / ".join, peers), fontsize=8, color="0.4")
    ax.grid(axis="y", color="0.92")
    keys = {f"{size} input": {"marker": "o", "color": color} for size, color in colors.items()}
    keys["at least: the peer was stopped"] = {"marker": ">", "color": "0.4"}
    keys["at a lower accuracy"] = {"marker": "o", "color": "0.4", "mfc": "white"}
    handles = [Line2D([], [], ls="", label=label, **style) for label, style in keys.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    figure.savefig(picture, dpi=110)


def _cells(outcome: Outcome) -> Row:
    peak = "> " * outcome.stopped + f"{outcome.peak:.0f}" if outcome.peak else ""
    accuracy = "" if outcome.accuracy is None else f"{100 * outcome.accuracy:.1f}"
    return {"seconds": _time(outcome), "MB": peak, "accuracy": accuracy}


def _time(outcome: Outcome) -> str:
    return outcome.problem or "> " * outcome.stopped + _digits(outcome.seconds, 3)


def _digits(value: float, count: int = 2) -> str:
    return np.format_float_positional(value, count, fractional=False, trim="-")
