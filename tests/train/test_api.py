"""What holds for every method."""

import pytest
import torch
from torch_geometric.transforms import ToSparseTensor

from pyg_planetoid import PlanetoidContextSampler, PlanetoidT, build_model, fit, predict
from pyg_planetoid.train.method import METHODS, method_named
from tests.graphs import accuracy, planted


def run(name, data, **options):
    model = build_model(name, data, split=options.get("split", 0))
    quick = {"steps": 30} if name.startswith("planetoid") else {}
    fit(model, data, seed=0, **quick | options)
    return model, predict(model, data, split=options.get("split", 0))


@pytest.fixture
def data():
    return planted(150, signal=0.6)


@pytest.mark.parametrize("name", METHODS)
def test_learns_without_touching_data_or_other_labels(data, device, name):
    data = data.to(device)
    before, generator = data.clone(), torch.get_rng_state()
    model = build_model(name, data)
    torch.set_rng_state(generator)
    fit(model, data, seed=0)
    assert torch.equal(torch.get_rng_state(), generator)
    out = predict(model, data)
    assert not model.training
    assert out.device == data.y.device
    torch.testing.assert_close(out.sum(dim=1).cpu(), torch.ones(150))
    assert accuracy(out, data) > 0.75
    assert data.keys() == before.keys()
    assert all(torch.equal(data[key], value) for key, value in before)

    data.y = data.y.masked_fill(data.test_mask, 99)
    del data.test_mask
    other = build_model(name, data)
    fit(other, data, seed=0)
    torch.testing.assert_close(other.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert torch.equal(predict(other, data), out)


@pytest.mark.parametrize("name", METHODS)
def test_gaps_in_classes_any_numbering_and_no_validation(data, name):
    data.y = 2 * data.y + 1
    data = data.subgraph(torch.randperm(150))
    del data.val_mask
    _, out = run(name, data)
    assert out.shape == (150, 6)
    assert accuracy(out, data) > 0.75


@pytest.mark.parametrize("name", METHODS)
def test_multi_label_works_or_is_refused(data, name):
    classes, data.y = data.y, torch.nn.functional.one_hot(data.y)
    if method_named(name).multi_label:
        _, out = run(name, data)
        data.y = classes
        assert accuracy(out, data) > 0.75
    else:
        with pytest.raises(ValueError, match="multi-label"):
            run(name, data)


def test_other_forms_of_the_same_data_give_the_same_model(data):
    _, expected = run("planetoid-t", data)
    changed = ToSparseTensor()(data)
    changed.y = data.y.masked_fill(data.test_mask, -1)[:, None]
    for mask in ("train_mask", "val_mask"):
        changed[mask] = torch.stack([~data[mask], data[mask] | data.test_mask], dim=1)
    assert torch.equal(run("planetoid-t", changed, split=1)[1], expected)


def test_stored_context_from_an_older_split_is_not_used(data):
    _, expected = run("planetoid-t", data)
    older = data.clone().update({"train_mask": data.test_mask})
    data.context = PlanetoidContextSampler(500, graph_ratio=0)(older).context
    assert torch.equal(run("planetoid-t", data)[1], expected)


def test_a_class_with_no_training_node(data):
    data.train_mask &= data.y != 1
    _, out = run("planetoid-t", data)
    data.test_mask &= data.y != 1
    assert accuracy(out, data) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: {"x": data.x.index_fill(0, torch.tensor([9]), torch.inf)}, "infinite"),
        (lambda data: {"train_mask": data.train_mask & False}, "'train_mask' selects no node"),
        (lambda data: {"val_mask": data.val_mask & False}, "'val_mask' selects no node"),
        (lambda data: {"train_mask": torch.arange(30)}, "boolean"),
        (lambda data: {"y": data.y / 2}, "not whole"),
        (lambda data: {"y": data.y + 1}, "out_channels"),
        (lambda data: {"y": data.y[:-1]}, "150 nodes"),
        (lambda data: {"x": data.x[:, :-1]}, "59 columns"),
        (lambda data: {"edge_index": data.edge_index + 1}, "node id 150"),
        (lambda data: data.subgraph(torch.arange(99)), "PlanetoidI"),
    ],
)
def test_bad_input_is_named_and_costs_no_trained_model(data, change, message):
    model, expected = run("planetoid-t", data, steps=2)
    with pytest.raises((TypeError, ValueError), match=message):
        fit(model, data.clone().update(change(data)))
    assert torch.equal(predict(model, data), expected)


@pytest.mark.parametrize("name", ["planetoid-t", "planetoid-g", "graph-emb"])
def test_a_table_is_not_learnt_by_rows_that_n_id_renames(data, name):
    data.n_id = torch.arange(150).flip(0)
    with pytest.raises(ValueError, match="part of a larger graph"):
        run(name, data)
    data.n_id = torch.arange(149)
    with pytest.raises(ValueError, match=r"'n_id' must have shape \[150\]"):
        predict(build_model(name, data), data)


def test_wrong_objects_are_named(data):
    with pytest.raises(TypeError, match="must be a torch_geometric"):
        fit(PlanetoidT(150, 60, 3), data.to_dict())
    with pytest.raises(TypeError, match="Linear"):
        fit(torch.nn.Linear(1, 1), data)
    with pytest.raises(ValueError, match="planetoid-t, "):
        build_model("gcn", data)
    with pytest.raises(ValueError, match="'recipe'"):
        build_model("planetoid-t", data, recipe="best")


@pytest.mark.parametrize("progress", [None, True])
def test_progress_shows_off_a_terminal_only_when_asked(data, capsys, progress):
    run("planetoid-t", data, steps=2, progress=progress)
    assert ("Training" in capsys.readouterr().err) == bool(progress)
