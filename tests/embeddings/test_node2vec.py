from types import SimpleNamespace

import pytest
import torch
import torch_geometric.nn

from pyg_planetoid import Node2Vec
from tests.graphs import planted

PEER = torch_geometric.nn.Node2Vec


def test_batches_and_loss_equal_those_of_pyg():
    nodes = torch.arange(9)
    model = Node2Vec(torch.stack([nodes, nodes.roll(-1)]), 4, 6, 3, 2, num_negative_samples=3)

    # PyG's methods run on our attributes, so this needs no pyg-lib. A ring has only one walk.
    def ring_walk(rowptr, col, start, steps, p, q):
        return (start[:, None] + torch.arange(steps + 1)) % 9

    peer = SimpleNamespace(**vars(model), embedding=model.embedding, EPS=1e-15)
    peer.rowptr, peer.col, peer.random_walk_fn = None, None, ring_walk
    batch = torch.tensor([7, 2])
    positive = model.pos_sample(batch)
    assert torch.equal(positive, PEER.pos_sample(peer, batch))
    torch.manual_seed(1)
    negative = model.neg_sample(batch)
    torch.manual_seed(1)
    assert torch.equal(negative, PEER.neg_sample(peer, batch))
    model.embedding.weight.data /= 2  # PyG's loss loses digits at large scores
    losses = model.loss(positive, negative), PEER.loss(peer, positive, negative)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, model()) for loss in losses))
    assert list(model.state_dict()) == ["embedding.weight"] and repr(model) == "Node2Vec(9, 4)"


def test_the_training_loop_of_pyg(device):
    data = planted().to(device)
    model = Node2Vec(data.edge_index, 8, 10, 4, 2, q=0.5, sparse=True).to(device)
    optimizer = torch.optim.SparseAdam(list(model.parameters()), lr=0.1)
    for _ in range(20):
        for positive, negative in model.loader(batch_size=100, shuffle=True):
            optimizer.zero_grad()
            model.loss(positive.to(device), negative.to(device)).backward()
            optimizer.step()
    z, train, test = model(), data.train_mask, data.test_mask
    assert model.test(z[train], data.y[train], z[test], data.y[test], max_iter=150) > 0.9


def test_the_loss_compiles_to_one_graph():
    model, graphs = Node2Vec(planted().edge_index, 4, 6, 3), []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    batch = model.sample([7, 2])
    compiled = torch.compile(model.loss, backend=backend)
    torch.testing.assert_close(compiled(*batch), model.loss(*batch))
    assert len(graphs) == 1


def test_workers_draw_fresh_walks():
    loader = Node2Vec(planted().edge_index, 8, 5, 5).loader(batch_size=300, num_workers=1)
    [(first, _)], [(second, _)] = loader, loader
    assert torch.equal(first[:, 0], torch.arange(300)) and not torch.equal(first, second)


def test_refuses_a_window_longer_than_the_walk():
    with pytest.raises(ValueError, match="'walk_length' must be at least 6"):
        Node2Vec(planted().edge_index, 8, 5, 6)
