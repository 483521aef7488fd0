"""Users' files: how fast they load, how long the command takes, and how well it labels them.

    python -m benchmarks.files [load] [command] [accuracy]

``PUBLISHED_ROOT`` holds the folders ``cora`` and ``email-eu-core`` as their authors published them.
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from torch_geometric.nn import LabelPropagation

from benchmarks import datasets
from benchmarks.harness import percent, report, timed
from pyg_planetoid import read_graph
from pyg_planetoid.cli.main import main

PUBLISHED = Path(os.environ.get("PUBLISHED_ROOT", "data/as-published"))
CORA = ["--edges", PUBLISHED / "cora/cora.cites", "--features", PUBLISHED / "cora/cora.content"]
EMAIL = PUBLISHED / "email-eu-core/email-Eu-core.txt"

# The work of PyG's examples/gcn.py: 16 hidden units, 200 epochs, and scores after each. Its
# dropout on the dense input is left out, which makes it several times as fast.
GCN = """
import sys, torch
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCN
from torch_geometric.transforms import NormalizeFeatures

data = Planetoid(sys.argv[1], "Cora", transform=NormalizeFeatures())[0]
model = GCN(data.num_features, 16, 2, 7, dropout=0.5)
first, second = (layer.parameters() for layer in model.convs)
optimizer = torch.optim.Adam([{"params": first, "weight_decay": 5e-4}, {"params": second}], lr=0.01)
for epoch in range(200):
    optimizer.zero_grad()
    logits = model.train()(data.x, data.edge_index)
    torch.nn.functional.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
    optimizer.step()
    with torch.no_grad():
        right = model.eval()(data.x, data.edge_index).argmax(dim=1) == data.y
    print([right[mask].float().mean() for mask in (data.train_mask, data.val_mask, data.test_mask)])
"""


def load(folder: Path, num_edges: int = 10_000_000, repeats: int = 3) -> None:
    rows, path, draw = [], folder / "edges.csv", np.random.default_rng(0)
    for num_nodes in (100_000, 1_000_000):
        names = pa.array([f"user_{i:x}" for i in draw.choice(10**9, num_nodes, replace=False)])
        ends = {
            end: names.take(draw.integers(num_nodes, size=num_edges))
            for end in ("source", "target")
        }
        pyarrow.csv.write_csv(pa.table(ends), path, pyarrow.csv.WriteOptions(quoting_style="none"))
        readers = {
            "pandas.read_csv": partial(pd.read_csv, path),
            "read_graph": partial(read_graph, path),
            "read_graph, directed": partial(read_graph, path, directed=True),
        }
        # In turns, after a round that warms up.
        rounds = [list(map(timed, readers.values())) for _ in range(1 + repeats)][1:]
        seconds = np.median(rounds, axis=0)
        rows += [
            {"names": num_nodes, "reader": name, "seconds": taken, "ratio": taken / seconds[0]}
            for name, taken in zip(readers, seconds.tolist(), strict=True)
        ]
    report(f"files_load_pandas_{pd.__version__}", rows)


def command(folder: Path, repeats: int = 3) -> None:
    root, ours = datasets.location("Cora").parent, ["-m", "pyg_planetoid.cli"]
    labels = write_labels(folder, cora_sample(cora_classes(), 0))
    commands = {
        "--help": [*ours, "--help"],
        "train, Cora's files": [*ours, "train", *CORA, "--labels", labels, "--out", folder],
        "train --dataset Cora": [
            *ours,
            "train",
            "--dataset",
            "Cora",
            "--root",
            root,
            "--out",
            folder,
        ],
        "PyG's GCN example, without input dropout": ["-c", GCN, root],
    }
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}

    def seconds(arguments: list) -> float:
        line = [sys.executable, *map(str, arguments)]
        return timed(
            partial(subprocess.run, line, env=environment, check=True, capture_output=True)
        )

    first = seconds(commands["train, Cora's files"])
    rounds = zip(*(list(map(seconds, commands.values())) for _ in range(repeats)), strict=True)
    rows = [
        {"command": c, "seconds": median(times)} for c, times in zip(commands, rounds, strict=True)
    ]
    report(
        "files_command", [*rows, {"command": "train, Cora's files, first run", "seconds": first}]
    )


def accuracy(folder: Path, draws: int = 10) -> None:
    lines = EMAIL.with_name("email-Eu-core-department-labels.txt").read_text().splitlines()
    cora, email = cora_classes(), dict(line.split() for line in lines[1:])
    cases = {
        "Cora, 20 labels a class": (CORA, cora, partial(cora_sample, cora)),
        "email-Eu-core, a tenth of the labels": (
            ["--edges", EMAIL],
            email,
            lambda seed: random.Random(seed).sample(sorted(email.items()), len(email) // 10),
        ),
    }
    rows = []
    for name, (files, truth, sample) in cases.items():
        ours, peer = [], []
        for seed in range(draws):
            labels = write_labels(folder, sample(seed))
            line = ["train", *files, "--labels", labels, "--out", folder, "--folds", 0, "--json"]
            main(list(map(str, line)), standalone_mode=False)
            found = pd.read_csv(folder / "predictions.csv", dtype=str).query("source != 'given'")
            ours.append((found["label"] == found["node"].map(truth)).mean())
            peer.append(propagation_accuracy(files[1], labels, truth))
        scores = {"train": percent(ours), "worst draw": 100 * min(ours)}
        rows.append({"files": name, **scores, "label propagation": percent(peer)})
    report("files_accuracy", rows)


def propagation_accuracy(edges: Path, labels: Path, truth: dict[str, str]) -> float:
    """PyG's label propagation, at whichever of six settings scores best on the test labels."""
    data = read_graph(edges, labels=labels)

    def score(layers: int, alpha: float) -> float:
        spread = LabelPropagation(layers, alpha)(
            data.y.clamp(min=0), data.edge_index, data.train_mask
        )
        rows = zip(data.node_names, spread.argmax(dim=1), data.train_mask, strict=True)
        return mean(data.class_names[c] == truth[node] for node, c, known in rows if not known)

    return max(score(layers, alpha) for layers in (3, 50) for alpha in (0.5, 0.9, 0.99))


def cora_classes() -> dict[str, str]:
    lines = (PUBLISHED / "cora/cora.content").read_text().splitlines()
    return {cells[0]: cells[-1] for cells in map(str.split, lines)}


def cora_sample(truth: dict[str, str], seed: int) -> list[tuple[str, str]]:
    draw, classes = random.Random(seed), sorted(set(truth.values()))
    return [
        pair for c in classes for pair in draw.sample([p for p in truth.items() if p[1] == c], 20)
    ]


def write_labels(folder: Path, pairs: list[tuple[str, str]]) -> Path:
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(pairs)
    return folder / "labels.csv"


if __name__ == "__main__":
    parts = {"load": load, "command": command, "accuracy": accuracy}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
