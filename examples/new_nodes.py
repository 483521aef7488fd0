"""Labels nodes that were not in the training graph, from their features alone."""

import os

import torch
from torch_geometric.datasets import Planetoid

from pyg_planetoid import PlanetoidI, fit

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
dataset = Planetoid(os.environ.get("PLANETOID_ROOT", "data/planetoid"), "Cora")
data = dataset[0].to(device)

known = data.subgraph(~data.test_mask)  # the test nodes and their edges are gone
model = PlanetoidI(dataset.num_features, dataset.num_classes)
fit(model, known, seed=0)

x_new, y_new = data.x[data.test_mask], data.y[data.test_mask]
with torch.no_grad():
    accuracy = (model(x_new).argmax(dim=1) == y_new).float().mean()
print(f"Trained on {known.num_nodes:,} nodes. On {len(x_new):,} new: test accuracy {accuracy:.1%}")
