import math

import pytest
import torch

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
    with pytest.raises(ValueError, match="'train_mask'"):
        context_loss(data.x, data.context, train_mask=data.y)
