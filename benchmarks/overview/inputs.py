"""The inputs by name. Each is made once in a run, and kept in the run's folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch
from torch_geometric.data import Data
from torch_geometric.utils import remove_self_loops, to_undirected

from benchmarks import datasets
from benchmarks.walk_tools import power_law


def exists(name: str, folder: Path) -> bool:
    return (folder / f"{name}.pt").exists()


def load(name: str, folder: Path) -> Any:
    """A graph, or a folder of files."""
    if not exists(name, folder):
        (folder / name).mkdir(exist_ok=True)
        torch.save(MAKERS[name](folder / name), folder / f"{name}.pt")
    return torch.load(folder / f"{name}.pt", weights_only=False)


def undirected(name: str) -> Data:
    """A published graph without self-loops, its edges in random order, its classes without gaps."""
    data = datasets.load(name)
    edges = to_undirected(remove_self_loops(data.edge_index)[0])
    data.edge_index = edges[:, torch.randperm(edges.size(1))]
    data.y = data.y.unique(return_inverse=True)[1] - int(data.y.min() < 0)
    return data


def mentions(num_nodes: int) -> Data:
    from benchmarks.mentions import mention_graph  # It imports the kernels.

    return mention_graph(num_nodes)


def typed(name: str) -> Any:
    from benchmarks.typed import load

    return load(name)


def papers(count: int) -> dict:
    from benchmarks.metapaths import bibliography

    return bibliography(count)


def planted(num_nodes: int, num_classes: int = 8) -> Data:
    """Five edges a node, 60% of them inside a class; 32 noisy features; 1% of the labels."""
    y = torch.arange(num_nodes) % num_classes
    source, target = torch.randint(num_nodes, (2, 5 * num_nodes))
    target = target.where(torch.rand(len(target)) < 0.45, target - y[target] + y[source])
    x = torch.randn(num_nodes, 32) + 0.25 * torch.randn(num_classes, 32)[y]
    known = torch.arange(num_nodes) < num_nodes // 100
    edge_index = to_undirected(torch.stack([source, target]))
    return Data(x, edge_index, y=y, train_mask=known, test_mask=~known)


def files(data: Data, folder: Path, numbers: np.ndarray | None = None) -> Path:
    """Writes a graph as a user would have it, and the test labels to ``truth.csv``."""
    if numbers is None:
        numbers = np.random.default_rng(0).choice(10**9, data.num_nodes, replace=False)
    names = pa.array([f"user_{number:x}" for number in [0, *numbers[1 : data.num_nodes].tolist()]])

    def write(name: str, columns: dict[str, Any]) -> None:
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv", options)

    source, target = data.edge_index[:, data.edge_index[0] <= data.edge_index[1]].numpy()
    write("edges", {"source": names.take(source), "target": names.take(target)})
    for name, key in (("labels", "train_mask"), ("truth", "test_mask")):
        if key in data:
            labels = [f"class_{c}" for c in data.y[data[key]].tolist()]
            write(name, {"node": names.filter(data[key].numpy()), "label": labels})
    if data.x is not None and data.x.layout == torch.strided:
        columns = data.x.T.double().round(decimals=3).numpy()
        write("features", {"node": names} | {f"x{i}": c for i, c in enumerate(columns)})
    return folder


def with_models(data: Data, folder: Path) -> Path:
    """The files, and the model that each side learns from their first 20,000 nodes."""
    from benchmarks.overview.scripts import features
    from pyg_planetoid import build_model, fit, read_graph, save

    files(data.subgraph(torch.arange(data.num_nodes) < 20_000), folder)
    features.train(folder)
    graph = read_graph(
        folder / "edges.csv", labels=folder / "labels.csv", features=folder / "features.csv"
    )
    model = build_model("planetoid-i", graph)
    fit(model, graph, seed=0)
    save(model, folder / "model.safetensors", graph)
    return files(data, folder)


def with_run(data: Data, folder: Path) -> Path:
    """The files, and ``auto`` as fitted before their last hundred nodes came."""
    from pyg_planetoid import build_model, fit, read_graph, save

    numbers = np.random.default_rng(0).choice(10**9, data.num_nodes, replace=False)
    files(data.subgraph(torch.arange(data.num_nodes - 100)), folder, numbers)
    graph = read_graph(
        folder / "edges.csv", labels=folder / "labels.csv", features=folder / "features.csv"
    )
    fit(model := build_model("auto", graph), graph, seed=0)
    save(model, folder / "model.safetensors")
    return files(data, folder, numbers)


def vectors(num_rows: int) -> torch.Tensor:
    """Vectors of 128 numbers, around 100 centres."""
    return torch.randn(100, 128)[torch.randint(100, (num_rows,))] + torch.randn(num_rows, 128)


def vector_file(num_rows: int, folder: Path) -> Path:
    from pyg_planetoid.io.vectors import write_vectors

    names = [f"user_{row}" for row in range(num_rows)]
    write_vectors(folder / "vectors.txt", names, vectors(num_rows).numpy())
    return folder


MAKERS: dict[str, Callable[[Path], Any]] = {
    "Cora": lambda _: undirected("Cora"),
    "NELL": lambda _: undirected("nell.0.1"),
    "arxiv": lambda _: undirected("arxiv"),
    "mentions": lambda _: mentions(100_000),
    "power law": lambda _: power_law(1_000_000, 10_000_000),
    "planted": lambda _: planted(50_000),
    "acm": lambda _: typed("acm"),
    "freebase": lambda _: typed("freebase"),
    "10k papers": lambda _: papers(10_000),
    "1M papers": lambda _: papers(1_000_000),
    "20k rows": lambda _: planted(20_000),
    "2k vectors": lambda _: vectors(2_000),
    "30k vectors": lambda _: vectors(30_000),
    "Cora files": lambda folder: files(undirected("Cora"), folder),
    "NELL files": lambda folder: files(undirected("nell.0.1"), folder),
    "planted files": lambda folder: files(planted(50_000), folder),
    "Cora run": lambda folder: with_run(undirected("Cora"), folder),
    "planted run": lambda folder: with_run(planted(50_000), folder),
    "10M-line file": lambda folder: files(power_law(1_000_000, 20_000_000), folder),
    "Cora table": lambda folder: with_models(undirected("Cora"), folder),
    "500k-row table": lambda folder: with_models(planted(500_000), folder),
    "2k-vector file": lambda folder: vector_file(2_000, folder),
    "100k-vector file": lambda folder: vector_file(100_000, folder),
}
