import pytest
import torch
from sklearn.linear_model import LogisticRegression

from pyg_planetoid import IterativeClassifier, PlanetoidI, build_model, fit, predict
from tests.graphs import planted

QUICK = {"planetoid-t": {"steps": 10}, "graph-emb": {}, "feat": {}, "ica": {}}


def run(name, data, dtype=None):
    model = build_model(name, data).to(dtype=dtype)
    fit(model, data, seed=0, **QUICK[name])
    return model


@pytest.mark.parametrize("name", QUICK)
def test_the_callers_modes_do_not_reach_the_fit(name, device):
    data = planted(90).to(device)
    expected = predict(run(name, data), data)
    for mode in (torch.no_grad(), torch.inference_mode(), torch.autocast(device.type)):
        with mode:
            model = run(name, data.clone())
        torch.testing.assert_close(predict(model, data), expected)


@pytest.mark.parametrize("name", ["planetoid-t", "graph-emb"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_model_keeps_its_type(name, dtype, device):
    data = planted(90).to(device)
    found = predict(run(name, data, dtype), data)
    torch.testing.assert_close(found, predict(run(name, data), data).to(dtype), atol=0.05, rtol=0)


def test_float64_as_the_default_type():
    data = planted(90)
    expected = predict(run("planetoid-t", data), data).double()
    torch.set_default_dtype(torch.float64)
    try:
        found = predict(run("planetoid-t", data), data)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_ica_alone_learns_in_inference_mode():
    data = planted(90)
    arguments = data.y, data.edge_index, data.train_mask
    with torch.inference_mode():
        found = IterativeClassifier()(*arguments, x=data.x)
    assert torch.equal(found, IterativeClassifier()(*arguments, x=data.x))


def test_bad_input_costs_no_scikit_learn_classifier():
    data, model = planted(90), IterativeClassifier(classifier=LogisticRegression())
    fit(model, data)
    expected = predict(model, data)
    with pytest.raises(ValueError, match="infinite"):
        fit(model, data.clone().update({"x": data.x + torch.inf}))
    assert torch.equal(predict(model, data), expected)


def test_an_interrupt_costs_no_trained_model():
    data, model = planted(90), PlanetoidI(-1, 3, encoder=torch.nn.Linear(60, 8))
    fit(model, data, steps=10)
    expected, calls = predict(model, data), []

    def interrupt(*_):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt

    model.encoder.register_forward_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(model, data, steps=10)
    assert torch.equal(predict(model, data), expected)
