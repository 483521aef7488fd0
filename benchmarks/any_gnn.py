"""What the recipe adds to PyG's GNNs: ``python -m benchmarks.any_gnn [TABLE ...]``.

The table ``mini_batches`` needs pyg-lib or torch-sparse, as ``NeighborLoader`` does.
"""

import argparse
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GCN, GraphSAGE

from benchmarks import datasets
from benchmarks.harness import percent, report
from benchmarks.quick_gnns import KINDS, Quick
from pyg_planetoid import PlanetoidLoss, build_model, fit, predict, read_graph

STEPS, EVERY = 200, 5
SUITE = "dblp", "amazon_computers", "squirrel", "tolokers"
#: A row's name, a column's name and one seed's figure.
Cells = Iterator[tuple[str, str, float]]


@cache
def load(name: str, split: int) -> Data:
    if name in datasets.CITATION:
        return datasets.load(name)
    data = read_graph(Path(os.environ.get("SUITE_ROOT", "data/suite"), f"{name}.npz"))
    if data.x.layout == torch.strided:
        data.x = (data.x - data.x.mean(dim=0)) / data.x.std(dim=0)
    masks = {key: data[key][:, split] for key in ("train_mask", "val_mask", "test_mask")}
    return Data(x=data.x, edge_index=data.edge_index, y=data.y, **masks)


def measure(out: Tensor, data: Data, mask: Tensor) -> float:
    """ROC AUC for two classes, and else accuracy."""
    out, y = out[mask], data.y[mask]
    if out.size(1) == 2:
        return roc_auc_score(y, out[:, 1] - out[:, 0])
    return float((out.argmax(dim=1) == y).float().mean())


def loop(
    model: torch.nn.Module, data: Data, loss: Callable[[], Tensor], logits: Any = None
) -> float:
    """The test score, at the best validation score, of an ordinary loop."""
    optimizer, best = (
        torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4, fused=True),
        (-1.0, None),
    )
    for step in range(1, STEPS + 1):
        model.train()
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        if step % EVERY == 0:
            with torch.no_grad():
                model.eval()
                out = (logits or model)()
            best = max(best, (measure(out, data, data.val_mask), out), key=lambda pair: pair[0])
    return measure(best[1], data, data.test_mask)


def on_labels(out: Tensor, data: Data) -> Tensor:
    return F.cross_entropy(out[data.train_mask], data.y[data.train_mask])


def quick_loop(kind: str, data: Data, seed: int, criterion: Any = None, z: bool = False) -> float:
    torch.manual_seed(seed)
    model = Quick(kind, data)
    if criterion is None:
        return loop(model, data, lambda: on_labels(model(), data))
    return loop(model, data, lambda: criterion(model(), z=model.hidden if z else None))


def gain(data: Data, seed: int) -> Cells:
    teacher = PlanetoidLoss(data, seed=seed).teacher
    for kind in KINDS:
        yield kind, "labels alone", quick_loop(kind, data, seed)
        criterion = PlanetoidLoss(data, STEPS, teacher=teacher, seed=seed)
        yield kind, "PlanetoidLoss", quick_loop(kind, data, seed, criterion)
        fit(model := Quick(kind, data), data, seed=seed, teacher=teacher)
        yield kind, "fit", measure(model().detach(), data, data.test_mask)


def planetoid(data: Data, seed: int) -> Cells:
    teacher = PlanetoidLoss(data, seed=seed).teacher

    def both(name: str) -> Cells:
        torch.manual_seed(seed)
        model = build_model(name, data)
        criterion = PlanetoidLoss(data, STEPS, teacher=teacher, seed=seed)
        logits = partial(model.logits, model.prepare(data.x), None)  # model(x), scaled only once
        yield name, "PlanetoidLoss", loop(model, data, lambda: criterion(logits()), logits)
        fit(model, data, seed=seed)
        yield name, "fit", measure(predict(model, data), data, data.test_mask)

    return chain.from_iterable(both(f"planetoid-{kind}") for kind in "tig")


