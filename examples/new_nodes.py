"""Labels nodes that were not in the training graph, from their features alone."""

import os

import torch
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid

from pyg_planetoid import build_model, fit, predict

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
dataset = Planetoid(os.environ.get("PLANETOID_ROOT", "data/planetoid"), "Cora")
data = dataset[0].to(device)

known = data.subgraph(~data.test_mask)  # the test nodes and their edges are gone
new = Data(x=data.x[data.test_mask])
print(f"Training on {known.num_nodes:,} nodes, and labelling {new.num_nodes:,} new ones.")

for name in ("feat", "planetoid-i"):  # the first is a classifier that never sees the graph
    model = build_model(name, known)
    fit(model, known, seed=0)
    correct = predict(model, new).argmax(dim=1) == data.y[data.test_mask]
    print(f"{name}: test accuracy {correct.float().mean():.1%}")
