"""Trains the three Planetoid models on a citation graph."""

import argparse
import os

import torch
from torch_geometric.datasets import Planetoid

from pyg_planetoid import build_model, fit, predict

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dataset", choices=["Cora", "CiteSeer", "PubMed"], default="Cora")
parser.add_argument("--recipe", choices=["default", "paper"], default="default")
args = parser.parse_args()

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
root = os.environ.get("PLANETOID_ROOT", "data/planetoid")
data = Planetoid(root, args.dataset)[0].to(device)

for name in ("planetoid-t", "planetoid-i", "planetoid-g"):
    model = build_model(name, data, recipe=args.recipe)
    history = fit(model, data, recipe=args.recipe, seed=0)
    correct = predict(model, data).argmax(dim=1) == data.y
    accuracy = correct[data.test_mask].float().mean()
    print(f"{model}: test accuracy {accuracy:.1%} in {history.seconds:.1f} s")
