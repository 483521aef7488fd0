import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch_geometric.data import Data

import pyg_planetoid
from pyg_planetoid import PlanetoidI, build_model, fit, load, predict, save
from pyg_planetoid.data import fitted_module
from pyg_planetoid.data.fitted_module import Part
from pyg_planetoid.io.read_graph import read_features
from pyg_planetoid.train.method import EMBEDDINGS, METHODS, name_of
from tests.graphs import assert_same_state, planted

IN_A_NEW_PROCESS = """
import sys
from pathlib import Path
import torch
from torch_geometric.data import Data
from safetensors.torch import load_file
from pyg_planetoid import load
from tests.io.test_saved_model import graph, output

torch.load = None
for path in Path(sys.argv[1]).glob("*.model"):
    expected = load_file(path.with_suffix(".output"))["output"]
    torch.testing.assert_close(output(load(path), graph()), expected, atol=1e-4, rtol=1e-3)
    print(path.stem)
"""


def graph():
    return planted(90)


def output(model, data):
    return predict(model, data) if name_of(model) in METHODS else model.embed().detach()


@pytest.fixture
def path(tmp_path):
    save(PlanetoidI(5, 3), tmp_path / "model")
    return tmp_path / "model"


def test_every_method_predicts_the_same_here_and_in_a_new_process(tmp_path, device):
    data = graph().to(device)
    for name in METHODS | EMBEDDINGS:
        model = build_model(name, data)
        fit(model, data, seed=0)
        save(model, tmp_path / f"{name}.model")
        loaded, expected = load(tmp_path / f"{name}.model", device=device), output(model, data)
        assert (type(loaded), repr(loaded), loaded.training) == (type(model), repr(model), False)
        torch.testing.assert_close(output(loaded, data), expected, msg=name)
        safetensors.torch.save_file({"output": expected.contiguous()}, tmp_path / f"{name}.output")
    if device.type == "cpu":
        command = [sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=Path(__file__).parents[2]
        )
        assert set(done.stdout.split()) == set(METHODS | EMBEDDINGS), done.stderr


def test_names_survive_saving_again(read, path):
    data = read("Zoë,007\n", labels="Zoë,x\n007,y\n", features="node,age\nZoë,1\n007,2\n")
    save(PlanetoidI(1, 2), path, data)
    save(load(path), path)
    model = load(path)
    assert (model.node_names, model.class_names) == (["Zoë", "007"], ["x", "y"])
    assert model.feature_encoding == data.feature_encoding


def test_a_lazy_model_needs_its_size(path):
    model, x = PlanetoidI(-1, 3).eval(), torch.rand(4, 6)
    with pytest.raises(ValueError, match="lazy"):
        save(model, path)
    expected = model(x)
    save(model, path)
    assert torch.equal(load(path)(x), expected)


def test_a_users_encoder_is_given_again(path):
    model, x = PlanetoidI(-1, 3, encoder=torch.nn.Linear(6, 4)).eval(), torch.rand(4, 6)
    expected = model(x)
    save(model, path)
    assert torch.equal(load(path, encoder=torch.nn.Linear(6, 4))(x), expected)
    with pytest.raises(TypeError, match=r"load\(path, encoder=\.\.\.\)"):
        load(path)
    with pytest.raises(ValueError, match="size mismatch"):
        load(path, encoder=torch.nn.Linear(6, 5))


def test_what_needs_pickle_is_refused(path):
    from sklearn.linear_model import LogisticRegression  # The new process does without it.

    with pytest.raises(TypeError, match=r"without pickle.*LogisticRegression"):
        save(pyg_planetoid.IterativeClassifier(classifier=LogisticRegression()), path)
    with pytest.raises(TypeError, match="your own class Mine"):
        save(type("Mine", (PlanetoidI,), {})(5, 3), path)


def test_the_file_has_the_usual_permissions_and_the_model_does_not_need_it(path):
    (other := path.with_name("other")).touch()
    assert path.stat().st_mode == other.stat().st_mode
    model, x = load(path), torch.rand(4, 5)
    expected = model(x)
    path.write_bytes(bytes(path.stat().st_size))
    assert torch.equal(model(x), expected)


