"""What running kernels on torch's OpenMP threads gains over the two portable ways.

python -m benchmarks.threads --threads 2

A round is a product of torch's and then a sparse product of ours, as in a step of training.
"""

import argparse
from statistics import quantiles
from unittest import mock

import numba
import numpy as np
import torch

from benchmarks.harness import report, timed
from pyg_planetoid.kernels.cpu import threads
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

WIDTH, DEGREE, PIECES = 64, 16, 16


@jit
def rows(begin, end, col, dense, out):
    for i in range(begin, end):
        for j in range(dense.shape[1]):
            out[i, j] = 0
        for k in col[i]:
            for j in range(dense.shape[1]):
                out[i, j] += dense[k, j]


@numba.njit(parallel=True)
def with_prange(col, dense, out):
    for piece in numba.prange(PIECES):
        rows(len(col) * piece // PIECES, len(col) * (piece + 1) // PIECES, col, dense, out)


def measure(size: int, way: str, rounds: int) -> list[float]:
    col = np.random.default_rng(0).integers(size, size=(size, DEGREE))
    x, weight = torch.randn(size, WIDTH), torch.randn(WIDTH, WIDTH)
    dense, out = torch.empty_like(x), np.empty((size, WIDTH), np.float32)
    kernel = {
        "one thread": lambda: rows(0, size, col, dense.numpy(), out),
        "prange": lambda: with_prange(col, dense.numpy(), out),
    }.get(way, lambda: parallel_for(rows, size, col, dense, out, grain=64))

    def step() -> None:
        torch.mm(x, weight, out=dense)
        kernel()

    with mock.patch.object(threads, "_FORK", threads._FORK if way == "OpenMP" else None):
        return [1e6 * timed(step) for _ in range(rounds + 3)][3:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    count = parser.parse_args().threads
    numba.set_num_threads(count)
    torch.set_num_threads(count)
    table = []
    for size, rounds in [(512, 100), (4096, 40), (131_072, 4)]:
        times: dict[str, list[float]] = {}
        for way in ["one thread", "OpenMP", "thread pool", "prange"] * 5:
            times.setdefault(way, []).extend(measure(size, way, rounds))
        for way, found in times.items():
            quartiles = dict(zip(["q1 µs", "median µs", "q3 µs"], quantiles(found), strict=True))
            table.append({"rows": size, "way": way} | {k: round(v) for k, v in quartiles.items()})
    print(f"Numba {numba.__version__}, threading layer {numba.threading_layer()}")
    report("threads", table)


if __name__ == "__main__":
    main()
