"""The sizes and constants of ``recipe="paper"``."""

from dataclasses import dataclass
from typing import Any

from pyg_planetoid.inputs.numbers import check_count, check_positive
from pyg_planetoid.nn.planetoid_i import PlanetoidI
from pyg_planetoid.nn.planetoid_model import PlanetoidModel


@dataclass
class Settings:
    positive_ratio: float = 5 / 6
    graph_ratio: float = 0.95
    walk_length: int = 10
    window_size: int = 3
    batch_size: int = 200
    context_batch_size: int = 2000
    pretrain_steps: int = 300
    iterations: int = 50
    supervised_steps: int = 10
    context_steps: int = 1
    lr: float = 0.5
    context_lr: float = 0.1
    embedder_lr: float = 0.01
    directed: bool = False
