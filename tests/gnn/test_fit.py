from copy import deepcopy

import pytest
import torch
from torch.nn import functional as F
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GCN, GCNConv, GraphSAGE, to_hetero
from torch_geometric.transforms import ToSparseTensor

from pyg_planetoid import PlanetoidI, fit, predict
from pyg_planetoid.gnn import caller, method
from pyg_planetoid.runtime.run import Run
from tests.graphs import accuracy, assert_same_state, planted

QUICK = {"steps": 40, "lr": 0.03, "seed": 0}
ALONE = QUICK | {"teacher_weight": 0}
TAUGHT = QUICK | {"teacher": {"steps": 10}}


class Blind(torch.nn.Module):
    """A row for each node, which nothing but a teacher can fill."""

    def __init__(self):
        super().__init__()
        self.rows, self.calls = torch.nn.Embedding(300, 3), []

    def forward(self, x, edge_index, edge_weight=None, n_id=None):
        self.calls.append((edge_index, edge_weight, n_id))
        return 10 * self.rows(n_id)


@pytest.mark.parametrize("batches", [{}, {"batch_size": 128, "num_neighbors": [2]}])
def test_the_teacher_reaches_the_module(teacher, device, batches):
    data, model = planted(signal=0.15).to(device), Blind()
    data.edge_weight = data.edge_index[0] + 1.0
    history = fit(model, data, steps=80, lr=0.1, weight_decay=0, teacher=teacher, **batches)
    edge_index, weight, n_id = model.calls[-1]
    assert torch.equal(weight, n_id[edge_index[0]] + 1.0)
    assert (len(weight) < data.num_edges) == bool(batches)
    probabilities = predict(model, data)
    assert accuracy(probabilities, data) > 0.85
    right = (probabilities.argmax(dim=1) == data.y)[data.val_mask]
    assert history.chosen["val_score"] == pytest.approx(right.float().mean().item())


def test_one_seed_gives_one_model_from_any_start_and_form():
    data, models = planted(), [GraphSAGE(width, 8, 2, 3) for width in (60, -1)]
    sparse = data.clone()
    sparse.x = data.x.double().to_sparse_csr()
    fit(models[0], data, **ALONE)
    fit(models[1], [sparse], **ALONE)
    assert_same_state(models[0].state_dict(), models[1].state_dict())
    expected = models[0](data.x, data.edge_index).softmax(dim=1)
    torch.testing.assert_close(predict(models[1], sparse), expected)


def test_frozen_and_pretrained_weights_stay():
    data, model = planted(), GCN(60, 8, 2, 3)
    frozen = model.convs[0].requires_grad_(False).lin.weight.clone()
    fit(model, data, **ALONE)
    assert torch.equal(model.convs[0].lin.weight, frozen)
    before = deepcopy(model.state_dict())
    fit(model, data, **ALONE | {"lr": 1e-9, "reset": False})
    torch.testing.assert_close(model.state_dict(), before)


@pytest.mark.parametrize("form", ["edge_index", "adj_t"])
def test_a_large_graph_is_sampled_and_no_cache_is_stale(form, monkeypatch):
    data, model = planted(signal=0.5), GCN(60, 8, 2, 3, cached=True)
    data = ToSparseTensor(layout=torch.sparse_csr)(data) if form == "adj_t" else data
    monkeypatch.setattr(caller, "_SMALL", 0)
    for_small = method.total_memory
    monkeypatch.setattr(method, "total_memory", lambda device: 1000)
    assert fit(model, data, **ALONE).chosen["num_neighbors"] == [10, 10]
    assert accuracy(predict(model, data), data) > 0.9
    monkeypatch.setattr(method, "total_memory", for_small)
    model(data.x, data[form])
    other = planted(90, signal=0.5, seed=1)
    assert accuracy(predict(model, other), other) > 0.9
    assert model.convs[0].cached


