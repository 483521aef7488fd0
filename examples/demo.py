"""Trains on Cora, prints accuracy and time, and writes the HTML report. ``make demo`` runs this.

Cora comes from PLANETOID_ROOT or from PyG's download. Where it cannot be had, scikit-learn's
handwritten digits stand in.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.transforms import Compose, RandomNodeSplit

from pyg_planetoid import FeatureGraph
from pyg_planetoid.cli.main import main

OUT = Path("runs/demo")
ROOT = Path(os.environ.get("PLANETOID_ROOT", "data/planetoid"))


def train(*source):
    """Runs ``pyg-planetoid train``, and returns whether it succeeded."""
    started = time.perf_counter()
    if main(["train", *map(str, source), "--out", str(OUT)], standalone_mode=False):
        return False
    print(f"Reading, training and the report took {time.perf_counter() - started:.1f} s.")
    print(f"Open {(OUT / 'report.html').resolve().as_uri()}")
    return True


def write_digits():
    """Writes a graph that links like images, with five training labels for each digit."""
    from sklearn.datasets import load_digits

    seed_everything(0)
    x, y = map(torch.from_numpy, load_digits(return_X_y=True))
    split = RandomNodeSplit("random", num_train_per_class=5, num_val=200)
    data = Compose([FeatureGraph(metric="euclidean"), split])(Data(x=x, y=y))
    OUT.mkdir(parents=True, exist_ok=True)
    np.savez(OUT / "digits.npz", **{key: value.numpy() for key, value in data})
    return OUT / "digits.npz"


print("Training on Cora. A first run also compiles the kernels.")
done = train("--dataset", "Cora", "--root", ROOT)
if not done and not (ROOT / "Cora/processed/data.pt").exists():
    print("Cora cannot be had, so the demo runs on scikit-learn's handwritten digits.")
    done = train("--edges", write_digits())
if not done:
    sys.exit(1)
