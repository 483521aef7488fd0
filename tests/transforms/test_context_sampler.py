import inspect
import pickle
import warnings

import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.datasets import FakeDataset
from torch_geometric.loader import DataLoader

from pyg_planetoid import PlanetoidContextLoader, PlanetoidContextSampler, context_loss
from tests.graphs import planted
from tests.kernels.runtime import no_gpu_sync
from tests.sampler.exact import adjacency, assert_follows, both_ways, context_law, triples


def drawn(data, **options):
    return triples(PlanetoidContextSampler(500, seed=0, **options)(data).context)


def test_adds_algorithm_1_to_a_shallow_copy(device):
    edge_index, weight = both_ways((0, 1), (1, 2), (2, 0), (2, 3)), torch.rand(8)
    y, mask = torch.tensor([0, 0, 1, 1, -1]), torch.tensor([1, 1, 1, 0, 1]).bool()
    data = Data(edge_index=edge_index, edge_weight=weight, y=y, train_mask=mask, num_nodes=5)
    rule = {"positive_ratio": 0.6, "graph_ratio": 0.7, "walk_length": 4, "window_size": 2}
    out = PlanetoidContextSampler(50_000, **rule, p=2, q=0.5)(data.to(device))
    assert "context" not in data and out.edge_index is data.edge_index
    assert [field.dtype for field in out.context.values()] == [torch.long, torch.float, torch.bool]
    assert all(field.device.type == device.type for field in out.context.values())
    classes = {0: {0}, 1: {0}, 2: {1}}
    law = context_law(adjacency(edge_index, weight), 5, classes, *rule.values(), p=2, q=0.5)
    assert_follows(triples(out.context), law)


def test_default_size_and_no_labels():
    data = planted()
    del data.train_mask
    context = PlanetoidContextSampler()(data).context
    assert len(context["sign"]) == data.num_edges and not context["from_labels"].any()


def test_labels_outside_the_mask_are_not_read():
    data, other = planted(), planted()
    other.y[~other.train_mask] = -7
    assert torch.equal(drawn(data), drawn(other))


def test_split_masks_and_column_labels():
    data, other = planted(), planted()
    other.y, other.train_mask = data.y[:, None], torch.stack([data.test_mask, data.train_mask], 1)
    assert torch.equal(drawn(data), drawn(other, split=1))


@pytest.mark.parametrize("layout", [None, torch.sparse_coo, torch.sparse_csr, "EdgeIndex"])
def test_other_forms_of_a_directed_graph(device, layout):
    data = planted().to(device)
    data.edge_index = data.edge_index[:, ::2].contiguous()
    if layout == "EdgeIndex":
        other = data.clone().update({"edge_index": EdgeIndex(data.edge_index)})
    else:
        other = T.ToSparseTensor(layout=layout)(data)
    assert torch.equal(drawn(data), drawn(other))
    assert len(next(iter(PlanetoidContextLoader(other)))["sign"]) == 200


def test_a_data_sets_workers_draw_anew_for_each_graph_and_epoch():
    dataset = FakeDataset(2, avg_num_nodes=20, transform=PlanetoidContextSampler(50, seed=0))
    loader = DataLoader(dataset, num_workers=2, multiprocessing_context="fork")
    assert len({tuple(batch.context["sign"].tolist()) for _ in range(2) for batch in loader}) == 4


def test_pairs_stay_inside_their_graph_in_a_batch(device):
    sampler = PlanetoidContextSampler(100)
    batch = Batch.from_data_list([sampler(planted(size).to(device)) for size in (60, 90)])
    owner = batch.batch[batch.context["pair_index"]]
    assert (owner[:, :100] == 0).all() and (owner[:, 100:] == 1).all()
    assert context_loss(batch.x, batch.context).isfinite()


@pytest.mark.parametrize("size", ["num_nodes", "num_edges"])
@pytest.mark.parametrize("transform", [T.ToUndirected(), T.ToSparseTensor()])
def test_later_transforms_leave_the_context_alone(size, transform):
    data = planted()
    data.edge_index = data.edge_index[:, ::2]
    data = PlanetoidContextSampler(getattr(data, size))(data)
    before = triples(data.context)
    assert torch.equal(triples(transform(data).context), before)


@pytest.mark.parametrize("inference", [False, True])
def test_sees_changes_in_place(device, inference):
    sampler = PlanetoidContextSampler(200, positive_ratio=1.0, walk_length=2)
    with torch.inference_mode(inference):
        mask, y = torch.zeros(5, dtype=torch.bool), torch.zeros(5, dtype=torch.long)
        data = Data(edge_index=both_ways((0, 1)), y=y, train_mask=mask, num_nodes=5).to(device)
        assert sampler(data).context["pair_index"].unique().tolist() == [0, 1]
        data.edge_index += 1
        assert sampler(data).context["pair_index"].unique().tolist() == [1, 2]
        data.train_mask[3:] = True
        assert sampler(data).context["pair_index"].unique().tolist() == [1, 2, 3, 4]


def test_builds_only_when_the_content_changes(monkeypatch):
    sampler, data, builds = PlanetoidContextSampler(10), planted(), []
    build = sampler.build
    monkeypatch.setattr(sampler, "build", lambda data: builds.append(1) or build(data))
    for same in (data, data, data.clone()):
        sampler(same)
    assert len(builds) == 1
    data.edge_index.numpy()[1, 0] += 1
    sampler(data)
    assert len(builds) == 2