def test_tied_weights(path):
    def encoder():
        return torch.nn.Sequential(*[torch.nn.Linear(4, 4)] * 2)

    model, x = PlanetoidI(-1, 3, encoder=encoder()).eval(), torch.rand(4, 4)
    expected = model(x)
    save(model, path)
    assert torch.equal(load(path, encoder=encoder())(x), expected)


def test_loading_draws_no_random_numbers(path):
    state = torch.get_rng_state()
    load(path)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-300] + bytes([content[-300] ^ 1]) + content[-299:],
        lambda content: content.replace(b"planetoid-i", b"planetoid-t"),
        lambda content: safetensors.torch.save({"other": torch.ones(1)}),
    ],
)
def test_a_damaged_file(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def test_a_newer_file(path):
    metadata = {"pyg_planetoid": json.dumps({"format_version": 99})}
    safetensors.torch.save_file({"weight": torch.ones(1)}, path, metadata)
    with pytest.raises(ValueError, match=r"format version 99.*upgrade"):
        load(path)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_file(path, monkeypatch, failure):
    def fail(_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        save(PlanetoidI(7, 2), path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


def test_a_file_of_version_1_keeps_opening(write):
    """Users hold such files, so this one is never written again."""
    model = load(Path(__file__).with_name("version-1.safetensors"))
    new = write("new.csv", "node,town,about,age\nGus,Rome,Cats and graphs,\nHal,oslo,walks,30\n")
    assert model.node_names == ["Ann", "Bob", "Zoë", "007", "Ed", "Flo"]
    assert model.class_names == ["blue", "red"]
    logits = torch.tensor([[0.073, -0.0809], [-0.465, 0.4623]])
    torch.testing.assert_close(model(read_features(new, model).x), logits, atol=1e-3, rtol=0)


FORMAT_1 = Path(__file__).with_name("format-1")


def graph_of_format_1():
    """The graph of the files that release 0.2.0 wrote, with its predictions by method."""
    return Data(**safetensors.torch.load_file(FORMAT_1 / "expected.safetensors"))


@pytest.mark.parametrize("name", sorted({file.stem for file in FORMAT_1.iterdir()} - {"expected"}))
def test_models_of_format_1_predict_as_they_did_also_when_saved_again(name, path):
    data, model = graph_of_format_1(), load(FORMAT_1 / f"{name}.safetensors")
    torch.testing.assert_close(predict(model, data), data[name])
    save(model, path)
    torch.testing.assert_close(predict(load(path), data), data[name])


@pytest.mark.parametrize("name", ["auto", "planetoid-t", "planetoid-i", "planetoid-g"])
def test_models_of_format_2_label_old_and_new_nodes_as_they_did(name):
    """Release 0.3.0 fitted them on all but the last 6 nodes. They are never written again."""
    folder = FORMAT_1.with_name("format-2")
    data = Data(**safetensors.torch.load_file(folder / "expected.safetensors"))
    found = predict(load(folder / f"{name}.safetensors"), data)
    torch.testing.assert_close(found, data[name], atol=1e-4, rtol=0)


def test_parts_that_a_fit_adds_are_built_again(path, monkeypatch):
    class Trees(Part):
        def __init__(self, depth):
            super().__init__()
            self.depth = depth

    Trees.__module__ = fitted_module.__name__
    monkeypatch.setattr(fitted_module, "Trees", Trees, raising=False)
    model = pyg_planetoid.RelationalClassifier()
    model.inner, model.trees = pyg_planetoid.PlanetoidT(7, 5, 3, embedding_dim=2), Trees(4)
    model.trees.register_buffer("splits", torch.arange(9))
    save(model, path)
    loaded = load(path)
    assert (repr(loaded.inner), loaded.trees.depth) == ("PlanetoidT(7, 5, 3)", 4)
    assert_same_state(loaded.state_dict(), model.state_dict())
