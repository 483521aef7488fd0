import math
from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, jacobian
from torch_geometric.data import Batch

from pyg_planetoid import (
    PlanetoidContextLoader,
    PlanetoidContextSampler,
    PlanetoidG,
    PlanetoidI,
    PlanetoidT,
    context_loss,
)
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


def part(data, n_id):
    return data.subgraph(n_id).update({"n_id": n_id})


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("source", ["sampler", "loader", "two parts"])
@pytest.mark.parametrize("kind", ["T", "G", "I"])
def test_a_batch_trains_the_rows_of_its_own_nodes(device, kind, source, separate):
    data, n_id = planted().to(device), torch.randperm(300, device=device)[:120]
    model = {"T": PlanetoidT(300, 60, 3), "G": PlanetoidG(300, 3), "I": PlanetoidI(60, 3)}[kind]
    model.to(device).eval()
    table = torch.nn.Embedding(300, model.embedding_dim, device=device) if separate else None
    sampler, batch = PlanetoidContextSampler(100), part(data, n_id)
    if source == "two parts":
        batch = Batch.from_data_list([sampler(part(data, half)) for half in n_id.chunk(2)])
    context = {
        "sampler": lambda: sampler(batch).context,
        "loader": lambda: next(iter(PlanetoidContextLoader(batch))),
        "two parts": lambda: batch.context,
    }[source]()
    whole = {"pair_index": n_id[context["pair_index"]], "sign": context["sign"]}
    expected = context_loss(model.embed(data.x), whole, table.weight if separate else None)
    torch.testing.assert_close(model.context_loss(context, batch.x, context_table=table), expected)


def test_a_table_refuses_a_batch_that_does_not_name_its_nodes():
    batch = PlanetoidContextSampler(10)(planted().subgraph(torch.arange(100, 200)))
    with pytest.raises(ValueError, match="no 'n_id' to say which"):
        PlanetoidG(300, 3).context_loss(batch.context, batch.x)
