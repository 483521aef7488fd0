import math
from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, jacobian

from pyg_planetoid import PlanetoidContextSampler, context_loss
from tests.graphs import planted


def make(pairs, sign, from_labels, device="cpu"):
    return {
        "pair_index": torch.tensor(pairs, dtype=torch.long, device=device),
        "sign": torch.tensor(sign, dtype=torch.float, device=device),
        "from_labels": torch.tensor(from_labels, dtype=torch.bool, device=device),
    }


def test_the_closed_form(device):
    z = torch.tensor([[1.0, 2.0], [0.5, -1.0], [3.0, 0.0]], device=device)
    context = make([[0, 0], [1, 2]], [1, -1], [False, True], device)
    expected = (math.log1p(math.exp(1.5)) + math.log1p(math.exp(3))) / 2
    assert context_loss(z, context).item() == pytest.approx(expected)
    assert context_loss(z, context, torch.zeros_like(z)).item() == pytest.approx(math.log(2))


def test_large_scores_keep_their_gradient(device):
    z = torch.full((2, 1), 100.0, device=device, requires_grad=True)
    loss = context_loss(z, make([[0], [1]], [-1], [False], device))
    loss.backward()
    assert loss.item() == 10_000 and z.grad.tolist() == [[100], [100]]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("learned", ["z", "shared", "w", "z w"])
def test_two_derivatives_equal_those_in_float64(device, learned, threads, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    tables, pairs = torch.randn(2, 37, 50) / 4, torch.randint(48, (2, 9000)).tolist()
    context = make(pairs, torch.randn(9000).sign().tolist(), [False] * 9000, device)

    def derivatives(dtype):
        z, w = (table.to(device, dtype).T for table in tables)
        inputs = {"z": [z], "shared": [z], "w": [w], "z w": [z, w]}[learned]
        inputs = [table.requires_grad_() for table in inputs]
        loss = context_loss(z, context, None if learned == "shared" else w)
        first = torch.autograd.grad(loss, inputs, retain_graph=True)
        again = torch.autograd.grad(loss, inputs, create_graph=True)
        return loss, *first, *torch.autograd.grad(sum(g.square().sum() for g in again), inputs)

    for found, exact in zip(derivatives(torch.float32), derivatives(torch.float64), strict=True):
        torch.testing.assert_close(found, exact.float(), rtol=1e-3, atol=1e-7)


def test_it_runs_under_vmap_and_compile():
    z, context = torch.randn(2, 3, 4), make([[0, 0], [1, 2]], [1, -1], [False, True])
    loss = partial(context_loss, context=context)
    torch.testing.assert_close(torch.vmap(loss)(z), torch.stack(list(map(loss, z))))
    compiled = torch.compile(loss, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(z[0]), loss(z[0]))


def test_forward_mode_and_batched_gradients():
    z, context = torch.randn(3, 4), make([[0, 0], [1, 2]], [1, -1], [False, True])
    loss = partial(context_loss, context=context)
    with forward_ad.dual_level():
        slope = forward_ad.unpack_dual(loss(forward_ad.make_dual(z, torch.ones(3, 4)))).tangent
    torch.testing.assert_close(slope, jacobian(loss, z).sum())
    for derivative in (jacobian, hessian):
        torch.testing.assert_close(derivative(loss, z, vectorize=True), derivative(loss, z))


def test_no_pairs():
    assert context_loss(torch.ones(2, 2), make([[], []], [], [])) == 0


def test_stored_label_pairs_outside_the_present_mask_are_left_out():
    z, mask = torch.randn(4, 3), torch.tensor([True, True, False, False])
    stored = make([[0, 0, 2], [1, 2, 3]], [1, -1, 1], [True, True, False])
    allowed = make([[0, 2], [1, 3]], [1, 1], [True, False])
    assert context_loss(z, stored, train_mask=mask) == context_loss(z, allowed)


def test_bad_input():
    data = PlanetoidContextSampler(5)(planted())
    with pytest.raises(TypeError, match="'context' must be a dict"):
        context_loss(data.x, data)
    with pytest.raises(ValueError, match="'z' must have shape"):
        context_loss(data.x[0], data.context)
    with pytest.raises(ValueError, match="'pair_index' holds the node id 2"):
        context_loss(torch.ones(2, 2), make([[0], [2]], [1], [False]))
    with pytest.raises(ValueError, match="'train_mask'"):
        context_loss(data.x, data.context, train_mask=data.y)
