"""Trains PlanetoidI with PyTorch Lightning and PlanetoidLoss, on one or more processes.

pip install lightning
python examples/lightning_trainer.py [--devices 2] [--teacher-weight 0]

With a weight of 0 it learns from the labels alone, for comparison.
"""

import argparse
import os

import lightning
import torch
from torch.utils.data import DataLoader
from torch_geometric.datasets import Planetoid

from pyg_planetoid import PlanetoidI, PlanetoidLoss

STEPS = 100


class Classifier(lightning.LightningModule):
    def __init__(self, data, num_classes, teacher_weight):
        super().__init__()
        self.x, self.model = data.x, PlanetoidI(data.num_features, num_classes)
        self.criterion = PlanetoidLoss(data, STEPS, teacher_weight=teacher_weight, seed=0)

    def train_dataloader(self):
        return DataLoader(range(len(self.x)), batch_size=512, shuffle=True)

    def training_step(self, n_id):
        x = self.x[n_id.cpu()].to(self.device)  # the features stay on the host
        return self.criterion(self.model(x), n_id=n_id)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01, weight_decay=5e-4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--teacher-weight", type=float, default=2.0)
    args = parser.parse_args()
    dataset = Planetoid(os.environ.get("PLANETOID_ROOT", "data/planetoid"), "Cora")
    data = dataset[0]
    torch.manual_seed(0)
    classifier = Classifier(data, dataset.num_classes, args.teacher_weight)
    trainer = lightning.Trainer(
        devices=args.devices, max_steps=STEPS, logger=False, enable_checkpointing=False
    )
    trainer.fit(classifier)
    if trainer.is_global_zero:
        correct = classifier.model.cpu().eval()(data.x).argmax(dim=1) == data.y
        print(f"Test accuracy: {correct[data.test_mask].float().mean():.1%}")
