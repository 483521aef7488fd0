"""The methods that label nodes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data
from torch_geometric.nn import APPNP, LabelPropagation
from torch_geometric.utils import to_scipy_sparse_matrix

import pyg_planetoid as ours
from benchmarks import peers
from benchmarks.overview.case import Case, Job
from benchmarks.overview.vectors import GENSIM, GRAPH_ONLY, accuracy

FEATURED = ("Cora", "mentions")
COLLECTIVE = ("Cora", "arxiv")
ITERATIONS = 20
NUM_STATES = 3


def fit(data: Data, name: str) -> Job:
    def run() -> Tensor:
        model = ours.build_model(name, data)
        ours.fit(model, data, seed=0, progress=False)
        return ours.predict(model, data)

    return Job(run, partial(accuracy, data))


def predict(data: Data, name: str) -> Job:
    """A model predicts as quickly after five steps as after all. Both sides get sparse rows."""
    data.x = data.x.to_sparse_csr()
    model = ours.build_model(name, data)
    ours.fit(model, data, seed=0, progress=False, steps=5)
    return Job(partial(ours.predict, model, data))


def gcn(data: Data) -> Job:
    """On torch_sparse, for the features too, and scored only at the end: its quickest form."""

    def run() -> Tensor:
        return peers.train_two_layers(*peers.sparse_inputs(data, True), select=False)[1]

    return Job(run, partial(accuracy, data))


def gcn_predict(data: Data) -> Job:
    """With the normalised adjacency and the sparse features kept from training."""
    (graph, x), num_classes = peers.sparse_inputs(data, True), int(data.y.max()) + 1
    model = peers.TwoLayers(data.num_features, 16, num_classes, True, True, True).eval()
    return Job(torch.no_grad()(lambda: model(x, graph.edge_index).softmax(dim=1)))


def linear_predict(data: Data) -> Job:
    """A linear classifier on ready vectors of gensim's usual size."""
    z, layer = torch.randn(data.num_nodes, 128), torch.nn.Linear(128, int(data.y.max()) + 1)
    return Job(torch.no_grad()(lambda: layer(z).softmax(dim=1)))


def logistic_regression(data: Data) -> Job:
    """It chooses among as many penalties as ours, on the validation labels."""
    from scipy.sparse import csr_matrix
    from sklearn.linear_model import LogisticRegression

    from pyg_planetoid.selection.linear import L2_GRID

    rows, y = data.x.to_sparse_csr(), data.y.numpy()
    x = csr_matrix((rows.values(), rows.col_indices(), rows.crow_indices()), rows.shape)
    train, val = ((x[mask.numpy()], y[mask.numpy()]) for mask in (data.train_mask, data.val_mask))

    def run() -> Tensor:
        models = [LogisticRegression(C=1 / l2).fit(*train) for l2 in L2_GRID]
        return torch.from_numpy(max(models, key=lambda m: m.score(*val)).predict_proba(x))

    return Job(run, partial(accuracy, data))


def tuned_propagation(data: Data) -> Job:
    return Job(partial(peers.best_label_propagation, data), partial(accuracy, data))


def relational(data: Data) -> Job:
    model = ours.RelationalClassifier(
        alpha=0.9, balance=False, degree_power=0.5, max_iterations=ITERATIONS, tolerance=0
    )
    return Job(partial(model, data.y, data.edge_index, data.train_mask), partial(accuracy, data))


def label_propagation(data: Data) -> Job:
    def run() -> Tensor:
        adj_t = peers.with_adjacency(data).edge_index
        return LabelPropagation(ITERATIONS, alpha=0.9)(data.y, adj_t, data.train_mask)

    return Job(run, partial(accuracy, data))


def diffusion(data: Data) -> Job:
    from sknetwork.classification import DiffusionClassifier

    def run() -> Tensor:
        adjacency = to_scipy_sparse_matrix(data.edge_index, num_nodes=data.num_nodes).tocsr()
        model = DiffusionClassifier(n_iter=ITERATIONS)
        model.fit(adjacency, data.y.where(data.train_mask, -1).numpy())
        return torch.from_numpy(model.predict_proba())

    return Job(run, partial(accuracy, data))


def potentials(data: Data) -> tuple[Tensor, Tensor, Tensor]:
    """Each linked pair once, random priors and no labels, so that ours can skip no edge."""
    pairs = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    prior = torch.randn(data.num_nodes, NUM_STATES).softmax(dim=1)
    return pairs, prior, (0.1 * torch.randn(NUM_STATES, NUM_STATES)).exp()


