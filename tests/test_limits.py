"""Past a limit, or past the memory that there is, every entry refuses before it allocates."""

import resource

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from torch_geometric.data import Data

import pyg_planetoid as pp
from pyg_planetoid import build_model, fit, predict
from pyg_planetoid.cli.main import main
from pyg_planetoid.data import memory
from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.data.task import Task
from pyg_planetoid.sampler import compress, walker
from pyg_planetoid.train.method import EMBEDDINGS, METHODS, method_named
from tests.graphs import planted

SIZES = r"would take at least [\d.,]+ .?B of memory, (but|where) .* has 4\.0 GB"
FEATURED = [name for name in METHODS if method_named(name).needs_features]
PAIR = torch.tensor([[0, 1], [1, 0]])


@pytest.fixture
def refused(monkeypatch):
    """Expects a refusal with both sizes on a machine of 4 GB, and no large allocation before it."""
    monkeypatch.setattr(memory, "total_memory", lambda device: 4 * 10**9)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    yield lambda: pytest.raises(ValueError, match=SIZES)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.2 * peak + 500_000


def stray(node):
    return torch.tensor([[0, 1], [1, node]])


def ring(num_nodes, num_classes, links=1):
    nodes = torch.arange(num_nodes)
    targets = (nodes + torch.arange(1, links + 1)[:, None]).view(-1) % num_nodes
    return Data(
        x=torch.ones(num_nodes, 1),
        edge_index=torch.stack([nodes.repeat(links), targets]),
        y=nodes % num_classes,
        train_mask=nodes < num_classes,
    )


def with_columns(data, width):
    x = data.x.to_sparse()
    data.x = torch.sparse_coo_tensor(
        x.indices(), x.values(), (len(x), width), check_invariants=True
    )
    return data


def train(name, data, **options):
    fit(model := build_model(name, data), data, seed=0, **options)
    return model.embed() if name in EMBEDDINGS else predict(model, data)


def test_what_just_fits_is_not_refused(monkeypatch):
    monkeypatch.setattr(memory, "total_memory", lambda device: 4 * 10**9)
    memory.check_memory(4 * 10**9, "a job")
    message = r"^a job would take at least 8\.5 TB of memory, but this machine has 4\.0 GB$"
    with pytest.raises(ValueError, match=message):
        memory.check_memory(85 * 10**11, "a job")
    with torch.device("meta"):
        memory.check_memory(10**20, "a job")


def test_the_memory_of_a_device_is_found(device):
    total = memory.total_memory(device)
    memory.check_memory(total, "a job", device)
    with pytest.raises(ValueError, match=memory.in_units(total)):
        memory.check_memory(10**15, "a job", device)


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "70"}, [70]),
        ("0::/", {"memory.max": "50"}, [50]),
        ("3:cpu:/c\n4:memory:/outside", {"memory/memory.limit_in_bytes": "90"}, [90]),
        ("", {}, []),
    ],
)
def test_the_limits_of_a_container_are_read(tmp_path, line, files, expected):
    for name, text in {"membership": line, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text and f"{text}\n")
    assert memory.cgroup_limits(tmp_path / "membership", tmp_path) == expected


@pytest.mark.parametrize("node", [2 * 10**9, 10**12])
@pytest.mark.filterwarnings("ignore:Unable to accurately infer")
@pytest.mark.parametrize(
    "call",
    [
        pp.RandomWalker,
        pp.GraphSmoother,
        lambda edges: pp.RandomWalker(edges, edge_weight=torch.ones(2)),
        lambda edges: pp.Node2Vec(edges, 8, 5, 2),
        lambda edges: pp.PlanetoidContextSampler()(Data(edge_index=edges)),
        lambda edges: pp.PlanetoidContextLoader(Data(edge_index=edges)),
        lambda edges: build_model("deepwalk", Data(edge_index=edges)),
        lambda edges: build_model("glove", Data(edge_index=edges)),
    ],
)
def test_a_stray_node_id(refused, call, node):
    with refused():
        call(stray(node))


@pytest.mark.parametrize("name", METHODS)
def test_a_stray_class_number(refused, name):
    data = planted()
    model = build_model(name, data)
    data.y[0] = 10**9
    with refused():
        build_model(name, data)
    with refused():
        fit(model, data)


@pytest.mark.parametrize(
    "cls", [pp.RelationalClassifier, pp.IterativeClassifier, pp.BeliefPropagation]
)
@pytest.mark.parametrize("largest", [10**6, 10**9])
def test_a_stray_class_number_in_a_call(refused, cls, largest):
    data = ring(5000, 2)
    data.y[0] = largest
    with refused():
        cls()(data.y, data.edge_index, data.train_mask)


@pytest.mark.parametrize("name", METHODS)
def test_more_nodes_times_classes_than_fit(refused, name):
    data = ring(20_000, 2)
    data.y[0] = 200_000
    with refused():
        predict(build_model(name, data), data)
    if name in ("planetoid-i", "relational", "ica", "belief-prop"):  # they score all nodes in fit
        with refused():
            fit(build_model(name, data), data)


