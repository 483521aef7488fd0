import copy

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric.data import Data

from pyg_planetoid import (
    PlanetoidContextSampler,
    PlanetoidG,
    PlanetoidI,
    PlanetoidT,
    build_model,
    fit,
    predict,
)
from pyg_planetoid.data.labels import read_labels
from pyg_planetoid.planetoid.paper.steps import PaperSteps
from pyg_planetoid.runtime.ranks import Ranks
from pyg_planetoid.selection.metrics import score
from tests.graphs import accuracy, planted
from tests.kernels.runtime import no_gpu_sync

NAMES = ["planetoid-t", "planetoid-i", "planetoid-g"]
FLOORS = {"planetoid-t": 0.9, "planetoid-i": 0.6, "planetoid-g": 0.9}
BRIEF = {"pretrain_steps": 20, "iterations": 3}


def trained(name, data, seed=0, **options):
    model = build_model(name, data, recipe="paper")
    return model, fit(model, data, recipe="paper", seed=seed, **options)


def steps_on(name, data, max_step=1e9):
    model = build_model(name, data, recipe="paper", sparse=True)
    step = PaperSteps(model, model.prepare(data.x, fit=True), data.num_nodes, max_step, Ranks())
    step.w.normal_()
    return step


def dense_copy(model):
    model = copy.deepcopy(model)
    model.sparse = False
    return model


def assert_same(first, second, **tolerance):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), **tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_a_context_step_is_sgd_on_the_papers_loss(name, device):
    data = planted().to(device)
    step, context = steps_on(name, data), PlanetoidContextSampler(500)(data).context
    model, w = dense_copy(step.model), torch.nn.Embedding.from_pretrained(step.w.clone(), False)
    (500 * model.context_loss(context, data.x, context_table=w)).backward()
    torch.optim.SGD([*model.parameters(), w.weight], lr=0.02).step()

    step.context(context, 0.02)
    assert_same(step.model, model)
    torch.testing.assert_close(step.w, w.weight.detach())


@pytest.mark.parametrize("name", NAMES)
def test_a_supervised_step_is_sgd_with_a_loss_for_each_branch(name, device):
    data = planted().to(device)
    step, labels = steps_on(name, data), read_labels(data)
    model, x = dense_copy(step.model), data.x[labels.index]
    total = loss = F.cross_entropy(model(x, n_id=labels.index), labels.y)
    if name != "planetoid-g":
        e, features = model.branches(model.prepare(x), model.embed(x, n_id=labels.index))
        total = loss + F.cross_entropy(e, labels.y) + 4 * F.cross_entropy(features, labels.y)
    total.backward()
    torch.optim.SGD(model.parameters(), lr=0.5).step()

    torch.testing.assert_close(step.supervised(labels, lr=0.5, feature_lr=2.0), loss.detach())
    assert_same(step.model, model)


class LargestNewTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        out = func(*args, **kwargs or {})
        is_new = not any(value.alias_info for value in func._schema.returns)
        if is_new and isinstance(out, torch.Tensor) and not out.is_sparse:
            self.size = max(self.size, out.numel())
        return out


@pytest.mark.parametrize("name", NAMES)
def test_a_step_makes_nothing_as_large_as_the_graph(name, device):
    size, data = 100_000, planted()
    context = PlanetoidContextSampler(200)(data.to(device)).context
    x = data.x.to_sparse()
    wide = torch.sparse_coo_tensor(x.indices(), x.values(), (size, size), check_invariants=True)
    y = F.pad(data.y, (0, size - 300))
    large = Data(x=wide, y=y, train_mask=F.pad(data.train_mask, (0, size - 300)))
    step, labels = steps_on(name, large), read_labels(large)
    with LargestNewTensor() as largest:
        step.supervised(labels, 0.1, 0.1)
        step.context(context, 0.1)
    assert 0 < largest.size <= 200 * 50


@pytest.mark.cuda
@pytest.mark.parametrize("name", NAMES)
def test_steps_never_wait_for_the_gpu(name):
    data = planted().cuda()
    step, labels = steps_on(name, data), read_labels(data)
    context, before = PlanetoidContextSampler(500)(data).context, step.w.clone()
    with no_gpu_sync():
        step.supervised(labels, 0.1, 0.1)
        step.context(context, 0.1)
    assert not step.w.equal(before)


