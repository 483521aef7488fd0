"""Classifies the entities of the NELL knowledge graph, from one label for each of 105 classes.

It reads nell.0.001.npz under GRAPHS_ROOT if that is there, and else downloads PyG's copy.
"""

import os
from pathlib import Path

import torch
from torch_geometric.datasets import NELL

from pyg_planetoid import build_model, fit, predict, read_graph

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
archive = Path(os.environ.get("GRAPHS_ROOT", "data/graphs"), "nell.0.001.npz")
data = (read_graph(archive) if archive.exists() else NELL("data/nell")[0]).to(device)

# Most nodes stand for relations and have no text, so the graph says more than the features.
model = build_model("planetoid-g", data)
history = fit(model, data, seed=0)
correct = predict(model, data).argmax(dim=1) == data.y
accuracy = correct[data.test_mask].float().mean()
print(f"{model}: test accuracy {accuracy:.1%} in {history.seconds:.1f} s")
