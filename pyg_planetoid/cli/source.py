"""The graph and the model that a command's options name."""

import contextlib
import sys
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.cli.console import Console
from pyg_planetoid.io.edges.archive import name_classes
from pyg_planetoid.io.read_graph import read_features, read_graph
from pyg_planetoid.io.saved_model import load
from pyg_planetoid.io.sources import NETWORKS, split_part, suffix
from pyg_planetoid.runtime.paths import reading


def open_graph(
    console: Console,
    *,
    edges: dict[Any, list[Path]],
    dataset: str | None,
    root: Path,
    no_weights: bool,
    needs_labels: bool = True,
    model: Any = None,
    **files: Any,
) -> Any:
    """Reads the graph, and says what it holds. With ``model``, in that model's encoding."""
    if dataset and (edges or files["labels"] or files["features"]):
        raise ValueError("--dataset brings its own edges, labels and features; give it or files")
    if dataset and files["directed"]:
        raise ValueError("--dataset brings undirected edges; leave out --directed")
    if dataset:
        data = _benchmark(dataset, root)
    elif edges:
        if needs_labels and not (files["labels"] or files["label_column"]):
            files["labels"] = [path for path in edges.get((), ()) if suffix(path) in NETWORKS]
        data = read_graph(edges, weighted=not no_weights, model=model, **files)
    else:
        raise ValueError("name a graph with --edges FILE, or a benchmark with --dataset Cora")
    if needs_labels and not any("y" in store for store in data.node_stores):
        raise ValueError("there are no labels; give --labels FILE, or --label-column NAME")
    console.say(_describe(data, files["directed"]))
    return data


def open_features(model: Any, *, features: Any, **source: Any) -> Data:
    """Reads new nodes that come without edges."""
    options = {key: source[key] for key in ("node_column", "header", "encoding") if key in source}
    return read_features(features, model, **options)


def title(source: dict[str, Any]) -> str:
    """What to call the graph."""
    files = (split_part(p.expanduser())[0] for paths in source["edges"].values() for p in paths)
    return source["dataset"] or ", ".join(file.name for file in dict.fromkeys(files))


def open_model(path: Path, device: torch.device) -> Any:
    try:
        return load(path, device=device)
    except TypeError as error:
        raise ValueError(f"{error}, which only Python can give") from None


def _benchmark(name: str, root: Path) -> Data:
    from torch_geometric.datasets import Planetoid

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


def _describe(data: Any, directed: bool) -> str:
    if not isinstance(data, HeteroData):
        parts = [f"{data.num_nodes:,} nodes", _edges(data, directed, mirrored=not directed)]
        return f"Read {', '.join(parts + _features(data))}."
    lines = [
        ", ".join([f"{store.num_nodes:,} {kind} nodes", *_features(store)])
        for kind, store in data.node_items()
    ]
    for (one, relation, other), store in data.edge_items():
        if directed or not relation.startswith("rev_"):
            count = _edges(store, directed, mirrored=not directed and one == other)
            lines.append(f"{count} {one}:{relation}:{other}")
    return "\n  ".join(["Read types of node that keep their ids apart:", *lines])


def _edges(store: Any, directed: bool, mirrored: bool) -> str:
    source, target = store.edge_index
    count = int((source <= target).sum()) if mirrored else len(source)
    return (
        f"{count:,} {'un' * (not directed)}directed{' weighted' * ('edge_weight' in store)} edges"
    )


def _features(store: Any) -> list[str]:
    if "x" not in store:
        return []
    if "feature_encoding" not in store:
        return [f"{store.x.size(1):,} features"]
    columns = store.feature_encoding["columns"]
    kinds = [f"{n:,} {kind}" for kind, n in Counter(c["kind"] for c in columns).items()]
    named = [f"{column['name']}: {column['kind']}" for column in columns]
    detail = ", ".join(named) if len(named) <= 12 else ", ".join(kinds) + " columns"
    return [f"{store.x.size(1):,} features ({detail})"]
