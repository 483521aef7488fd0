"""What large graphs need, on small ones with the thresholds lowered."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from benchmarks.mentions import mention_graph
from pyg_planetoid import PlanetoidT, build_model, fit, predict
from pyg_planetoid.data import components, features, streamed_features
from pyg_planetoid.train import isolation, placement
from tests.graphs import accuracy, assert_same_state, planted
from tests.second_device import DEVICE, SecondDevice


def mixed(**options):
    data = planted(**options)
    data.x = torch.cat([data.x, torch.randint(50, 60, (data.num_nodes, 2))], dim=1)
    return data


def mapped(tensor, path):
    """A write to it would end the process."""
    np.save(path, tensor.numpy())
    return torch.from_numpy(np.load(f"{path}.npy", mmap_mode="r"))


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize("name", ["planetoid-t", "planetoid-i"])
@pytest.mark.parametrize("layout", ["float16", "uint8", "csr"])
def test_streaming_from_read_only_files_gives_the_same_model(name, layout, tmp_path, monkeypatch):
    data = mixed()
    expected = build_model(name, data)
    fit(expected, data, seed=0, steps=20)
    probabilities = predict(expected, data)

    monkeypatch.setattr(streamed_features, "MAX_COPY_BYTES", 0)
    monkeypatch.setattr(features, "BLOCK_VALUES", 500)
    if layout == "csr":
        x = data.x.to_sparse_csr()
        parts = x.crow_indices().int(), x.col_indices().int(), x.values()
        parts = [mapped(part, tmp_path / str(index)) for index, part in enumerate(parts)]
        data.x = torch.sparse_csr_tensor(*parts, x.shape, check_invariants=True)
    else:
        data.x = mapped(data.x.to(getattr(torch, layout)), tmp_path / "x")
    data.edge_index = mapped(data.edge_index.int(), tmp_path / "edges")
    model = build_model(name, data)
    assert isinstance(model.prepare(data.x, fit=True), streamed_features.StreamedFeatures)
    fit(model, data, seed=0, steps=20)
    torch.testing.assert_close(predict(model, data), probabilities, atol=1e-4, rtol=0)


def test_streamed_features_are_checked(monkeypatch):
    monkeypatch.setattr(streamed_features, "MAX_COPY_BYTES", 0)
    monkeypatch.setattr(features, "BLOCK_VALUES", 500)
    data = planted()
    model = build_model("planetoid-i", data)
    data.x[-1, -1] = torch.inf
    for call in (fit, predict):
        with pytest.raises(ValueError, match="infinite"):
            call(model, data)


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=pytest.mark.cuda)])
def away(request, monkeypatch):
    """A device other than the CPU, and the context in which it exists."""
    if request.param == "cuda":
        return torch.device("cuda"), nullcontext()
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    return DEVICE, SecondDevice()


@pytest.mark.parametrize(
    ("name", "graph", "labels"),
    [
        ("planetoid-t", {}, "classes"),
        ("planetoid-t", {}, "no validation"),
        ("planetoid-t", {}, "multi-label"),
        ("planetoid-t", {"homophily": 0, "signal": 0.7}, "classes"),
        ("planetoid-i", {"signal": 0.7}, "classes"),
        ("planetoid-i", {"signal": 0.7}, "encoder"),
        ("planetoid-g", {}, "classes"),
        ("auto", {}, "classes"),
    ],
)
def test_layers_train_on_a_device_while_the_rest_stays(name, graph, labels, away, monkeypatch):
    monkeypatch.setattr(features, "BLOCK_VALUES", 100_000)
    monkeypatch.setattr(components, "_ROWS", 5000)
    monkeypatch.setattr(placement, "SHARE", 0)
    (device, context), data, options = away, mixed(num_nodes=9001, **graph), {}
    truth = data.clone()
    if labels == "no validation":
        del data.val_mask
    elif labels == "multi-label":
        data.y = torch.nn.functional.one_hot(data.y)
    elif labels == "encoder":
        data.x, options["encoder"] = data.x[:, :60], torch.nn.Linear(60, 16)
    model = build_model(name, data, **options)
    if labels == "encoder":
        model(data.x)  # the stand-in cannot hold a lazy layer
    with context as watch:
        fit(model, data, seed=0, steps=30, device=device)
    assert all(value.is_cpu for value in model.state_dict().values())
    assert accuracy(predict(model, data), truth) > 0.8
    if watch is not None:
        assert any(shape[:1] in [(512,), (8192,)] for shape in watch.shapes)
        assert not any(9001 in shape and len(shape) > 1 for shape in watch.shapes)


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["planetoid-t", "planetoid-i", "planetoid-g", "auto"])
def test_a_small_graph_trains_on_the_gpu_and_comes_back(name):
    data = mixed(signal=0.7)
    model = build_model(name, data)
    fit(model, data, seed=0, steps=30, device="cuda")
    assert data.x.is_cpu and all(value.is_cpu for value in model.state_dict().values())
    assert accuracy(predict(model, data), data) > 0.8


@pytest.mark.parametrize(("memory", "moves"), [(10**9, True), (10**6, False)])
@pytest.mark.parametrize("fails", [False, True])
def test_a_graph_moves_to_a_device_that_has_room(memory, moves, fails, away, monkeypatch):
    (device, context), data, seen = away, planted(), []

    def recipe(model, inputs, task, run, settings):
        seen.extend([task.edges.source, task.train.y, model.table])
        seen[:] = [tensor.device.type for tensor in seen]
        model.table.detach().fill_(7)
        if fails:
            raise KeyboardInterrupt

    monkeypatch.setattr(placement, "has_kernels", lambda _: True)
    monkeypatch.setattr(placement, "total_memory", lambda _: memory)
    monkeypatch.setattr("pyg_planetoid.planetoid.method._fit_default", recipe)
    model = build_model("planetoid-g", data)
    before = model.table.detach().clone()
    with context, pytest.raises(KeyboardInterrupt) if fails else nullcontext():
        fit(model, data, device=device)
    assert seen == [device.type if moves else "cpu"] * 3
    assert data.edge_index.is_cpu and all(value.is_cpu for value in model.state_dict().values())
    assert model.table.equal(before if fails else torch.full_like(before, 7))


def test_a_table_stays_on_the_host_in_a_loop_of_your_own(away):
    (device, context), data = away, planted()
    model, n_id = PlanetoidT(300, 60, 3, sparse=True).eval(), torch.tensor([7, 2, 250])
    expected = model(data.x[n_id], n_id=n_id)
    with context:
        model.move_layers(device)
        found = model(data.x[n_id].to(device), n_id=n_id).cpu()
        everywhere = predict(model, data)
    assert model.table.is_cpu
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(everywhere[n_id], expected.softmax(dim=1))


@pytest.mark.parametrize(("name", "recipe"), [("feat", "default"), ("planetoid-t", "paper")])
def test_other_methods_say_that_they_train_beside_their_data(name, recipe):
    with pytest.raises(ValueError, match=r"use data\.to"):
        fit(build_model(name, planted()), planted(), recipe=recipe, device=DEVICE)


@pytest.mark.parametrize("has_room", [True, False])
@pytest.mark.parametrize("is_changed", [True, False])
def test_a_large_model_outlasts_a_failed_fit(has_room, is_changed, monkeypatch, tmp_path):
    for module in ("nn.layers", "train.isolation"):
        monkeypatch.setattr(f"pyg_planetoid.{module}.PERIOD", 101)
    monkeypatch.setattr(isolation, "_WORTH_A_FILE", 1000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path if has_room else tmp_path / "missing"))
    model = PlanetoidT(300, 60, 3)
    model.table.detach()[-1, -1] += is_changed
    expected = {key: value.clone() for key, value in model.state_dict().items()}
    with pytest.raises(ValueError, match="lr"):
        fit(model, planted(), lr=-1)
    assert_same_state(model.state_dict(), expected)
    assert not list(tmp_path.iterdir())


def test_many_unlabelled_nodes_teach_features_that_no_label_shows():
    """Learning from its own predictions must not run to one class either."""
    data = mention_graph(60_000)
    scores = {}
    for name in ("feat", "planetoid-i"):
        model = build_model(name, data)
        fit(model, data, seed=0)
        scores[name] = accuracy(predict(model, Data(x=data.x)), data)
    assert scores["planetoid-i"] > max(scores["feat"] + 0.15, 0.75)
