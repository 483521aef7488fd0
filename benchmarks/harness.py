"""Timing, and the CSV files in benchmarks/results."""

import csv
import os
import platform
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean, median, pstdev
from typing import Any

import torch

RESULTS = Path(os.environ.get("BENCHMARK_RESULTS", Path(__file__).parent / "results"))


def timed(work: Callable[[], Any]) -> float:
    """Seconds that one call takes, with the GPU's queue drained before and after."""
    _drain()
    started = time.perf_counter()
    work()
    _drain()
    return time.perf_counter() - started


def median_time(work: Callable[[], Any], repeats: int = 5) -> float:
    """The median of ``repeats`` calls, after one that warms up."""
    work()
    return median(timed(work) for _ in range(repeats))


def peak_memory(pid: int) -> float | None:
    """The most MB that a process has held; ``None`` once it has ended."""
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) * 1024 / 1e6
    return None


def percent(values: Sequence[float]) -> str:
    return f"{100 * mean(values):.1f} ± {100 * pstdev(values):.1f}"


def hardware(device: str = "cpu") -> str:
    name = torch.cuda.get_device_name() if device.startswith("cuda") else platform.machine()
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def report(name: str, rows: Sequence[dict[str, Any]], device: str = "cpu") -> None:
    """Prints ``rows`` as a Markdown table and writes them to ``results/NAME.csv``."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[_format(row.get(column, "")) for column in columns] for row in rows]
    print(f"\n{name} ({hardware(device)})\n")
    for line in [columns, ["---"] * len(columns), *cells]:
        print(f"| {' | '.join(line)} |", flush=True)
    RESULTS.mkdir(parents=True, exist_ok=True)
    with (RESULTS / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        lines = [[*columns, "hardware"], *([*line, hardware(device)] for line in cells)]
        csv.writer(file, lineterminator="\n").writerows(lines)


def _format(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _drain() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
