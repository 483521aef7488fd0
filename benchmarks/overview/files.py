"""Users' files, saved models and the commands."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

import pyg_planetoid as ours
from benchmarks.overview.case import Case, Command, Job
from benchmarks.overview.scripts import embed, tables

LABELLED = ("Cora files", "planted files")
RUNS = ("Cora run", "planted run")
TABLES = ("Cora table", "500k-row table")
MODELS = ("Cora", "power law")


def read_graph(folder: Path) -> Job:
    return Job(partial(ours.read_graph, folder / "edges.csv"))


def pandas_graph(folder: Path) -> Job:
    return Job(partial(tables.read_edges, folder / "edges.csv"))


def read_frame(folder: Path) -> Job:
    return Job(partial(ours.read_graph, pd.read_csv(folder / "edges.csv")))


def pandas_frame(folder: Path) -> Job:
    return Job(partial(tables.number_edges, pd.read_csv(folder / "edges.csv")))


def read_features(folder: Path) -> Job:
    return Job(partial(ours.read_features, folder / "features.csv", ours.load(folder)))


def pandas_features(folder: Path, engine: str) -> Job:
    def run() -> Any:
        table = pd.read_csv(folder / "features.csv", engine=engine)
        return table.pop("node").tolist(), np.ascontiguousarray(table.to_numpy(np.float32))

    return Job(run)


def write_model(data: Data, write: Callable[[Any, Path], None]) -> Job:
    """A table of 128 numbers a node. Both sides wait until it is on the disk."""
    model, path = ours.DeepWalk(data.num_nodes), Path(tempfile.mkdtemp(), "model")
    model.table.uniform_()
    return Job(lambda: write(model, path) or path)


def read_model(data: Data, write: Callable[[Any, Path], None], read: Callable) -> Job:
    return Job(partial(read, write_model(data, write).run()))


def save(model: Any, path: Path) -> None:
    ours.save(model, path)


def load(path: Path) -> Any:
    return ours.load(path)


def torch_save(model: Any, path: Path) -> None:
    with path.open("wb") as file:
        torch.save(model.state_dict(), file)
        os.fsync(file.fileno())


def labels_right(folder: Path) -> float:
    found, truth = (pd.read_csv(folder / name) for name in ("out/predictions.csv", "truth.csv"))
    both = truth.merge(found, on="node")
    return float((both["label_x"] == both["label_y"]).sum() / len(truth))


def vectors_right(folder: Path) -> float:
    z = pd.read_csv(folder / "vectors.txt", sep=" ", skiprows=1, header=None, index_col=0)
    known, truth = (pd.read_csv(folder / name) for name in ("labels.csv", "truth.csv"))
    both = pd.concat([known, truth])
    is_known = np.arange(len(both)) < len(known)
    rows = z.reindex(both["node"], fill_value=0).to_numpy()
    return embed.accuracy(rows, both["label"].to_numpy(), is_known, ~is_known)


def command(line: str, score: Any = None, cold: bool = False) -> Command:
    return Command(f"-m pyg_planetoid.cli {line}", score, cold)


def script(line: str, score: Any = None) -> Command:
    return Command(f"-m benchmarks.overview.scripts.{line}", score)


_FILES = "--edges edges.csv --labels labels.csv --features features.csv"
_TRAIN = f"train {_FILES} --folds 0 --out out"
_GCN = {"pandas, PyG GCN": script("gcn train", labels_right)}

CASES = [
    Case(
        "read_graph",
        "read_graph",
        ("Cora files", "10M-line file"),
        read_graph,
        {"pandas, NumPy": pandas_graph},
        patience=10,
    ),
    Case(
        "read_graph, from a frame",
        "",
        ("Cora files", "10M-line file"),
        read_frame,
        {"pandas, NumPy": pandas_frame},
        patience=10,
    ),
    Case(
        "read_features",
        "read_features",
        TABLES,
        read_features,
        {
            "pandas on pyarrow": partial(pandas_features, engine="pyarrow"),
            "pandas": partial(pandas_features, engine="c"),
        },
    ),
    Case(
        "save",
        "save",
        MODELS,
        partial(write_model, write=save),
        {"torch.save": partial(write_model, write=torch_save)},
    ),
    Case(
        "load",
        "load",
        MODELS,
        partial(read_model, write=save, read=load),
        {"torch.load": partial(read_model, write=torch_save, read=torch.load)},
    ),
    Case(
        "import",
        "",
        LABELLED[:1],
        Command("-m pyg_planetoid.train.api"),
        {"PyG": Command("-c __import__('torch_geometric')")},
    ),
    Case("command train", "train", LABELLED, command(_TRAIN, labels_right), _GCN, patience=30),
    Case("command train, first run", "", LABELLED[:1], command(_TRAIN, labels_right, True), _GCN),
    Case(
        "command predict",
        "predict",
        TABLES,
        command(
            "predict --model . --features features.csv --out out/predictions.csv", labels_right
        ),
        {"pandas, scikit-learn": script("features", labels_right)},
    ),
    Case(
        "command predict, 100 new nodes",
        "",
        RUNS,
        command(f"predict --model . {_FILES} --out out/predictions.csv", labels_right),
        {"pandas, PyG GCN, trained again": _GCN["pandas, PyG GCN"]},
        patience=30,
    ),
    Case("command suggest", "suggest", RUNS, command(f"suggest --model . {_FILES}")),
    Case("command explain", "explain", RUNS, command(f"explain --model . {_FILES} user_0")),
    Case(
        "command compare",
        "compare",
        LABELLED,
        command(f"compare {_FILES} --models feat,relational,planetoid-t --seeds 1"),
        {"pandas, scikit-learn, PyG": script("gcn compare")},
    ),
    Case(
        "command embed",
        "embed",
        ("Cora files", "NELL files"),
        command("embed --edges edges.csv --out vectors.txt", vectors_right),
        {"pandas, gensim": script("embed", vectors_right)},
    ),
    Case(
        "command neighbors",
        "neighbors",
        ("2k-vector file", "100k-vector file"),
        command("neighbors --vectors vectors.txt user_0"),
        {"gensim": script("neighbors user_0")},
    ),
]
