import pytest
import torch

from benchmarks.mentions import mention_graph
from pyg_planetoid import build_model, fit, predict
from pyg_planetoid.baselines import penalty_loop
from pyg_planetoid.baselines.models import TSVM, ManiReg
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.metrics import score
from pyg_planetoid.selection.trials import tempered_log_loss
from tests.graphs import accuracy, planted


def trained(name, data, **options):
    fit(model := build_model(name, data), data, seed=0, **options)
    return predict(model, data)


def test_the_penalty_of_manireg_is_the_laplacian_form(device):
    data, model = planted().to(device), ManiReg(60, 3).to(device)
    outputs = model(data.x)
    adjacency = torch.zeros(300, 300, device=device)
    adjacency[tuple(data.edge_index)] = 1
    form = (outputs.t() @ (adjacency.sum(dim=1).diag() - adjacency) @ outputs).trace()
    penalty = model.penalty(model.scaler(data.x), data.edge_index)
    assert penalty.item() == pytest.approx(2 * form.item() / data.num_edges / 3, rel=1e-2)


def test_tsvm_gives_each_class_its_share_of_the_unlabelled(device):
    model = TSVM(4, 1).to(device)
    model.layers[0].weight.data = torch.tensor([[4.0], [1], [3], [-2]], device=device)
    x, index = model.scaler(torch.eye(4, device=device)), torch.arange(4, device=device)
    penalty = model.penalty(x, index, torch.tensor([0.5], device=device))
    assert penalty.item() == pytest.approx(1.5**2 / 4)


@pytest.mark.parametrize("name", ["semiemb", "tsvm", "diel"])
def test_unlabelled_nodes_help_even_without_validation(device, name):
    data = planted(900, signal=0.45).to(device)
    data.y = 2 * data.y
    del data.val_mask
    found = trained(name, data)
    assert accuracy(found, data) > accuracy(trained("feat", data), data) + 0.03
    assert not found[:, 1::2].any()


@pytest.mark.parametrize("name", ["feat", "manireg", "semiemb", "tsvm"])
def test_several_labels_and_unscaled_columns(device, name):
    data = planted()
    data.x = (torch.eye(3)[data.y] + 0.3 * torch.randn(300, 3)) * torch.tensor([1e4, 1, 1e-3]) + 5
    data.y = torch.stack([data.y > 0, data.y < 2, data.y == 1], dim=1).float()
    found = trained(name, data.to(device), **({} if name == "feat" else {"weight_decay": 1e-4}))
    assert score(found[data.test_mask], data.y[data.test_mask]) > 0.9


@pytest.mark.parametrize("subdivided", [False, True])
def test_manireg_carries_labels_along_links_and_through_nodes_without_features(device, subdivided):
    data = planted(homophily=0.95)
    data.x = torch.eye(300)  # no unlabelled node shares a feature with a labelled one
    if subdivided:
        middle = 300 + torch.arange(data.num_edges)
        data.edge_index = torch.stack([data.edge_index.view(-1), middle.repeat(2)])
        for key in ("x", "y", "train_mask", "val_mask", "test_mask"):
            more = data[key].new_zeros(len(middle), *data[key].shape[1:])
            data[key] = torch.cat([data[key], more])
    found = trained("manireg", data.to(device), penalty_weight=1.0, weight_decay=1e-5)
    assert accuracy(found, data) > 0.85


def test_diel_learns_from_lists_that_hold_no_seed():
    data = mention_graph(20_000)
    assert accuracy(trained("diel", data), data) > accuracy(trained("feat", data), data) + 0.03


def test_fit_keeps_the_step_that_validates_best():
    data = planted()
    history = fit(model := build_model("tsvm", data), data, num_steps=30)
    found = tempered_log_loss(predict(model, data)[data.val_mask], data.y[data.val_mask])
    assert found == pytest.approx(min(value for _, value in history.curves["val_loss"]))


@pytest.mark.parametrize("name", ["manireg", "semiemb", "tsvm"])
def test_of_very_many_columns_the_common_and_the_labelled_learn(device, monkeypatch, name):
    monkeypatch.setattr(penalty_loop, "MAX_COLUMNS", 61)
    monkeypatch.setattr(penalty_loop, "MAX_WEIGHTS", 0)
    data = planted(signal=0.6)
    data.x = torch.cat([torch.eye(300), data.x, torch.randn(300, 1)], dim=1)
    data = data.to(device)
    history = fit(model := build_model(name, data), data, seed=0, num_steps=30)
    learnt = model.layers[0].weight.any(dim=1)
    assert learnt[:30].all() and not learnt[30:300].any() and learnt[300:].all()
    found = predict(model, data)
    assert accuracy(found, data) > 0.8
    best = min(value for _, value in history.curves["val_loss"])
    assert tempered_log_loss(found[data.val_mask], data.y[data.val_mask]) == pytest.approx(best)


@pytest.mark.parametrize("max_columns", [20, 100])
@pytest.mark.parametrize("last_step", [5, 47])
def test_an_interrupted_fit_ends_with_the_same_model(monkeypatch, tmp_path, last_step, max_columns):
    monkeypatch.setattr(penalty_loop, "MAX_COLUMNS", max_columns)
    monkeypatch.setattr(penalty_loop, "MAX_WEIGHTS", 0)
    data, options = planted(), {"seed": 0, "num_steps": 12, "penalty_weight": 1.0}
    expected = fit(whole := build_model("semiemb", data), data, **options)
    options |= {"checkpoint": tmp_path, "checkpoint_every": 0}

    def log(run, step, **values):
        if step >= last_step:
            raise KeyboardInterrupt
        record(run, step, **values)

    record, model = Run.log, build_model("semiemb", data)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "log", log)
        fit(model, data, **options)
    history = fit(model, data, **options)
    assert history.resumed >= last_step
    assert (history.curves, history.chosen) == (expected.curves, expected.chosen)
    torch.testing.assert_close(model.state_dict(), whole.state_dict(), atol=0, rtol=0)