@pytest.mark.parametrize("name", NAMES)
def test_it_keeps_the_weights_that_validate_best(name, device):
    data = planted().to(device)
    model, history = trained(name, data, iterations=10)
    probabilities, curve = predict(model, data), dict(history.curves["val_score"])
    assert accuracy(probabilities, data) > FLOORS[name]
    assert curve[history.chosen["iteration"]] == max(curve.values())
    assert float(score(probabilities[data.val_mask], data.y[data.val_mask])) == max(curve.values())
    assert history.curves["loss"][-1][1] < history.curves["loss"][0][1]


@pytest.mark.parametrize(
    ("cls", "sizes", "floor"),
    [(PlanetoidT, (300, 60, 3), 0.8), (PlanetoidI, (-1, 3), 0.6), (PlanetoidG, (300, 3), 0.9)],
)
def test_default_sizes_and_no_validation(cls, sizes, floor, device):
    data, model = planted().to(device), cls(*sizes)
    del data.val_mask
    assert list(fit(model, data, recipe="paper", seed=0).curves) == ["loss"]
    assert accuracy(model(data.x), data) > floor


def test_an_encoder_is_trained(device):
    data = planted().to(device)
    data.x = data.x.view(-1, 6, 10)
    layers = torch.nn.Flatten(), torch.nn.Linear(60, 32), torch.nn.BatchNorm1d(32)
    model = build_model("planetoid-i", data, recipe="paper", encoder=torch.nn.Sequential(*layers))
    fit(model, data, recipe="paper", seed=0, iterations=10)
    assert accuracy(predict(model, data), data) > FLOORS["planetoid-i"]


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_and_the_visible_labels_fix_the_model(name, device):
    data = planted().to(device)
    model = trained(name, data, **BRIEF)[0]
    data.y = data.y.masked_fill(data.test_mask, 0)
    assert_same(trained(name, data, **BRIEF)[0], model, rtol=0, atol=0)
    assert not predict(trained(name, data, 1, **BRIEF)[0], data).equal(predict(model, data))


def test_multi_label_in_small_batches(device):
    data = planted().to(device)
    data.y = F.one_hot(data.y, 4) + F.one_hot(torch.full_like(data.y, 3)) * (data.y > 0)[:, None]
    decided = predict(trained("planetoid-t", data, batch_size=8)[0], data) > 0.5
    assert (decided == data.y)[data.test_mask].float().mean() > 0.9


@pytest.mark.parametrize("directed", [False, True])
def test_the_direction_of_edges_counts_only_on_request(directed, device):
    both_ways, one_way = planted().to(device), planted().to(device)
    one_way.edge_index = one_way.edge_index[:, torch.lt(*one_way.edge_index)]
    first, second = (
        trained("planetoid-g", data, directed=directed, **BRIEF)[0] for data in (both_ways, one_way)
    )
    assert first.table.equal(second.table) != directed


def test_a_hub_does_not_overshoot(device):
    nodes = torch.arange(2000)
    data = Data(edge_index=torch.stack([nodes, nodes * 0]), y=nodes % 2, train_mask=nodes < 10)
    data.num_nodes = 2000
    model = trained("planetoid-g", data.to(device), iterations=2)[0]
    assert model.embed().norm(dim=1).max() < 20


@pytest.mark.parametrize(
    "option",
    [
        {"graph_ratio": 2},
        {"window_size": 1},
        {"batch_size": 0},
        {"context_batch_size": 0},
        {"supervised_steps": 1.5},
        {"context_steps": -1},
        {"lr": float("nan")},
        {"epochs": 3},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises((ValueError, TypeError), match=f"'{next(iter(option))}'"):
        trained("planetoid-t", planted(), **option)


@pytest.mark.parametrize(
    ("name", "published"), list(zip(NAMES, [0.757, 0.612, 0.691], strict=True))
)
def test_cora_reaches_the_paper(name, published, real_data, device):
    data = real_data("Cora").to(device)
    assert accuracy(predict(trained(name, data)[0], data), data) > published - 0.02
