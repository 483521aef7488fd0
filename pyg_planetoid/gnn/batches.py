"""Which nodes a step of mini-batch training sees."""

import torch
from torch import Tensor

from pyg_planetoid.data.task import Task
from pyg_planetoid.gnn.teacher import Teacher


class Seeds:
    """Draws batches: half labelled nodes, an eighth of those that judge, and the rest from all."""

    def __init__(self, task: Task, teacher: Teacher | None, size: int) -> None:
        self._pools = [(task.train.index, size)]
        if teacher is not None:
            labels, judges = min(-(-size // 2), len(task.train)), teacher.judges.index
            everyone = torch.arange(task.num_targets, device=task.device)
            self._pools = [
                (task.train.index, labels),
                (judges, size // 8),
                (everyone, max(size - labels - min(size // 8, len(judges)), 1)),
            ]

    def draw(self) -> Tensor:
        """At most ``size`` nodes, each once."""
        parts = [
            pool if len(pool) <= count else pool[torch.randint(len(pool), (count,)).to(pool.device)]
            for pool, count in self._pools
        ]
        return torch.cat(parts).unique()
