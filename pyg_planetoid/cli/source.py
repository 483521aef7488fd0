"""The graph, the model and the device that a command's options name."""

import contextlib
import os
import sys
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid

from pyg_planetoid.cli.console import Console
from pyg_planetoid.io.archive import name_classes
from pyg_planetoid.io.read_graph import read_graph
from pyg_planetoid.io.saved_model import load
from pyg_planetoid.io.sources import suffix
from pyg_planetoid.runtime.paths import reading


def open_graph(
    console: Console,
    *,
    edges: Path | None,
    dataset: str | None,
    root: Path,
    no_weights: bool,
    needs_labels: bool = True,
    **files: Any,
) -> Data:
    """Reads the graph, and says what it holds."""
    if dataset and (edges or files["labels"] or files["features"]):
        raise ValueError("--dataset brings its own edges, labels and features; give it or files")
    if dataset:
        data = _benchmark(dataset, root)
    elif edges:
        if needs_labels and suffix(edges) == ".graphml":
            files["labels"] = files["labels"] or edges
        data = read_graph(edges, weighted=not no_weights, **files)
    else:
        raise ValueError("name a graph with --edges FILE, or a benchmark with --dataset Cora")
    if needs_labels and data.y is None:
        raise ValueError("there are no labels; give --labels FILE, or --label-column NAME")
    console.say(_describe(data, files["directed"]))
    return data


def open_device(name: str) -> torch.device:
    if name == "cuda" and torch.distributed.is_torchelastic_launched():
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"--device {name} cannot be used: {str(error).splitlines()[0]}") from None
    return torch.device(name)


def open_model(path: Path, device: torch.device) -> Any:
    try:
        return load(path, device=device)
    except TypeError as error:
        raise ValueError(f"{error}, which only Python can give") from None


def tensors_on(data: Data, device: torch.device) -> Data:
    """A copy with the tensors alone; ``Data.to`` would visit each of the names."""
    tensors = {key: value for key, value in data.items() if isinstance(value, torch.Tensor)}
    return Data(num_nodes=data.num_nodes, **tensors).to(device)


def _benchmark(name: str, root: Path) -> Data:
    if not any((root / name / "raw").glob("ind.*")):
        try:  # PyG's download has no time limit.
            urllib.request.urlopen(f"{Planetoid.url}/ind.{name.lower()}.y", timeout=5).close()
        except OSError as error:
            raise OSError(
                f"{name} is not in {root}, and cannot be downloaded ({error}); give the folder "
                f"that holds {name}/raw with --root"
            ) from None
    with reading(root / name, "PyG's copy of the data set"), contextlib.redirect_stdout(sys.stderr):
        data = Planetoid(str(root), name)[0]
    data.node_names = list(map(str, range(data.num_nodes)))
    name_classes(data)
    return data


def _describe(data: Data, directed: bool) -> str:
    source, target = data.edge_index
    count = len(source) if directed else int((source <= target).sum())
    kind = ("directed" if directed else "undirected") + " weighted" * ("edge_weight" in data)
    parts = [f"{data.num_nodes:,} nodes", f"{count:,} {kind} edges"]
    if data.x is not None:
        parts.append(f"{data.x.size(1):,} features")
    if "feature_encoding" in data:
        columns = data.feature_encoding["columns"]
        kinds = [f"{n:,} {kind}" for kind, n in Counter(c["kind"] for c in columns).items()]
        named = [f"{column['name']}: {column['kind']}" for column in columns]
        parts[-1] += f" ({', '.join(named) if len(named) <= 12 else ', '.join(kinds) + ' columns'})"
    return f"Read {', '.join(parts)}."
