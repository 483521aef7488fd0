"""The tables of Yang, Cohen and Salakhutdinov (2016), with our figure beside each published one.

    python -m benchmarks.paper_tables [--methods NAME ...] [--graphs NAME ...] [--seeds N]

Each run replaces its own cells in the results file and keeps the others, so the tables can be
filled in pieces. ``--seeds 0`` prints them as they stand.
"""

import argparse
import copy
import csv
import time
from itertools import product
from statistics import median

import torch

from benchmarks import datasets, harness
from benchmarks.datasets import CITATION, NELL
from pyg_planetoid import build_model, fit, predict
from pyg_planetoid.selection.metrics import score

GRAPHS = (*CITATION, *NELL)
UNSEEN = "planetoid-i-unseen"
# Test accuracy on each of GRAPHS. That of ICA is from Kipf and Welling (2017).
PUBLISHED = {
    "feat": ("Feat", 57.4, 57.2, 69.8, 62.1, 40.4, 21.7),
    "manireg": ("ManiReg", 59.5, 60.1, 70.7, 63.4, 41.3, 21.8),
    "semiemb": ("SemiEmb", 59.0, 59.6, 71.1, 65.4, 43.8, 26.7),
    "planetoid-i": ("Planetoid-I", 61.2, 64.7, 77.2, 70.2, 59.8, 45.4),
    UNSEEN: ("Planetoid-I, test nodes absent", 61.2, 64.7, 77.2, 70.2, 59.8, 45.4),
    "tsvm": ("TSVM", 57.5, 64.0, 62.2, None, None, None),
    "relational": ("LP", 68.0, 45.3, 63.0, 71.4, 44.8, 26.5),
    "relational-default": ("LP, default recipe", 68.0, 45.3, 63.0, 71.4, 44.8, 26.5),
    "ica": ("ICA", 75.1, 69.1, 73.9, None, None, None),
    "ica-default": ("ICA, default recipe", 75.1, 69.1, 73.9, None, None, None),
    "graph-emb": ("GraphEmb", 67.2, 43.2, 65.3, 79.5, 72.5, 58.1),
    "planetoid-g": ("Planetoid-G", 69.1, 49.3, 66.4, 84.5, 75.7, 61.9),
    "planetoid-t": ("Planetoid-T", 75.7, 62.9, 75.7, 84.5, 75.7, 61.9),
}


def published(method, graph):
    return PUBLISHED[method][1 + GRAPHS.index(graph)]


def without_test_nodes(data):
    data = copy.copy(data)
    data.x = data.x.to_sparse_coo()  # rows of a CSR tensor cannot be selected
    return data.subgraph((~data.test_mask).nonzero().view(-1))


def measure(method, graph, seeds):
    data = datasets.load(graph)
    name, seen = ("planetoid-i", without_test_nodes(data)) if method == UNSEEN else (method, data)
    recipe = "default" if name.endswith("-default") else "paper"
    name, accuracies, seconds = name.removesuffix("-default"), [], []
    for seed in range(seeds):
        started = time.process_time()
        model = build_model(name, seen, recipe=recipe)
        fit(model, seen, recipe=recipe, seed=seed)
        probabilities = predict(model, data)
        seconds.append(time.process_time() - started)
        accuracies.append(float(score(probabilities[data.test_mask], data.y[data.test_mask])))
    return {
        "method": method,
        "graph": graph,
        "seeds": seeds,
        "accuracy": harness.percent(accuracies).removesuffix(" ± 0.0"),
        "published": published(method, graph),
        "seconds": f"{median(seconds):.2g}",
    }


def measure_all(methods, graphs, seeds):
    for graph in graphs:
        if graph in NELL and not datasets.location(graph).exists():
            print(f"Skipping {graph}: {datasets.location(graph)} is not there.")
            continue
        for method in methods:
            if published(method, graph) is not None:
                yield measure(method, graph, seeds)


def stored_rows():
    path = harness.RESULTS / "paper_tables.csv"
    if not path.exists():
        return {}
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        del row["hardware"]
    return {(row["method"], row["graph"]): row for row in rows}


def print_table(rows, graphs):
    def cell(row):
        paper, seconds = float(row["published"]), float(row["seconds"])
        return f"**{row['accuracy']}** ({paper:.1f}), {seconds:g} s"

    print(f"\n| method | {' | '.join(graphs)} |\n{'| --- ' * (len(graphs) + 1)}|")
    for method, (title, *_) in PUBLISHED.items():
        cells = [cell(rows[method, graph]) if (method, graph) in rows else "" for graph in graphs]
        if any(cells):
            print(f"| {title} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--methods", nargs="+", choices=PUBLISHED, default=PUBLISHED)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=GRAPHS)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    torch.set_num_threads(1)  # the authors' program is timed on one core too

    rows = stored_rows()
    try:
        for row in measure_all(args.methods, args.graphs, args.seeds) if args.seeds else ():
            print(*row.values(), sep="\t", flush=True)
            rows[row["method"], row["graph"]] = row
    finally:  # an interrupted run keeps the cells that it finished
        ordered = [rows[key] for key in product(PUBLISHED, GRAPHS) if key in rows]
        harness.report("paper_tables", ordered)
    print("\nOur test accuracy, (the published one), and CPU seconds to fit and predict:")
    print_table(rows, CITATION)
    print_table(rows, NELL)
    print("\nThe paper's DIEL column cannot be reproduced: its data is not available.")


if __name__ == "__main__":
    main()
