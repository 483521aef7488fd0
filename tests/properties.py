"""What must hold on any graph. ``test_properties.py`` runs this with Numba's bounds checks on."""

import importlib
import pkgutil

import pytest
import torch
import torch.nn.functional as F
from numba.core.dispatcher import Dispatcher
from torch.testing import assert_close
from torch_geometric.data import Data, HeteroData

import pyg_planetoid as pp
from pyg_planetoid.data.edges import read_edges
from pyg_planetoid.kernels import cpu
from pyg_planetoid.kernels.cpu import adagrad
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for
from pyg_planetoid.sampler import compress
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.train.method import EMBEDDINGS, METHODS
from tests.kernels.runtime import threads

SHAPES = [(1, 0), (1, 3), (2, 1), (6, 0), (3, 40), (9, 7), (40, 25), (40, 300), (150, 400)]
WEIGHTS = ["none", "small", "extreme"]
QUICK = {
    **{f"planetoid-{kind}": {"steps": 3} for kind in "tig"},
    **{name: {"num_steps": 3, "weight_decay": 1e-4} for name in ("manireg", "semiemb", "tsvm")},
}


def random_graph(num_nodes, num_edges, weights):
    """Hubs, empty rows, repeats and self-loops; weights of 0, or from 1e-30 to 1e30."""
    edge_index = torch.randperm(num_nodes)[(torch.rand(2, num_edges) ** 3 * num_nodes).long()]
    weight = None if weights == "none" else torch.randint(4, (num_edges,)).float()
    if weights == "extreme":
        weight = weight.sign() * 10 ** (60 * torch.rand(num_edges) - 30)
    width = int(torch.randint(1, 80, ()))
    density = torch.rand(num_nodes, 1) ** 3 * (torch.rand(num_nodes, 1) < 0.8)
    x = torch.randn(num_nodes, width) * (torch.rand(num_nodes, width) < density)
    part = torch.randperm(num_nodes) % 3
    return Data(
        x=x.to_sparse_csr() if width % 2 else x,
        edge_index=edge_index,
        edge_weight=weight,
        y=torch.randint(1 + width % 11, (num_nodes,)),
        train_mask=part == 0,
        val_mask=part == 1 if num_nodes > 1 and width % 3 else None,
    )


@pytest.fixture(params=[(*shape, kind) for shape in SHAPES for kind in WEIGHTS], ids=str)
def data(request):
    torch.manual_seed(request.param_index)
    return random_graph(*request.param)


def adjacency(data):
    weight = torch.ones(data.num_edges) if data.edge_weight is None else data.edge_weight
    out = torch.zeros(data.num_nodes, data.num_nodes, dtype=torch.float64)
    return out.index_put_(tuple(data.edge_index), weight.double(), accumulate=True)


def transitions(data):
    """The chances of a first-order step, which stays at a dead end."""
    weight = adjacency(data)
    return F.normalize(weight + (weight.sum(dim=1) == 0).diag(), p=1, eps=1e-300)


def assert_drawn_from(rows, drawn, chances):
    """Row ``r`` of ``chances`` is the law of ``drawn[rows == r]``, within six standard errors."""
    counts = torch.zeros_like(chances).index_put_((rows, drawn), chances.new_ones(()), True)
    expected = counts.sum(dim=1, keepdim=True) * chances
    assert not counts[chances == 0].any()
    assert ((counts - expected).abs() <= 6 * expected.sqrt() + 4).all()


@jit(cache=False)
def _one_too_far(begin, end, out):
    for i in range(begin, end):
        out[i + 1] = 1


def test_bounds_are_checked():
    room = torch.zeros(101)
    with threads(1), pytest.raises(IndexError):
        parallel_for(_one_too_far, 100, room[:100])
    with threads(2), pytest.raises((RuntimeError, IndexError)):
        parallel_for(_one_too_far, 100, room[:100])
    assert room[:100].sum() > 0 and room[100] == 0