def test_several_graphs_with_several_labels():
    graphs = [planted(60, signal=0.5, seed=seed) for seed in range(5)]
    graphs = [Data(g.x, g.edge_index, y=1 - F.one_hot(g.y)) for g in graphs]
    model, new = GraphSAGE(60, 8, 2, 3), graphs.pop()
    fit(model, graphs, **QUICK)
    found = predict(model, Data(new.x, new.edge_index))
    assert ((found > 0.5) == new.y).float().mean() > 0.9
    torch.testing.assert_close(predict(model, [graphs[0], new])[60:], found)
    with pytest.raises(ValueError, match="must label nodes"):
        fit(model, [Data(new.x, new.edge_index, y=torch.tensor([1]))] * 2)


@pytest.mark.parametrize("kind", ["multi-label", "one logit", "gaps, no validation"])
def test_other_labels(kind):
    data = planted(num_classes=2, signal=0.5)
    truth, width = data.clone(), {"multi-label": 2, "one logit": 1}.get(kind, 4)
    if kind == "multi-label":
        data.y = F.one_hot(data.y)
    elif width == 4:
        data.y = truth.y = 2 * data.y
        del data.val_mask
    fit(model := GCN(40, 8, 2, width), data, **TAUGHT)
    assert accuracy(predict(model, data), truth) > 0.9


def test_a_typed_graph():
    flat, data = planted(signal=0.5), HeteroData()
    data["word"].x = torch.eye(60)
    data["text"].update({key: flat[key] for key in ("y", "train_mask", "val_mask")})
    data["text"].x = torch.ones(300, 1)
    data["text", "has", "word"].edge_index = flat.x.nonzero().T
    data["word", "rev_has", "text"].edge_index = flat.x.nonzero().T.flip(0)
    models = [to_hetero(GraphSAGE(-1, 8, 2, 3), data.metadata()) for _ in range(3)]
    for seed, model in enumerate(models):
        fit(model, data, **TAUGHT | {"seed": seed})
    assert sum(accuracy(predict(model, data), flat) for model in models) / 3 > 0.85
    with pytest.raises(TypeError, match="to_hetero"):
        fit(GCNConv(1, 3), data)


def test_an_interrupted_fit_is_undone_and_goes_on(teacher, tmp_path, monkeypatch):
    data, models = planted(signal=0.15), [GCN(60, 8, 2, 3, dropout=0.5) for _ in range(2)]
    options = QUICK | {"teacher": teacher}
    fit(models[0], data, **options)
    options |= {"checkpoint": tmp_path, "checkpoint_every": 0}
    before, log = deepcopy(models[1].state_dict()), Run.log

    def interrupt(run, step, **values):
        if step == 25:
            raise KeyboardInterrupt
        log(run, step, **values)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "log", interrupt)
        fit(models[1], data, **options)
    assert_same_state(models[1].state_dict(), before)
    assert fit(models[1], data, **options).resumed == 4
    assert_same_state(models[1].state_dict(), models[0].state_dict())


def test_wrong_input_is_named():
    data = planted()
    for model, options, message in (
        (torch.nn.Linear(60, 3), {}, r"forward\(x, edge_index\)"),
        (GCN(60, 8, 2, 2), ALONE, "3 classes"),
        (GCN(60, 8, 2, 3), {"epochs": 3}, "no option 'epochs'"),
        (GCN(60, 8, 2, 3), {"recipe": "paper"}, "only the default"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            fit(model, data, **options)
    data.x[0, 0] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        fit(GCN(60, 8, 2, 3), data)


def test_labels_teach_an_encoder_what_the_graph_cannot():
    """The edges are random, and the class is one of 16 columns, which two numbers must carry."""
    data = planted(600, 2, homophily=0.5)
    data.x = torch.randn(600, 16)
    data.y = (data.x[:, 0] > 0).long()
    data.train_mask, data.val_mask, data.test_mask = F.one_hot(torch.arange(600) % 3).bool().T
    model = PlanetoidI(-1, 2, encoder=torch.nn.Linear(16, 2))
    history = fit(model, data, seed=0, steps=80, batch_size=64)
    probabilities = predict(model, data)
    assert accuracy(probabilities, data) > 0.9
    torch.testing.assert_close(history.held_out.probabilities, probabilities[data.val_mask])
