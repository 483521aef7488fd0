"""Races the cases, and keeps their rows."""

import tempfile
import time
from pathlib import Path

from benchmarks.overview import files, methods, results, sampling, vectors, workflows
from benchmarks.overview.case import Case
from benchmarks.overview.measure import WARM_UP_BELOW, Bench, Outcome

CASES = [*sampling.CASES, *vectors.CASES, *methods.CASES, *workflows.CASES, *files.CASES]
#: Public names that no case times.
NOT_TIMED = dict.fromkeys(
    ("Context", "Doubts", "Explanation", "History", "Smoothing"), "a record, which does no work"
)
OUR_LIMIT = 90
#: Past its case's patience, a peer is stopped at this many times our time.
PEER_FACTOR = 2.5


def race(bench: Bench, case: Case, name: str) -> results.Row:
    ours = bench.measure(case.ours, name, OUR_LIMIT)
    limit = max(case.patience, PEER_FACTOR * (0 if ours.stopped else ours.seconds or 0))
    peers: dict[str, Outcome] = {}
    for peer, side in case.peers.items():
        peers[peer] = outcome = bench.measure(side, name, limit)
        if not outcome.problem:  # The next one matters only if it is quicker, once warm.
            limit = min(limit, outcome.seconds + WARM_UP_BELOW)
    return results.to_row(ours, peers)


def run(cases: list[Case], sizes: list[str], threads: int, path: Path) -> None:
    """Writes each row to ``path`` as it finishes."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), threads)
        for case in cases:
            for size, name in zip(results.SIZES, case.inputs, strict=False):
                if size in sizes:
                    row = race(bench, case, name)
                    row |= {"feature": case.name, "size": size, "input": name}
                    results.record(path, row, [known.name for known in CASES])
                    print(f"{time.perf_counter() - started:4.0f} s {results.table_line(row)}")