@pytest.mark.cuda
def test_a_second_call_does_not_wait_for_the_gpu():
    sampler, data = PlanetoidContextSampler(), planted().cuda()
    sampler(data)
    with no_gpu_sync():
        assert sampler(data).context["sign"].is_cuda


@pytest.mark.parametrize("seed", [3, None])
def test_calls_differ_and_repeat_on_a_rerun(seed):
    def run():
        torch.manual_seed(0) if seed is None else torch.rand(1)
        sampler = PlanetoidContextSampler(50, seed=seed)
        return [triples(sampler(planted()).context).tolist() for _ in range(2)]

    first, second = run()
    assert first != second and run() == [first, second]


def test_repr_holds_every_argument_and_pickles_hold_no_graph():
    sampler = PlanetoidContextSampler(7, seed=3)
    before = repr(sampler)
    assert all(f"{name}=" in before for name in inspect.signature(type(sampler)).parameters)
    sampler(planted())
    assert len(pickle.dumps(sampler)) < 1000 and repr(pickle.loads(pickle.dumps(sampler))) == before


@pytest.mark.parametrize(
    "options",
    [
        {"window_size": 1},
        {"walk_length": 1},
        {"positive_ratio": 1.1},
        {"graph_ratio": -0.1},
        {"num_pairs": -1},
        {"pairs_per_walk": 0},
        {"p": 0},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=f"'{next(iter(options))}'"):
        PlanetoidContextSampler(**options)


def test_bad_data():
    with pytest.raises(TypeError, match="to_homogeneous"):
        PlanetoidContextSampler()(HeteroData())
    with pytest.raises(ValueError, match="no nodes"):
        PlanetoidContextSampler(5)(Data(edge_index=torch.empty(2, 0).long(), num_nodes=0))


class Tagged(Data):
    def __inc__(self, key, value, *args, **kwargs):
        return 7 if key == "tag" else super().__inc__(key, value, *args, **kwargs)


class Stored(InMemoryDataset):
    def __init__(self, root, graphs, **options):
        self.graphs = graphs
        super().__init__(root, log=False, **options)
        self.load(self.processed_paths[0])

    processed_file_names = "data.pt"

    def process(self):
        self.save([self.pre_transform(graph) for graph in self.graphs], self.processed_paths[0])


@pytest.fixture(params=["plain", "clone", "pickle", "subclass", "batch", "stored", "stored two"])
def sampled(request, tmp_path):
    """A graph with a context, by each of the ways that it may take to a later transform."""
    sampler, data = PlanetoidContextSampler(3000), planted()
    if request.param.startswith("stored"):
        graphs = [planted(60), data][-len(request.param.split()) :]
        with warnings.catch_warnings(action="error", category=UserWarning):
            return Stored(tmp_path, graphs, pre_transform=sampler)[-1]
    if request.param == "subclass":
        data = Tagged.from_dict(data.to_dict())
    data = sampler(Batch.from_data_list([data]) if request.param == "batch" else data)
    if request.param in ("plain", "clone"):
        return data.clone() if request.param == "clone" else data
    return pickle.loads(pickle.dumps(data))


def test_a_context_with_held_out_edges_cannot_be_read(sampled):
    train = T.RandomLinkSplit(is_undirected=True)(sampled)[0]
    for read in (lambda: train.context, lambda: train["context"]):
        with pytest.raises(ValueError, match="after any split"):
            read()
    assert len(sampled.context["sign"]) == 3000
    again = PlanetoidContextSampler(500, positive_ratio=1, graph_ratio=1, walk_length=2)(train)
    edges = set(map(tuple, train.edge_index.T.tolist()))
    assert set(map(tuple, again.context["pair_index"].T.tolist())) <= edges


@pytest.mark.parametrize("in_place", [False, True])
def test_held_out_labels_leave_a_context(sampled, in_place):
    before = triples(sampled.context)
    labelled, pairs = sampled.context["from_labels"], sampled.context["pair_index"]
    if in_place:  # as Planetoid(split="random") does
        sampled.train_mask[::2] = False
    else:
        sampled = T.RandomNodeSplit(num_val=50, num_test=100)(sampled)
    allowed = ~labelled | sampled.train_mask[pairs].all(dim=0)
    assert 0 < allowed[labelled].float().mean() < 1
    assert torch.equal(triples(sampled.context), before[allowed])


def test_a_subgraph_refuses_the_context_of_the_whole_graph():
    part = PlanetoidContextSampler(10)(planted()).subgraph(torch.arange(100, 300))
    with pytest.raises(ValueError, match="wrong nodes"):
        context_loss(part.x, part.context)


def test_a_subclass_keeps_its_behaviour():
    data = PlanetoidContextSampler(5)(Tagged(**planted().to_dict(), tag=torch.zeros(1)))
    batch = Batch.from_data_list([data, data])
    assert isinstance(data, Tagged) and batch.tag.tolist() == [0, 7]
    assert torch.equal(triples(batch[1].context), triples(data.context))
    del data.context
    assert not hasattr(data, "context")