def mini_batches(data: Data, seed: int) -> Cells:
    teacher = PlanetoidLoss(data, seed=seed).teacher
    criterion = partial(PlanetoidLoss, data, STEPS, teacher=teacher, seed=seed)
    yield "GraphSAGE", "full batch", quick_loop("GraphSAGE", data, seed, criterion())
    torch.manual_seed(seed)
    judge, loss_of = Quick("GraphSAGE", data), criterion()
    model: GraphSAGE = judge.gnn
    batches = chain.from_iterable(
        repeat(NeighborLoader(data, [10, 10], batch_size=256, shuffle=True))
    )

    def loss() -> Tensor:
        batch = next(batches)
        return loss_of(model(batch.x, batch.edge_index), n_id=batch.n_id)

    yield "GraphSAGE", "NeighborLoader", loop(judge, data, loss)


def ablation(data: Data, seed: int) -> Cells:
    def run(z: bool = False, **options: Any) -> float:
        return quick_loop("GCN", data, seed, PlanetoidLoss(data, STEPS, seed=seed, **options), z)

    teacher = PlanetoidLoss(data, seed=seed).teacher
    no_context = {"context_weight": 0, "label_walk_length": 1}
    yield "GCN", "labels alone", quick_loop("GCN", data, seed)
    yield "GCN", "contrast on z alone", run(True, teacher=teacher, teacher_weight=0)
    yield "GCN", "teacher without the graph", run(teacher={"use_graph": False})
    yield "GCN", "teacher without contrast and label walks", run(teacher=no_context)
    yield "GCN", "teacher", run(teacher=teacher)
    yield "GCN", "teacher and contrast on z", run(True, teacher=teacher)


def cost(data: Data, seed: int) -> Cells:
    """Processor time, as a share of that of PyG's own GCN with a validation pass in each epoch."""
    PlanetoidLoss(data, teacher={"steps": 1})  # loads the kernels
    model = GCN(data.num_features, 64, 2, int(data.y.max()) + 1, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    seconds: dict[str, float] = defaultdict(float)

    def timed(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        started = time.process_time()
        result = work(*arguments)
        seconds[name] += time.process_time() - started
        return result

    def train() -> Tensor:
        optimizer.zero_grad()
        on_labels(out := model.train()(data.x, data.edge_index), data).backward()
        optimizer.step()
        return out.detach().requires_grad_()

    criterion = timed("set-up", partial(PlanetoidLoss, data, STEPS, seed=seed))
    for _ in range(STEPS):
        out = timed("train", train)
        timed("validate", torch.no_grad()(model.eval()), data.x, data.edge_index)
        timed("steps", lambda out: criterion(out).backward(), out)
    added = seconds["set-up"] + seconds["steps"]
    for name in ("set-up", "steps"):
        yield "GCN", name, seconds[name] / (seconds["train"] + seconds["validate"])
    yield "GCN", "both", added / (seconds["train"] + seconds["validate"])
    yield "GCN", "both, of a run with no validation", added / seconds["train"]


def rows_of(table: Callable[[Data, int], Cells], graph: str, seeds: int) -> list[dict[str, Any]]:
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(seeds):
        for model, column, value in table(load(graph, seed % 5), seed):
            cells[model][column].append(value)
    return [
        {"graph": graph, "model": model, "seeds": seeds}
        | {column: percent(values) for column, values in columns.items()}
        for model, columns in cells.items()
    ]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (gain, planetoid, mini_batches, ablation, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--graphs", nargs="+", help="names, each with an optional :SEEDS")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    torch.set_flush_denormal(True)  # weight decay leaves many such numbers, which slow a CPU
    for name in args.tables:
        rows = []
        for entry in args.graphs or [*datasets.CITATION, *(SUITE if name == "gain" else ())]:
            graph, _, seeds = entry.partition(":")
            rows += rows_of(tables[name], graph, int(seeds or args.seeds))
            report(f"any_gnn_{name}", rows)
