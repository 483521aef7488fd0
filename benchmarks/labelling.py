"""Suggestions against random picks, wrong labels found, explanations put to the test, and scale.

    python -m benchmarks.labelling [suggest doubts explain scale] [--draws 10] [--method auto]

A quarter of each graph's nodes only ever scores, and is never picked or labelled. The settings
were chosen on another quarter.
"""

import argparse
import copy
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask, k_hop_subgraph

from benchmarks import datasets
from benchmarks.harness import report
from pyg_planetoid import build_model, doubtful_labels, explain, fit, predict, read_graph, suggest
from pyg_planetoid.labelling.view import View
from pyg_planetoid.report.page import render_report
from pyg_planetoid.report.result import Result

GRAPHS = (*datasets.CITATION, "dblp", "amazon_computers", "facebook")
Rows = Iterator[dict[str, Any]]


def load(name: str) -> Data:
    published = Path(os.environ.get("PUBLISHED_ROOT", "data/as-published"))
    if name in datasets.CITATION:
        data = datasets.load(name)
    elif name == "facebook":
        folder, ignored = published / "facebook-pages", {"facebook_id": "ignore"}
        pages = {"features": folder / "facebook_target.csv", "label_column": "page_type"}
        data = read_graph(folder / "facebook_edges.csv", **pages, column_types=ignored)
    elif name == "email-eu-core":
        labels = published / name / "email-Eu-core-department-labels.txt"
        data = read_graph(published / name / "email-Eu-core.txt", labels=labels)
        data.train_mask = index_to_mask(
            torch.randperm(len(data.y), generator=seeded(0))[:107], len(data.y)
        )
    else:
        data = read_graph(Path(os.environ.get("SUITE_ROOT", "data/suite"), f"{name}.npz"))
    return Data(
        x=data.x,
        edge_index=data.edge_index,
        y=data.y,
        train_mask=data.train_mask,
        num_nodes=len(data.y),
    )


