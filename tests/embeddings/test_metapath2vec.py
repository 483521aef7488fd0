import inspect
from itertools import product

import pytest
import torch
import torch_geometric.nn

from pyg_planetoid import MetaPath2Vec
from tests.sampler.exact import assert_follows
from tests.sampler.typed import CYCLE, shop

PEER = torch_geometric.nn.MetaPath2Vec
WROTE, BY = ("writer", "wrote", "paper"), ("paper", "by", "writer")


@pytest.mark.parametrize("size", [3, 18])
def test_it_equals_pygs_class(size):
    # No node has two edges, so there is only one walk. Writer 3 and paper 4 are dead ends.
    edges = {
        WROTE: torch.tensor([[0, 1, 2, 4], [1, 2, 0, 4]]),
        BY: torch.tensor([[0, 1, 2], [1, 2, 0]]),
        ("paper", "in", "venue"): torch.tensor([[6], [0]]),
    }
    ours, theirs = (kind(edges, 4, [WROTE, BY], 19, size, 2, 3) for kind in (MetaPath2Vec, PEER))
    names = [list(inspect.signature(kind).parameters) for kind in (MetaPath2Vec, PEER)]
    assert names[0][:-1] == names[1] and repr(ours) == repr(theirs)
    assert (ours.start, ours.end, ours.dummy_idx) == (theirs.start, theirs.end, theirs.dummy_idx)
    theirs.embedding.weight.data /= 2  # PyG's loss loses digits at large scores
    ours.load_state_dict(theirs.state_dict())
    assert torch.equal(ours("writer", torch.tensor([4])), theirs("writer", torch.tensor([4])))

    batches = zip(ours.loader(batch_size=3), theirs.loader(batch_size=3), strict=True)
    for (positive, negative), expected in batches:
        assert torch.equal(positive, expected[0]) and negative.shape == expected[1].shape
        torch.testing.assert_close(ours.loss(positive, negative), theirs.loss(positive, negative))


def test_noise_is_uniform_in_the_type_of_its_position():
    model = MetaPath2Vec(shop(), 2, CYCLE, 3, 4, num_negative_samples=20_000)
    brands, items, users = range(3), range(3, 7), range(7, 12)
    law = dict.fromkeys(product([9], items, brands, users), 1 / 60)
    assert_follows(model._sample([2])[1], law)


def test_the_training_loop_of_pyg(device):
    y = torch.arange(90) % 3
    edges = torch.stack([torch.arange(90).repeat(4), 3 * torch.randint(15, (360,)) + y.repeat(4)])
    graph = {WROTE: edges.to(device), BY: edges.flip(0).to(device)}
    model = MetaPath2Vec(graph, 8, [WROTE, BY], 10, 3, 2, sparse=True).to(device)
    optimizer = torch.optim.SparseAdam(list(model.parameters()), lr=0.1)
    for _ in range(20):
        for positive, negative in model.loader(batch_size=30, shuffle=True):
            optimizer.zero_grad()
            model.loss(positive.to(device), negative.to(device)).backward()
            optimizer.step()
    z = model("writer")
    assert model.test(z[:30], y[:30], z[30:], y[30:]) > 0.9


def test_bad_input():
    with pytest.raises(ValueError, match="cannot repeat"):
        MetaPath2Vec(shop(), 2, CYCLE[:2], 5, 2)
    with pytest.raises(ValueError, match="'brand' is none of"):
        MetaPath2Vec(shop(), 2, CYCLE[:1], 1, 2)("brand")
