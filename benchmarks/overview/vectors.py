"""Node vectors: learning them, searching them and drawing them."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import torch
import torch_geometric
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import pyg_planetoid as ours
from benchmarks.overview.case import Case, Job
from benchmarks.overview.scripts import embed
from benchmarks.walk_tools import pyg_csr

GRAPH_ONLY = ("Cora", "NELL")
VECTORS = ("2k vectors", "30k vectors")
K = 10


def accuracy(data: Data, probabilities: Tensor) -> float:
    return float((probabilities.argmax(dim=1) == data.y)[data.test_mask].float().mean())


def vector_accuracy(data: Data, z: Any) -> float:
    return embed.accuracy(
        *(t.numpy() for t in (torch.as_tensor(z), data.y, data.train_mask, data.test_mask))
    )


def learn(data: Data, name: str) -> Job:
    def run() -> Tensor:
        model = ours.build_model(name, data)
        ours.fit(model, data, seed=0, progress=False)
        return model.embed()

    return Job(run, partial(vector_accuracy, data))


def gensim(data: Data) -> Job:
    """Where it stands beside a classifier of ours, its own classifier is not timed."""
    import gensim  # noqa: F401

    rowptr, col = pyg_csr(data)
    return Job(
        partial(embed.deep_walk, rowptr.numpy(), col.numpy()), partial(vector_accuracy, data)
    )


def node2vec_loop(data: Data, compiled: bool) -> Job:
    """Two batches of the loop in PyG's example."""
    cls = torch_geometric.nn.Node2Vec if compiled else ours.Node2Vec
    model = cls(data.edge_index, 128, 20, 10, 10, num_nodes=data.num_nodes, sparse=True)
    optimizer = torch.optim.SparseAdam(list(model.parameters()), lr=0.01)
    loader = model.loader(batch_size=128, shuffle=True)

    def run(count: int = 2) -> None:
        for batch in islice(loader, count):
            optimizer.zero_grad()
            model.loss(*batch).backward()
            optimizer.step()

    run(1)  # The optimizer makes its state.
    return Job(run)


def nearest(z: Tensor) -> Job:
    return Job(partial(ours.nearest_neighbors, z, k=K))


def faiss_nearest(z: Tensor) -> Job:
    import faiss

    def run() -> Any:
        unit = normalize(z).numpy()
        return faiss.knn(unit, unit, K + 1, faiss.METRIC_INNER_PRODUCT)

    return Job(run)


def plain_nearest(z: Tensor) -> Job:
    def run() -> Any:
        unit = normalize(z)
        return [(rows @ unit.T).topk(K + 1) for rows in unit.split(256)]

    return Job(run)


def feature_graph(data: Data) -> Job:
    return Job(partial(ours.FeatureGraph(K), Data(x=data.x)))


def knn_graph(data: Data, library: str) -> Job:
    """By Euclidean distance, as weighted undirected edges."""
    search = _searcher(library)

    def run() -> Any:
        distance, others = map(torch.from_numpy, search(data.x.numpy()))
        edges = torch.stack([others.flatten(), torch.arange(len(others)).repeat_interleave(K + 1)])
        return to_undirected(edges, (-distance / distance[:, -1:]).exp().flatten(), reduce="max")

    return Job(run)


def _searcher(library: str) -> Callable:
    if library == "faiss":
        import faiss

        return lambda x: faiss.knn(x, x, K + 1)
    from sklearn.neighbors import NearestNeighbors

    return lambda x: NearestNeighbors(n_neighbors=K + 1).fit(x).kneighbors(x)


def split_relations(data: Data) -> Job:
    types = torch.randint(100, (data.num_edges,))
    facts = Data(edge_index=data.edge_index, edge_type=types, num_nodes=data.num_nodes)
    return Job(partial(ours.SplitRelations(), facts))


def new_axes() -> Callable[[], Any]:
    from matplotlib.figure import Figure

    return lambda: Figure().subplots()


def plot_embedding(z: Tensor) -> Job:
    axes = new_axes()
    return Job(lambda: ours.plot_embedding(z, ax=axes()))


def plot_tsne(z: Tensor) -> Job:
    from sklearn.manifold import TSNE

    axes = new_axes()
    return Job(lambda: axes().scatter(*TSNE().fit_transform(z.numpy()).T))


def other_plots(data: Data) -> Job:
    axes, history = new_axes(), ours.History(curves={"loss": list(enumerate(range(1000)))})
    scores = torch.rand(data.num_nodes, int(data.y.max()) + 1), data.y

    def run() -> None:
        ours.plot_history(history, ax=axes())
        ours.plot_confusion(*scores, ax=axes())
        ours.plot_class_scores(*scores, ax=axes())

    return Job(run)


GENSIM = {"gensim": gensim}

CASES = [
    Case("DeepWalk", "DeepWalk", GRAPH_ONLY, partial(learn, name="deepwalk"), GENSIM, 45),
    Case("GraphGloVe", "GraphGloVe", GRAPH_ONLY, partial(learn, name="glove"), GENSIM, 45),
    Case(
        "Node2Vec, training loop",
        "Node2Vec",
        ("Cora", "arxiv"),
        partial(node2vec_loop, compiled=False),
        {"PyG Node2Vec": partial(node2vec_loop, compiled=True)},
    ),
    Case(
        "nearest_neighbors",
        "nearest_neighbors",
        VECTORS,
        nearest,
        {"Faiss": faiss_nearest, "plain PyTorch": plain_nearest},
    ),
    Case(
        "FeatureGraph",
        "FeatureGraph",
        ("Cora", "20k rows"),
        feature_graph,
        {name: partial(knn_graph, library=name.lower()) for name in ("Faiss", "scikit-learn")},
    ),
    Case("SplitRelations", "SplitRelations", ("Cora", "arxiv"), split_relations),
    Case("plot_embedding", "plot_embedding", VECTORS, plot_embedding, {"t-SNE": plot_tsne}, 3),
    Case(
        "the other three plots",
        "plot_history plot_confusion plot_class_scores",
        ("Cora", "arxiv"),
        other_plots,
    ),
]