@pytest.mark.parametrize("limit", [0, 10**6])
def test_the_undirected_graph_is_the_heavier_way(data, monkeypatch, limit):
    monkeypatch.setattr(compress, "MAX_EDGES_AT_ONCE", limit)
    monkeypatch.setattr(compress, "BLOCK", 32)
    graph = Graph.from_edges(read_edges(data), undirected=True)
    ends = torch.stack([graph.row(), graph.col]).long()
    found = adjacency(Data(edge_index=ends, edge_weight=graph.weight, num_nodes=data.num_nodes))
    assert_close(found, adjacency(data).maximum(adjacency(data).t()), rtol=1e-6, atol=0)
    assert ((ends[0] * data.num_nodes + ends[1]).diff() > 0).all()


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 3), (1e-6, 1e6), (1e6, 1e-6)])
def test_walks_have_the_law_of_node2vec(data, p, q):
    size, first = data.num_nodes, transitions(data)
    walker = pp.RandomWalker(read_edges(data), p=p, q=q)
    start = torch.arange(3001) % size
    walks = walker.walk(start, 3, seed=0)
    assert torch.equal(walks[:, 0], start)
    assert_drawn_from(start, walks[:, 1], first)

    steps, rows = (walks[:, 1] * size + walks[:, 2]).unique(return_inverse=True)
    before, now = steps // size, steps % size
    bias = torch.where(adjacency(data)[before] > 0, 1, 1 / q).double()
    bias[torch.arange(len(steps)), before] = 1 / p
    assert_drawn_from(rows, walks[:, 3], F.normalize(first[now] * bias, p=1, eps=1e-300))
    assert walker.walk(start[:0], 2).shape == (0, 3)
    assert torch.equal(walker.walk(start, 0), start[:, None])


def test_metapaths_keep_to_their_relations(data):
    size, metapath = data.num_nodes, [("a", "to", "b"), ("b", "to", "a")]
    typed = HeteroData(a={"num_nodes": size}, b={"num_nodes": size})
    for step in metapath:
        typed[step].edge_index, typed[step].edge_weight = data.edge_index, data.edge_weight
    model = pp.MetaPath2Vec(typed, 1, metapath, 19, 2 + size % 19, 3)
    walks, noise = model._sample(torch.arange(size))
    pairs, step = walks.unfold(1, 2, 1).reshape(-1, 2), (adjacency(data) > 0).float()
    before, after = pairs[pairs[:, 1] != model.dummy_idx].T
    assert step[before % size, after % size].all() and (before // size != after // size).all()
    assert (noise // size).diff().abs().eq(1).all()

    sampler = pp.PlanetoidContextSampler(600, positive_ratio=1, window_size=2, metapath=metapath)
    near = step @ step if (step @ step).any() else torch.eye(size)
    assert (near + near.T)[*sampler(typed).context["pair_index"]].all()


@pytest.mark.parametrize("multi_label", [False, True])
def test_pairs_are_near_each_other_or_follow_the_labels(data, multi_label):
    classes = F.one_hot(data.y).float()
    if multi_label:
        classes = data.y = (torch.rand(data.num_nodes, 70) < 0.05).float()
    options = {"p": 0.5, "pairs_per_walk": 3} if multi_label and data.edge_weight is None else {}
    sampler = pp.PlanetoidContextSampler(1500, positive_ratio=0.6, seed=0, **options)
    batches = list(pp.PlanetoidContextLoader(data, 7, sampler=sampler, num_batches=3))
    assert [len(batch["sign"]) for batch in batches] == [7, 7, 7]

    step = (transitions(data) > 0).float()
    near = (step + step @ step) > 0
    for context in (sampler(data).context, *batches):
        (i, c), true, by_label = context["pair_index"], context["sign"] > 0, context["from_labels"]
        assert context["pair_index"].min() >= 0 and context["sign"].abs().eq(1).all()
        assert (near | near.t())[i, c][true & ~by_label].all()
        assert (data.train_mask[i] & data.train_mask[c] & (i != c))[by_label].all()
        assert torch.equal((classes[i] * classes[c]).any(dim=1)[by_label], true[by_label])


def test_the_context_loss_and_its_gradient(data):
    context = pp.PlanetoidContextSampler(1100)(data).context
    z = torch.randn(data.num_nodes, data.num_features, requires_grad=True)
    i, c = context["pair_index"]
    expected = -F.logsigmoid(context["sign"] * (z[i] * z[c]).sum(dim=1)).mean()
    found = pp.context_loss(z, context)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(loss, z) for loss in (found, expected)), atol=1e-4, rtol=0)


@pytest.mark.parametrize("num_classes", [1, 7, 12])
@pytest.mark.parametrize("cached", [0, 2**19])
def test_smoothing_is_the_dense_formula(data, num_classes, cached, monkeypatch):
    monkeypatch.setattr("pyg_planetoid.propagation.collective.CACHED", cached)
    weight = adjacency(data).maximum(adjacency(data).t())
    weight = weight / weight[weight > 0].mean().nan_to_num(1) + torch.eye(len(weight))
    scale = weight.sum(dim=1).rsqrt()
    hop = scale[:, None] * weight * scale
    spread = 0.5 * torch.eye(len(hop)) + 0.25 * hop + 0.25 * hop @ hop
    probabilities = torch.randn(data.num_nodes, num_classes).softmax(dim=1)
    smoother = pp.GraphSmoother(data.edge_index, num_nodes=len(hop), edge_weight=data.edge_weight)
    found = smoother(probabilities, smoothing=pp.Smoothing(restart=0.5, hops=2))
    assert_close(found, F.normalize(spread, p=1).float() @ probabilities)