def seeded(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


def changed(data: Data, **values: Tensor) -> Data:
    return copy.copy(data).update(values)


def trained(method: str, data: Data, seed: int) -> tuple[Any, Any]:
    method = "planetoid-g" if method == "planetoid-t" and data.x is None else method
    model = build_model(method, data, out_channels=int(data.y.max()) + 1)
    return model, fit(model, data, seed=seed)


def cpu_seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = time.process_time()
    return work(*arguments, **options), time.process_time() - started


def suggestions(method: str, draws: int) -> Rows:
    """From no label, rounds of 5, 5 and 10 picks a class."""
    for name in GRAPHS:
        data = load(name)
        count, classes = data.num_nodes, int(data.y.max()) + 1
        scored = torch.from_numpy(np.random.default_rng(12345).permutation(count) % 4 == 0)
        found: dict[str, list[float]] = {}

        def note(key: str, value: float, found: dict[str, list[float]] = found) -> None:
            found.setdefault(key, []).append(value)

        for draw in range(draws):
            pool = (~scored).nonzero()[:, 0][
                torch.randperm(int((~scored).sum()), generator=seeded(draw))
            ]
            model, picked = None, changed(data, train_mask=torch.zeros(count, dtype=torch.bool))
            for size, total in (5, 5), (5, 10), (10, 20):
                picks, seconds = cpu_seconds(
                    suggest, model, picked, size * classes, among=~scored, seed=draw
                )
                picked = changed(data, train_mask=picked.train_mask | index_to_mask(picks, count))
                (model, _), fit_seconds = cpu_seconds(trained, method, picked, draw)
                if total != 10:
                    chance = changed(data, train_mask=index_to_mask(pool[: total * classes], count))
                    runs = {
                        "random": (trained(method, chance, draw)[0], chance),
                        "suggested": (model, picked),
                    }
                    for key, run in runs.items():
                        right = (predict(*run).argmax(dim=1) == data.y)[scored]
                        note(f"{key} {total}", 100 * float(right.float().mean()))
                    note(
                        f"lead {total}",
                        found[f"suggested {total}"][-1] - found[f"random {total}"][-1],
                    )
            note("suggest s", seconds)
            note("fit s", fit_seconds)
        yield {"graph": name} | {key: mean(values) for key, values in found.items()}


def doubts(method: str, draws: int) -> Rows:
    """A tenth of the training labels each become another class."""
    for name in (*datasets.CITATION, "email-eu-core"):
        data, runs = load(name), []
        known, classes = data.train_mask.nonzero()[:, 0], int(data.y.max()) + 1
        for draw in range(draws):
            generator = seeded(draw + 1)
            wrong = known[torch.randperm(len(known), generator=generator)[: round(len(known) / 10)]]
            shift = torch.randint(1, classes, wrong.shape, generator=generator)
            noisy = changed(data, y=data.y.index_copy(0, wrong, (data.y[wrong] + shift) % classes))
            model, history = trained(method, noisy, draw)
            found = doubtful_labels(model, noisy, history)
            is_wrong = torch.isin(found.nodes, wrong)
            runs.append([is_wrong[: len(wrong)].sum(), found.count, is_wrong[: found.count].sum()])
        first, listed, hits = torch.tensor(runs).double().mean(dim=0).tolist()
        row = {
            "graph": name,
            "changed": len(wrong),
            "% in a list as long": 100 * first / len(wrong),
        }
        yield row | {"listed": listed, "of those changed": hits}


def explanations(method: str, draws: int) -> Rows:
    """The points of probability that a new fit loses without the named evidence, or other."""
    data = load("Cora")
    for name in dict.fromkeys([method, "planetoid-t", "planetoid-i", "planetoid-g"]):
        model, drops = trained(name, data, 0)[0], {}
        before = predict(model, data)
        for draw in range(draws):
            generator, unknown = seeded(draw), (~data.train_mask).nonzero()[:, 0]
            nodes = unknown[torch.randperm(len(unknown), generator=generator)[:12]]
            reasons = [explain(model, data, node) for node in nodes]
            graphs = _without_labels(data, reasons, generator) | _without_words(
                data, reasons, generator
            )
            for key, graph in graphs.items():
                after = predict(trained(name, graph, 0)[0], graph)
                lost = (before - after)[nodes, before[nodes].argmax(dim=1)]
                drops.setdefault(key, []).append(100 * float(lost.mean()))
        row = {"explained": name, "fidelity": reasons[0].fidelity}
        yield row | {key: mean(values) for key, values in drops.items()}


def _without_labels(data: Data, reasons: list[Any], generator: torch.Generator) -> dict[str, Data]:
    """Two named labels a node; or as many others of the same classes."""
    named, other = data.train_mask.clone(), data.train_mask.clone()
    for reason in reasons:
        named[[label.node for label in reason.labels if label.weight > 0][:2]] = False
    for c in data.y[data.train_mask & ~named]:
        other[torch.multinomial((named & other & (data.y == c)) + 1e-9, 1, generator=generator)] = (
            False
        )
    masks = {"named labels": named, "other labels": other} if any(r.labels for r in reasons) else {}
    return {key: changed(data, train_mask=mask) for key, mask in masks.items()}


def _without_words(data: Data, reasons: list[Any], generator: torch.Generator) -> dict[str, Data]:
    """The named words, from the node or from two hops around it; or as many other entries there."""
    named, other = data.x.clone(), data.x.clone()
    for reason in reasons:
        around = k_hop_subgraph(reason.node, 2, data.edge_index)[0]
        words = [word for word in reason.features if word.weight > 0 and word.column is not None]
        for word in words:
            rows = torch.tensor([reason.node]) if word.is_own else around[around != reason.node]
            rows = rows[data.x[rows, word.column] > 0]
            named[rows, word.column] = 0
            spare = other[rows].index_fill(1, torch.tensor([w.column for w in words]), 0) + 1e-9
            other[rows, torch.multinomial(spare, 1, generator=generator)[:, 0]] = 0
    if torch.equal(named, data.x):
        return {}
    return {"named words": changed(data, x=named), "other words": changed(data, x=other)}


def scale(method: str, draws: int, count: int = 1_000_000, classes: int = 8) -> Rows:
    """A million nodes with hubs, five million edges, 16 numbers and 2,000 labels; one draw."""
    generator = seeded(0)
    y, source = (
        torch.arange(count) % classes,
        torch.randint(count, (5 * count,), generator=generator),
    )
    target = (
        torch.rand(len(source), generator=generator) ** 2 * (count // classes - 1)
    ).long() * classes
    target += (
        torch.where(torch.rand(len(source), generator=generator) < 0.7, source, source // classes)
        % classes
    )
    x = torch.randn(count, 16, generator=generator) + torch.eye(classes, 16)[y]
    known = index_to_mask(torch.randperm(count, generator=generator)[:2000], count)
    data = Data(x=x, edge_index=torch.stack([source, target]), y=y, train_mask=known)
    data.node_names = [f"user{n}" for n in torch.randperm(count, generator=generator).tolist()]
    data.class_names = list(map(str, range(classes)))
    (model, history), fit_seconds = cpu_seconds(trained, method, data, 0)
    row = {
        "nodes": count,
        "fit s": fit_seconds,
        "suggest s": cpu_seconds(suggest, model, data, 100)[1],
    }
    row["first explain s"] = cpu_seconds(explain, model, data, 0)[1]
    times = [
        1000 * cpu_seconds(explain, model, data, node)[1] for node in range(0, count, count // 100)
    ]
    row |= {"explain ms": median(times), "slowest ms": max(times)}
    result = Result(View(data), method, predict(model, data), history)
    page, seconds = cpu_seconds(render_report, result, "generated")
    yield row | {"page s": seconds, "page MB": len(page.encode()) / 1e6}


PARTS = {"suggest": suggestions, "doubts": doubts, "explain": explanations, "scale": scale}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    for part in given.parts or PARTS:
        run = {"method": given.method, "draws": 1 if part == "scale" else given.draws}
        rows = [row | run for row in PARTS[part](given.method, given.draws)]
        report(f"labelling_{part}_{given.method}", rows)