def beliefs(data: Data) -> Job:
    pairs, prior, psi = potentials(data)
    model = ours.BeliefPropagation(psi=psi, damping=0.5, max_iterations=ITERATIONS, tolerance=0)
    return Job(partial(model, None, pairs, prior=prior))


def pgmax(data: Data) -> Job:
    """Its factor graph is built and its loop compiled beforehand."""
    import jax
    from pgmax import fgraph, fgroup, infer, vgroup

    pairs, prior, psi = potentials(data)
    variables = vgroup.NDVarArray(num_states=NUM_STATES, shape=(data.num_nodes,))
    nodes, graph = variables[:], fgraph.FactorGraph(variable_groups=variables)
    factors = [[nodes[i], nodes[j]] for i, j in pairs.t().tolist()]
    graph.add_factors(fgroup.PairwiseFactorGroup(factors, log_potential_matrix=psi.log().numpy()))
    inferer = infer.build_inferer(graph.bp_state, backend="bp")
    start = inferer.init(evidence_updates={variables: prior.log().numpy()})
    loop = jax.jit(partial(inferer.run, num_iters=ITERATIONS, damping=0.5, temperature=1.0))
    loop(start).ftov_msgs.block_until_ready()
    return Job(lambda: loop(start).ftov_msgs.block_until_ready())


def smooth(data: Data, function: Callable[[Data, Tensor], Any]) -> Job:
    probabilities = normalize(torch.rand(data.num_nodes, int(data.y.max()) + 1), p=1)
    return Job(partial(function, data, probabilities))


def smoother(data: Data, probabilities: Tensor) -> Tensor:
    return ours.GraphSmoother(data.edge_index, num_nodes=data.num_nodes)(probabilities)


def appnp(data: Data, probabilities: Tensor) -> Tensor:
    return APPNP(K=10, alpha=0.2)(probabilities, peers.with_adjacency(data).edge_index)


def recall(data: Data) -> Job:
    probabilities = torch.rand(data.num_nodes, 4).softmax(dim=1)
    facts = torch.stack([torch.arange(data.num_nodes), data.y % 4])
    return Job(partial(ours.recall_at_k, probabilities, data.edge_index, facts, data.num_nodes))


def fitting(name: str, model: str, inputs: tuple[str, str], peers: dict | None = None) -> Case:
    covers = f"{model} build_model fit predict"
    return Case(f"fit {name}", covers, inputs, partial(fit, name=name), peers or {}, patience=30)


def predicting(name: str, inputs: tuple[str, str], peers: dict) -> Case:
    return Case(f"predict {name}", "predict", inputs, partial(predict, name=name), peers)


_GCN, _GCN_PREDICT = {"PyG GCN": gcn}, {"PyG GCN": gcn_predict}

CASES = [
    fitting("planetoid-t", "PlanetoidT", FEATURED, _GCN),
    fitting("planetoid-i", "PlanetoidI", FEATURED, _GCN),
    fitting("planetoid-g", "PlanetoidG", GRAPH_ONLY, GENSIM),
    predicting("planetoid-t", FEATURED, _GCN_PREDICT),
    predicting("planetoid-i", FEATURED, _GCN_PREDICT),
    predicting("planetoid-g", GRAPH_ONLY, {"torch Linear on vectors": linear_predict}),
    fitting("feat", "Feat", FEATURED, {"scikit-learn": logistic_regression}),
    fitting("manireg", "ManiReg", FEATURED),
    fitting("semiemb", "SemiEmb", FEATURED),
    fitting("tsvm", "TSVM", FEATURED),
    fitting("diel", "DIEL", FEATURED),
    fitting("graph-emb", "GraphEmb", GRAPH_ONLY, GENSIM),
    fitting("graph-glove", "GloVeEmb", GRAPH_ONLY, GENSIM),
    fitting("relational", "", COLLECTIVE, {"PyG LabelPropagation, tuned": tuned_propagation}),
    fitting("ica", "IterativeClassifier", FEATURED),
    fitting("belief-prop", "", FEATURED),
    Case(
        f"RelationalClassifier, {ITERATIONS} iterations",
        "RelationalClassifier",
        COLLECTIVE,
        relational,
        {"PyG LabelPropagation": label_propagation, "scikit-network": diffusion},
    ),
    Case(
        f"BeliefPropagation, {ITERATIONS} iterations",
        "BeliefPropagation",
        GRAPH_ONLY,
        beliefs,
        {"PGMax": pgmax},
    ),
    Case(
        "GraphSmoother",
        "GraphSmoother",
        COLLECTIVE,
        partial(smooth, function=smoother),
        {"PyG APPNP": partial(smooth, function=appnp)},
    ),
    Case("recall_at_k", "recall_at_k", COLLECTIVE, recall),
]
