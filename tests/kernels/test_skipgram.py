"""The window and descent kernels of both back ends, against plain PyTorch."""

import contextlib
from collections import Counter

import pytest
import torch
import torch.nn.functional as F

from pyg_planetoid.kernels import kernel
from tests.kernels.triton_tools import triton_on_cpu


@pytest.fixture(params=["cpu", "interpreter", pytest.param("cuda", marks=pytest.mark.cuda)])
def call(request):
    """Calls a kernel of one back end, from CPU tensors to a CPU tensor."""
    device = torch.device("cuda" if request.param == "cuda" else "cpu")

    def run(module, function, *args):
        args = [arg.to(device) if isinstance(arg, torch.Tensor) else arg for arg in args]
        with triton_on_cpu() if request.param == "interpreter" else contextlib.nullcontext():
            return getattr(kernel(module, device), function)(*args).cpu()

    return run


@pytest.mark.parametrize(("width", "squared"), [(1, False), (50, False), (128, True)])
def test_descent_follows_the_gradient(call, width, squared):
    own, other = 0.9 * F.normalize(torch.randn(2, 11, width), dim=2)
    contexts, noise = torch.randint(11, (11, 4)), torch.randint(11, (3, 4))
    targets, center = torch.rand(11, 4) if squared else None, 0.1 * torch.randn(width)
    nodes = torch.arange(11)[:, None]
    rows = torch.cat([contexts, noise[nodes[:, 0] // 4]], dim=1)

    scores = (own[:, None] * other[rows]).sum(dim=2).requires_grad_()
    near, far = scores.chunk(2, dim=1)
    if squared:
        losses = (near - targets) ** 2 / 2, far**2 / 2
    else:
        losses = -F.logsigmoid(near), -F.logsigmoid(-far) - far / 2
    (torch.cat([losses[0], 3 * losses[1]], dim=1) * (rows != nodes) / 4).sum().backward()
    gradient = (scores.grad[:, :, None] * (other[rows] - center)).sum(dim=1)
    expected = F.normalize(own - center - 0.7 * gradient)
    contexts[5], expected[5] = -1, own[5]

    args = own, other, contexts.int(), targets, noise.int(), center, 0.7, 3.0
    torch.testing.assert_close(call("skipgram", "descend", *args), expected, atol=2e-5, rtol=0)


def test_contexts_have_the_exact_frequencies(call):
    # Node 4 is a dead end, 5 is isolated and 6 is not visited.
    walks = torch.tensor([[0, 1, 2, 1, 3, 0], [2, 3, 4, 4, 4, 4], [5, 5, 5, 5, 5, 5]])
    contexts = call("windows", "draw_contexts", walks, 7, 3, 4096, 1)
    assert (contexts[5:] == -1).all()

    expected = torch.zeros(5, 5)
    paths = [0, 1, 2, 1, 3, 0], [2, 3, 4]
    for path in paths:
        for i, node in enumerate(path):
            for reach in (1, 2, 3):
                window = path[max(i - reach, 0) : i] + path[i + 1 : i + 1 + reach]
                for context, count in Counter(window).items():
                    expected[node, context] += count / len(window)
    actual = F.one_hot(contexts[:5].long(), 5).float().mean(dim=1)
    torch.testing.assert_close(actual, F.normalize(expected, p=1), atol=0.025, rtol=0)
    assert (actual[expected == 0] == 0).all()


def test_contexts_are_equal_on_every_back_end(call):
    walks = (torch.rand(30, 5) ** 3 * 60).long()
    args = walks, 61, 2, 16, 2**62 - 3
    expected = kernel("windows", walks.device).draw_contexts(*args)
    assert torch.equal(call("windows", "draw_contexts", *args), expected)