@pytest.mark.parametrize("num_classes", [3, 20])
def test_sparse_features_give_the_dense_logits_and_gradients(data, num_classes):
    model, x = pp.Feat(data.num_features, num_classes), data.x.to_dense()
    layer, slope = model.layers[0], torch.randn(len(x), num_classes)
    found, expected = model(x.to_sparse_csr()), F.normalize(x) @ layer.weight + layer.bias
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(out, layer.weight, slope) for out in (found, expected)))


@pytest.mark.parametrize(("size", "k"), [(1, 1), (2, 5), (33, 1), (547, 4)])
def test_nearest_neighbours_are_the_most_similar(size, k):
    z = torch.randint(-1, 2, (size, 5)).float()
    similarity = (F.normalize(z) @ F.normalize(z).t()).fill_diagonal_(-2)
    found, index = pp.nearest_neighbors(z, k=k)
    assert_close(found, similarity.topk(min(k, size - 1)).values)
    assert_close(found, similarity.gather(1, index))


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_embeddings_are_bounded_and_tell_which_nodes_have_a_neighbour(data, name):
    quick = {"walks_per_node": 1} if name == "deepwalk" else {"num_rounds": 3, "max_pairs": 2}
    size, directed = 1 + data.num_features % 20, bool(data.num_features % 2)
    model = pp.build_model(name, data, embedding_dim=size, directed=directed, **quick)
    pp.fit(model, data, seed=0)
    lengths, linked = model.embed().norm(dim=1), (adjacency(data) + adjacency(data).t()) > 0
    assert (lengths < 1.2).all() and not lengths[~linked.any(dim=1)].any()
    # Behind a heavy self-loop, a walk may never meet another node.
    assert name == "glove" or (lengths[linked.any(dim=1) & ~linked.diag()] > 0.99).all()


@pytest.mark.parametrize("name", METHODS)
def test_every_method_gives_probabilities(data, name):
    before = data.clone()
    sizes = {"graph-emb": {"walks_per_node": 1}, "graph-glove": {"num_rounds": 3}}
    model = pp.build_model(name, data, **sizes.get(name, {}))
    pp.fit(model, data, seed=0, **QUICK.get(name, {}))
    found = pp.predict(model, data)
    assert (found >= 0).all()
    assert_close(found.sum(dim=1), torch.ones(data.num_nodes))
    assert_close(data.to_dict(), before.to_dict(), atol=0, rtol=0)
    if name in ("relational", "ica", "belief-prop"):
        assert_close(found[data.train_mask, data.y[data.train_mask]].min(), torch.tensor(1.0))


def test_the_relational_classifier_is_the_mean_of_the_neighbours(data):
    model = pp.RelationalClassifier()
    found = model(data.y, data.edge_index, data.train_mask, data.edge_weight).double()
    weight = adjacency(data).maximum(adjacency(data).t())
    free = ~data.train_mask & weight.any(dim=1)
    mean = F.normalize(weight, p=1, eps=1e-300) @ found
    assert_close(found[free], mean[free], atol=1e-4, rtol=0)


def test_adagrad_moves_rows_against_their_gradient(data):
    slope, rows = data.x.to_dense(), data.train_mask.nonzero().view(-1)
    weight, squares = torch.zeros_like(slope), torch.zeros(len(slope), 1)
    moved = torch.zeros_like(data.train_mask)
    adagrad.descend(weight, squares, moved, rows, slope[rows], 0.1, 0.0)
    assert moved.equal(data.train_mask)
    assert weight.sign().equal(-slope.sign() * moved[:, None])


def test_threads_share_the_work_within_bounds(monkeypatch):
    monkeypatch.setattr(compress, "MAX_EDGES_AT_ONCE", 0)
    data = random_graph(3000, 20_000, "none")

    def work():
        pp.fit(
            model := pp.build_model("deepwalk", data, embedding_dim=8, walks_per_node=1),
            data,
            seed=0,
        )
        context = pp.PlanetoidContextSampler(30_000, seed=0)(data).context
        z = model.embed().requires_grad_()
        pp.context_loss(z, context).backward()
        return z, z.grad, context

    with threads(1):
        expected = work()
    with threads(2):
        assert_close(work(), expected)


def test_every_kernel_has_run():
    for module in pkgutil.iter_modules(cpu.__path__, f"{cpu.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(value, Dispatcher) and value.targetoptions.get("inline") != "always":
                assert value.signatures, f"no property reaches {module.name}.{name}"
