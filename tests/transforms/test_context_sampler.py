import inspect
import pickle

import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData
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
