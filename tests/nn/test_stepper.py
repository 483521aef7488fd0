import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pyg_planetoid import build_model, fit, predict
from pyg_planetoid.data.feature_scaler import drop
from pyg_planetoid.kernels.cpu import adagrad as on_cpu
from pyg_planetoid.kernels.cuda import adagrad as on_cuda
from pyg_planetoid.nn import row_optimizer, stepper
from pyg_planetoid.runtime.run import Run
from tests.graphs import accuracy, planted, widened


def test_steps_equal_those_of_torchs_adam():
    x, models = torch.randn(9, 4), [torch.nn.Linear(4, 2) for _ in range(2)]
    models[1].load_state_dict(models[0].state_dict())
    part = stepper.Trainee(models[0], 0.1, 0.01)
    ours = stepper.Stepper([part], lambda rows: models[0](x[rows]).square().sum(), Run(), False)
    theirs = torch.optim.Adam(models[1].parameters(), 0.1, (0.75, 0.99), weight_decay=0.01)
    for rows in torch.arange(9).split(3):
        ours(rows)
        theirs.zero_grad()
        models[1](x[rows]).square().sum().backward()
        theirs.step()
    torch.testing.assert_close(models[0].state_dict(), models[1].state_dict())


@pytest.mark.parametrize("kernel", [on_cpu, on_cuda])
@pytest.mark.parametrize("whole", [False, True])
def test_adagrad_moves_just_the_rows_in_use(kernel, whole):
    weight, squares, moved = torch.randn(6, 3), torch.rand(6, 1), torch.zeros(6, dtype=torch.bool)
    rows, slope = torch.tensor([1, 4]), torch.randn(2, 3)
    step, expected = slope + 0.1 * weight[rows], weight.clone()
    expected[rows] -= 0.5 * step / (squares[rows] + step.square().mean(1, keepdim=True)).sqrt()
    given = (None, torch.zeros(6, 3).index_copy(0, rows, slope)) if whole else (rows, slope)
    kernel.descend(weight, squares, moved, *given, 0.5, 0.1)
    torch.testing.assert_close(weight, expected)
    assert moved.nonzero().view(-1).equal(rows)


@pytest.mark.parametrize("name", ["planetoid-t", "planetoid-i"])
def test_a_step_over_very_many_features_has_fixed_shapes_on_a_gpu(name, monkeypatch):
    """A GPU's path runs here on the CPU, which alone reads a kernel's seed and a ReLU's slope."""
    waiting = {"nonzero", "masked_select", "_unique2", "equal", "is_nonzero", "repeat_interleave"}
    traces, take_step = {}, stepper.Stepper._step

    class Trace(TorchDispatchMode, list):
        __hash__ = object.__hash__

        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            out, called = operator(*args, **kwargs or {}), operator.overloadpacket.__name__
            assert called not in waiting and not getattr(out, "is_sparse", False)
            assert called != "_local_scalar_dense" or args[0].shape == (1,)
            self.append((called, getattr(out, "shape", None)))
            return out

    def traced(self, *batch):
        trace = Trace()
        list.__init__(trace)
        with trace:
            loss = take_step(self, *batch)
        traces.setdefault(self, set()).add(tuple(trace))
        return loss

    monkeypatch.setattr(stepper, "_takes_whole_gradient", lambda _: True)
    monkeypatch.setattr(row_optimizer, "kernel", lambda *_: on_cuda)
    monkeypatch.setattr(stepper.Stepper, "_step", traced)
    data = widened(planted(signal=0.6))
    fit(model := build_model(name, data, hidden_channels=8), data, seed=0, steps=20)
    assert [len(found) for found in traces.values()] == [1] * 4
    assert accuracy(predict(model, data), data) > 0.85


@pytest.mark.parametrize("rate", [0.1, 0.5, 1.0])
def test_dropout_keeps_its_share_and_the_mean(rate):
    kept = drop(torch.ones(301, 333), rate)
    assert float((kept == 0).float().mean()) == pytest.approx(rate, abs=0.01)
    assert float(kept.mean()) == pytest.approx(float(rate < 1), abs=0.01)