def test_a_model_that_fits_but_cannot_be_trained(refused):
    model = pp.PlanetoidG(300, 3)
    Task(planted()).check_fit(model)
    model.table.data = torch.zeros(1).expand(300, 3 * 10**6)
    with refused():
        Task(planted()).check_fit(model)


@pytest.mark.parametrize("name", [*FEATURED, "ica", "belief-prop"])
@pytest.mark.parametrize("width", [4 * 10**8, 10**11])
def test_too_many_sparse_columns(refused, name, width):
    with refused():
        train(name, with_columns(planted(), width))


@pytest.mark.parametrize(
    "call",
    [
        lambda: pp.PlanetoidT(10**9, 5, 3),
        lambda: pp.PlanetoidT(10**12, 5, 3),
        lambda: pp.PlanetoidT(5, 10**11, 3),
        lambda: pp.PlanetoidT(5, 5, 10**9),
        lambda: pp.PlanetoidG(10**9, 3),
        lambda: pp.PlanetoidG(5, 3, embedding_dim=10**10),
        lambda: pp.PlanetoidT(5, 5, 3, hidden_channels=10**9),
        lambda: pp.PlanetoidI(-1, 3)(with_columns(planted(), 10**8).x),
        lambda: pp.DeepWalk(10**9),
        lambda: pp.GraphGloVe(10**9),
        lambda: pp.GraphEmb(5, 10**9),
        lambda: pp.Feat(10**10, 3),
        lambda: pp.SemiEmb(5, 3, hidden_channels=10**10),
        lambda: pp.BeliefPropagation(10**9),
        lambda: pp.RandomWalker(PAIR, num_nodes=10**12),
        lambda: pp.RandomWalker(PAIR).walk(PAIR[0], 10**12),
        lambda: pp.RandomWalker(PAIR).walk(PAIR[0, :1].expand(10**12), 1),
        lambda: pp.PlanetoidContextSampler(10**12)(planted()),
        lambda: next(iter(pp.PlanetoidContextLoader(planted(), 10**12))),
        lambda: pp.SplitRelations()(Data(edge_index=PAIR, edge_type=PAIR[0] * 10**12, num_nodes=2)),
    ],
)
def test_sizes_in_arguments(refused, call):
    with refused():
        call()


def test_belief_propagation_with_too_many_classes_or_messages(refused):
    data = ring(300, 2)
    data.y[0] = 30_000
    for large in (data, ring(2000, 1000, links=400)):
        with refused():
            train("belief-prop", large)


def test_limits_of_walks(monkeypatch):
    for cls in (pp.PlanetoidContextSampler, pp.DeepWalk):
        with pytest.raises(ValueError, match=r"'walk_length' is .* past the limit of 1,048,576"):
            cls(5, walk_length=10**12)
    monkeypatch.setattr(walker, "MAX_DEGREE", 2)
    pp.RandomWalker(PAIR.repeat(1, 2))
    with pytest.raises(ValueError, match="3 edges from one node are past the limit of 2"):
        pp.RandomWalker(PAIR.repeat(1, 3))


@pytest.mark.parametrize(
    "arrays",
    [
        {"edge_index": stray(10**12)},
        {"edge_index": stray(2 * 10**9)},
        {"edge_index": PAIR, "y": torch.tensor([0, 10**9])},
    ],
)
def test_the_command_line_gives_the_size(refused, tmp_path, arrays):
    np.savez(
        path := tmp_path / "graph.npz", **{key: value.numpy() for key, value in arrays.items()}
    )
    result = CliRunner().invoke(main, ["train", "--edges", str(path), "--out", str(tmp_path / "o")])
    assert result.exit_code == 1
    assert "would take at least" in result.output and "has 4.0 GB" in result.output


def assert_same_with_wide_offsets(monkeypatch, work):
    expected = work()
    monkeypatch.setattr(compress, "MAX_NARROW_EDGES", 0)
    assert pp.RandomWalker(check_edges(PAIR)).graph.rowptr.dtype == torch.int64
    torch.testing.assert_close(work(), expected, atol=0, rtol=0)


@pytest.mark.parametrize("in_blocks", [False, True])
def test_wide_offsets_give_the_same_walks_and_pairs(monkeypatch, device, in_blocks):
    data = planted(60).to(device)
    data.edge_weight = torch.rand(data.num_edges, device=device)
    monkeypatch.setattr(compress, "MAX_EDGES_AT_ONCE", 0 if in_blocks else 10**6)

    def work():
        biased = pp.RandomWalker(data.edge_index, edge_weight=data.edge_weight, p=0.5, q=2)
        context = pp.PlanetoidContextSampler(500, p=0.5, q=2, seed=0)(data).context
        return biased.walk(torch.arange(60), 9, seed=0), context

    assert_same_with_wide_offsets(monkeypatch, work)


@pytest.mark.parametrize("name", [*METHODS, *EMBEDDINGS])
def test_wide_offsets_give_the_same_model(monkeypatch, device, name):
    data = planted(90).to(device)
    quick = {"steps": 5} if name.startswith("planetoid") else {}
    quick = {"num_steps": 5} if name in ("manireg", "semiemb", "tsvm") else quick
    assert_same_with_wide_offsets(monkeypatch, lambda: train(name, data, **quick))
