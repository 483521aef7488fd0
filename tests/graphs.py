"""Generated graphs whose right answer is known."""

import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def planted(num_nodes=300, num_classes=3, *, homophily=0.9, degree=8, signal=0.3, seed=0):
    """Classes with their own words and links; 10 training labels a class, a fifth validates.

    An edge joins like nodes with probability ``homophily``, and a word is one of the node's own
    class with probability ``signal``.
    """
    generator = torch.Generator().manual_seed(seed)

    def below(high, *shape):
        return torch.randint(high, shape, generator=generator)

    def chance(p, *shape):
        return torch.rand(shape, generator=generator) < p

    nodes = torch.arange(num_nodes)
    y = nodes % num_classes
    count = num_nodes * degree // 2
    source = below(num_nodes, count)
    shift = torch.where(chance(homophily, count), 0, 1 + below(num_classes - 1, count))
    first = below(num_nodes // num_classes, count) * num_classes
    target = first + (y[source] + shift) % num_classes

    own = y[:, None] * 20 + below(20, num_nodes, 8)
    words = torch.where(chance(signal, num_nodes, 8), own, below(20 * num_classes, num_nodes, 8))
    train = nodes < 10 * num_classes
    val = ~train & (nodes < 10 * num_classes + num_nodes // 5)
    return Data(
        x=torch.zeros(num_nodes, 20 * num_classes).scatter_(1, words, 1.0),
        edge_index=to_undirected(torch.stack([source, target])[:, source != target]),
        y=y,
        train_mask=train,
        val_mask=val,
        test_mask=~train & ~val,
    )


def accuracy(scores, data):
    """The share of test nodes whose top class is right."""
    return float((scores.argmax(dim=1) == data.y)[data.test_mask].float().mean())


def widened(data):
    """The same words among 60,000 columns, which is enough for a layer to train by rows."""
    row, col = data.x.nonzero().T
    index, size = torch.stack([row, col * 1000]), (data.num_nodes, 60_000)
    data.x = torch.sparse_coo_tensor(index, torch.ones(len(row)), size, check_invariants=True)
    return data


def assert_same_state(found, expected):
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        assert torch.equal(found[key], value), key
