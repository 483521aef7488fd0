"""DeepWalk against gensim and PyG's Node2Vec, and the accuracy of GraphEmb and GloVeEmb.

python -m benchmarks.embeddings race arxiv    # needs gensim and pyg-lib
python -m benchmarks.embeddings accuracy [--device cuda] [--seeds 5]
"""

import argparse
import itertools
import time
from functools import partial

import torch
import torch.nn.functional as F
import torch_geometric
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from benchmarks import datasets
from benchmarks.harness import percent, report
from pyg_planetoid import DeepWalk, RandomWalker, build_model, fit, predict
from pyg_planetoid.data.labels import read_labels
from pyg_planetoid.embeddings.fit_graph_emb import PENALTIES
from pyg_planetoid.selection.linear import select_linear
from pyg_planetoid.selection.metrics import score

# gensim's walks a node and their length: node2vec's usual 10 of 80, or less on larger graphs.
GENSIM_WALKS = {"blogcatalog": (10, 80), "nell.0.1": (10, 20), "arxiv": (5, 20)}
LADDER = (6, 12, 24, 48, 96, 192)
PYG_TIME_FACTOR = 10


def deep_walk(data, walks_per_node):
    model = DeepWalk(data.num_nodes, walks_per_node=walks_per_node)
    fit(model, data, seed=0, progress=False)
    return model.embed()


def gensim_vectors(data, walks_per_node, walk_length):
    """gensim's defaults for skip-gram, given our walker and ready word counts."""
    from gensim.models import Word2Vec

    start = torch.cat([torch.randperm(data.num_nodes) for _ in range(walks_per_node)])
    walks = RandomWalker(data.edge_index, num_nodes=data.num_nodes).walk(start, walk_length - 1)
    model = Word2Vec(vector_size=128, sg=1, min_count=1, workers=torch.get_num_threads())
    model.build_vocab_from_freq(dict(enumerate(walks.flatten().bincount().tolist())))
    corpus = (walk for part in walks.split(10_000) for walk in part.tolist())
    model.train(_Once(corpus), total_examples=len(walks), epochs=1)
    return torch.from_numpy(model.wv[list(range(data.num_nodes))])


class _Once:
    """gensim refuses a generator, even for one pass."""

    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return self.items


def pyg_vectors(data, seconds):
    """The settings of PyG's own example, stopped after ``seconds``."""
    deadline = time.perf_counter() + seconds
    model = torch_geometric.nn.Node2Vec(
        data.edge_index, 128, 20, 10, walks_per_node=10, num_nodes=data.num_nodes, sparse=True
    )
    optimizer = torch.optim.SparseAdam(list(model.parameters()), lr=0.01)
    loader = model.loader(batch_size=128, shuffle=True)
    for batch in itertools.chain.from_iterable(itertools.repeat(loader)):
        optimizer.zero_grad()
        model.loss(*batch).backward()
        optimizer.step()
        if time.perf_counter() > deadline:
            return model().detach()


def race(name, ladder, with_default):
    """Ours takes more and more walks, until it equals gensim's score on the validation nodes."""
    data = datasets.load(name)
    train, val, test = (read_labels(data, f"{part}_mask") for part in ("train", "val", "test"))
    data = Data(edge_index=to_undirected(data.edge_index), num_nodes=data.num_nodes)
    penalties = PENALTIES if len(train) < 10_000 else PENALTIES[:1]
    rows = []

    def run(method, embed):
        started = time.perf_counter()
        z = embed()
        row = {"method": method, "seconds": time.perf_counter() - started}
        z = F.normalize(z - z.mean(dim=0))
        weight, bias, _ = select_linear(z, train, val, train.num_classes, penalties)
        for key, labels in (("val", val), ("test", test)):
            row[key] = 100 * float(score(z[labels.index] @ weight + bias, labels.y))
        print(row, flush=True)
        rows.append(row)
        return row

    torch.manual_seed(0)
    deep_walk(data.subgraph(torch.arange(2000)), 1)  # loads the compiled kernels
    count, length = GENSIM_WALKS[name]
    peer = run(f"gensim, {count} walks of {length}", partial(gensim_vectors, data, count, length))
    for walks in ladder:
        ours = run(f"DeepWalk, {walks} walks", partial(deep_walk, data, walks))
        if ours["val"] >= peer["val"]:
            break
    run("PyG Node2Vec, stopped", partial(pyg_vectors, data, PYG_TIME_FACTOR * ours["seconds"]))
    if with_default:
        run("DeepWalk, default", partial(deep_walk, data, None))
    report(f"embeddings_race_{name}", rows)


def accuracy(names, device, seeds):
    rows = []
    for name in names:
        data, row = datasets.load(name).to(device), {"graph": name}
        test = read_labels(data, "test_mask")
        for method in ("graph-emb", "graph-glove"):
            model, scores = build_model(method, data), []
            for seed in range(seeds):
                fit(model, data, seed=seed, progress=False)
                scores.append(float(score(predict(model, data)[test.index], test.y)))
            row[method] = percent(scores)
        print(row, flush=True)
        rows.append(row)
    report(f"embeddings_accuracy_{device}", rows, device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    options = commands.add_parser("race")
    options.add_argument("graph", choices=GENSIM_WALKS)
    options.add_argument("--walks", type=int, nargs="+", default=LADDER)
    options.add_argument("--default", action=argparse.BooleanOptionalAction, default=True)
    options = commands.add_parser("accuracy")
    every = [*datasets.CITATION, *datasets.NELL, "blogcatalog", "arxiv"]
    options.add_argument("graphs", nargs="*", default=every)
    options.add_argument("--device", default="cpu")
    options.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    if args.command == "race":
        race(args.graph, args.walks, args.default)
    else:
        accuracy(args.graphs, args.device, args.seeds)


if __name__ == "__main__":
    main()
