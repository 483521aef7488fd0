import torch

from pyg_planetoid import PlanetoidLoss
from pyg_planetoid.data.task import Task
from pyg_planetoid.train.placement import tensors_on
from tests.graphs import planted
from tests.second_device import DEVICE, SecondDevice


def test_a_given_teacher_follows_the_graph_to_its_device():
    data = planted()
    teacher = PlanetoidLoss(data, teacher={"steps": 5}, seed=0).teacher
    with SecondDevice():
        moved = teacher.check(Task(tensors_on(data, DEVICE)))
        parts = moved.targets, moved.logits, moved.judges.index, moved.judges.y, moved.train.y
        assert all(part.device == DEVICE for part in parts)
        assert torch.equal(moved.targets.cpu(), teacher.targets)
