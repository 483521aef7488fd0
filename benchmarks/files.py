"""How well ``train`` labels published files: ``python -m benchmarks.files``.

``PUBLISHED_ROOT`` holds the folders ``cora`` and ``email-eu-core`` as their authors published them.
"""

import csv
import os
import random
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean

import pandas as pd
from torch_geometric.nn import LabelPropagation

from benchmarks.harness import percent, report
from pyg_planetoid import read_graph
from pyg_planetoid.cli.main import main

PUBLISHED = Path(os.environ.get("PUBLISHED_ROOT", "data/as-published"))
CORA = ["--edges", PUBLISHED / "cora/cora.cites", "--features", PUBLISHED / "cora/cora.content"]
EMAIL = PUBLISHED / "email-eu-core/email-Eu-core.txt"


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
    with tempfile.TemporaryDirectory() as scratch:
        accuracy(Path(scratch))
