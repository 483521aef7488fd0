"""Millions of nodes and several processes, on generated graphs of DIEL's and ogbn-products' shape.

    python -m benchmarks.scale [growth] [threads] [ranks] [products] [--methods NAME ...]

Each fit runs in a new process, whose peak memory includes torch and the graph. It needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data

from benchmarks import mentions
from benchmarks.harness import peak_memory, report
from benchmarks.products import PRODUCT_NODES, correct_and_smooth, product_graph
from pyg_planetoid import build_model, fit, predict, recall_at_k
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.train.method import METHODS

PLANETOID = ["planetoid-t", "planetoid-i", "planetoid-g"]
PEER = "MLP, CorrectAndSmooth"
SHARED_NODES = 1_000_000


def run(name: str, path: str) -> dict[str, Any]:
    """Fits and predicts, after a small fit that loads the kernels and starts the process group."""
    method = correct_and_smooth if name == PEER else partial(_ours, name)
    method(product_graph(3000) if "products" in path else mentions.mention_graph(3000))
    data = Data.from_dict(torch.load(path))
    started, used = time.perf_counter(), time.process_time()
    probabilities = method(data)
    result = {"seconds": time.perf_counter() - started, "GB": peak_memory(os.getpid()) / 1e3}
    if os.environ.get("OMP_WAIT_POLICY") == "passive":
        result["CPU seconds"] = time.process_time() - used
    result["accuracy"] = float(score(probabilities[data.test_mask], data.y[data.test_mask]))
    if "extraction" in data:
        result["recall at k"] = recall_at_k(probabilities, **data.extraction)
    return result


def _ours(name: str, data: Data) -> torch.Tensor:
    model = build_model(name, data)
    fit(model, data, seed=0)
    return predict(model, data)


class Graphs:
    """Saves each graph once, and runs methods on it."""

    def __init__(self, folder: Path, signal: float) -> None:
        self._folder, self._signal = folder, signal

    def run(self, name: str, graph: int | str, ranks: int = 0, **variables: str) -> dict[str, Any]:
        """With ``ranks``, under torchrun with that many processes of one thread."""
        path = self._folder / f"{graph}.pt"
        if not path.exists():
            torch.save(self._make(graph).to_dict(), path)
        command, environment = [sys.executable], dict(os.environ) | variables
        if ranks:
            command += ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
            environment |= _threads(1)
        command += ["-m", "benchmarks.scale", "--fit", name, str(path)]
        output = subprocess.check_output(command, env=environment, text=True)
        print(name, graph, ranks or "", output, end="", file=sys.stderr)
        return json.loads(output)

    def _make(self, graph: int | str) -> Data:
        if isinstance(graph, int):
            return mentions.mention_graph(graph, signal=self._signal)
        return product_graph(int(graph.removeprefix("products ")))


def growth(graphs: Graphs, methods: list[str] | None) -> Iterator[dict[str, Any]]:
    """A tenth of DIEL's size, and then all of it."""
    for name in methods or METHODS:
        small, large = (graphs.run(name, mentions.DIEL_NODES // part) for part in (10, 1))
        yield {"method": name} | large | _compared(small, "a tenth", large)


def threads(graphs: Graphs, methods: list[str] | None) -> Iterator[dict[str, Any]]:
    """One thread and two, at a tenth of DIEL's size, and the share of the work that is serial.

    For that, threads sleep while they wait. Of two, one then idles for as long as the work is
    serial, which is twice the wall-clock time less the CPU time.
    """
    graph = mentions.DIEL_NODES // 10
    for name in methods or ["planetoid-t"]:
        one, two = (graphs.run(name, graph, **_threads(count))["seconds"] for count in (1, 2))
        asleep = graphs.run(name, graph, **_threads(2), OMP_WAIT_POLICY="passive")
        share = 2 * asleep["seconds"] / asleep["CPU seconds"] - 1
        yield {"method": name, "one thread": one, "two threads": two, "serial share": share}


def ranks(graphs: Graphs, methods: list[str] | None) -> Iterator[dict[str, Any]]:
    """One rank, and two."""
    for graph in (SHARED_NODES, f"products {PRODUCT_NODES // 10}"):
        for name in methods or ["planetoid-t", "auto"]:
            one, two = (graphs.run(name, graph, count) for count in (1, 2))
            one.pop("recall at k", None)
            yield {"method": name, "graph": graph} | one | _compared(two, "two ranks", one)


def products(graphs: Graphs, methods: list[str] | None) -> Iterator[dict[str, Any]]:
    """A tenth of ogbn-products' shape beside the usual method, and then all of it."""
    tenth = f"products {PRODUCT_NODES // 10}"
    yield {"method": PEER, "graph": tenth} | graphs.run(PEER, tenth)
    for name in methods or ["planetoid-t"]:
        for graph in (tenth, f"products {PRODUCT_NODES}"):
            yield {"method": name, "graph": graph} | graphs.run(name, graph)


def _threads(count: int) -> dict[str, str]:
    return {f"{name}_NUM_THREADS": str(count) for name in ("OMP", "MKL", "OPENBLAS")}


def _compared(other: dict[str, Any], name: str, own: dict[str, Any]) -> dict[str, Any]:
    row = {f"{key}, {name}": other[key] for key in ("seconds", "GB", "accuracy")}
    return row | {f"{key}, ratio": own[key] / other[key] for key in ("seconds", "GB")}


def main() -> None:
    tables = {table.__name__: table for table in (growth, threads, ranks, products)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    parser.add_argument("--methods", nargs="+", choices=METHODS)
    parser.add_argument("--signal", type=float, default=mentions.SIGNAL)
    parser.add_argument("--fit", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.fit:
        result = run(*args.fit)
        if os.environ.get("RANK", "0") == "0":
            print(json.dumps(result))
        return
    suffix = "" if args.signal == mentions.SIGNAL else f"_signal_{args.signal}"
    with tempfile.TemporaryDirectory() as folder:
        graphs = Graphs(Path(folder), args.signal)
        for table in args.tables or tables:
            report(f"scale_{table}{suffix}", list(tables[table](graphs, args.methods)))


if __name__ == "__main__":
    main()
