"""Generated graphs of ogbn-products' shape, and the usual method for that graph."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import MLP, CorrectAndSmooth
from torch_geometric.utils import to_torch_csr_tensor

PRODUCT_NODES, NUM_CLASSES, NUM_FEATURES = 2_449_029, 47, 100
SHELF, EDGES_PER_NODE = 200, 27
# The chances that a product is of its shelf's class, and that an edge stays on the shelf.
PURITY, LOCAL = 0.88, 0.9


def product_graph(num_nodes: int = PRODUCT_NODES, seed: int = 0) -> Data:
    """Products on shelves of one main class each, in random order; 8% train and 2% validate.

    Classes and degrees are skewed. A node has about 50 neighbours, and its 100 dense features
    show its class and its shelf through noise.
    """
    torch.manual_seed(seed)
    shares, shelf = 1 / torch.arange(1.0, NUM_CLASSES + 1), torch.arange(num_nodes) // SHELF
    main, other = (shares.multinomial(n, True) for n in (int(shelf[-1]) + 1, num_nodes))
    y = main[shelf].where(torch.rand(num_nodes) < PURITY, other)
    x = torch.randn(num_nodes, NUM_FEATURES)
    x += 0.22 * torch.randn(NUM_CLASSES, NUM_FEATURES)[y]
    x += 0.3 * torch.randn(len(main), NUM_FEATURES)[shelf]

    count, order = num_nodes * EDGES_PER_NODE, torch.randperm(num_nodes)
    source = torch.randint(num_nodes, (count,))
    target = (shelf[source] * SHELF + (torch.rand(count) ** 1.5 * SHELF).long()) % num_nodes
    target = target.where(torch.rand(count) < LOCAL, torch.randint(num_nodes, (count,)))
    place = order.argsort()
    source, target = (place[ends[source != target]] for ends in (source, target))
    keys = (source.minimum(target) * num_nodes + source.maximum(target)).unique()
    pairs, rank = torch.stack([keys // num_nodes, keys % num_nodes]), torch.rand(num_nodes)
    return Data(
        x=x[order],
        edge_index=torch.cat([pairs, pairs.flip(0)], dim=1),
        y=y[order],
        train_mask=rank < 0.08,
        val_mask=(rank >= 0.08) & (rank < 0.1),
        test_mask=rank >= 0.1,
    )


def correct_and_smooth(data: Data) -> Tensor:
    """With the sizes and rates of PyG's ``examples/correct_and_smooth.py``.

    It is scored only at the end, and both stages run on the symmetrically normalised CSR matrix.
    """
    x, y = data.x[data.train_mask], data.y[data.train_mask]
    model = MLP([NUM_FEATURES, 200, 200, NUM_CLASSES], dropout=0.5, act_first=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(300):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    with torch.no_grad():
        soft = model.eval()(data.x).softmax(dim=1)

    graph = to_torch_csr_tensor(data.edge_index, size=data.num_nodes)
    post = CorrectAndSmooth(50, 1.0, 50, 0.8, autoscale=False, scale=20.0)
    return post.smooth(post.correct(soft, y, data.train_mask, graph), y, data.train_mask, graph)
