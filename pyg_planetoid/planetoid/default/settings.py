"""The options of the default recipe."""

from dataclasses import dataclass
from typing import Any

from pyg_planetoid.data.numbers import check_count, check_options, check_positive, check_ratio
from pyg_planetoid.sampler.context import pair_rule

_BASE_NODES = 20_000


@dataclass(frozen=True)
class Settings:
    """What ``fit`` takes as options for a Planetoid model; docs/recipe.md explains each."""

    steps: int | None = None
    batch_size: int = 256
    batches: int | None = None
    lr: float = 0.02
    weight_decay: float = 0.005
    averaging: bool = True
    use_graph: bool | None = None
    label_walk_length: int = 6
    context_weight: float = 5.0
    temperature: float = 0.4
    spare_classmates: float = 0.0
    teacher_weight: float | None = None
    smooth: bool = True
    calibrate: bool = True
    positive_ratio: float = 1.0
    graph_ratio: float = 1.0
    walk_length: int = 10
    window_size: int = 4

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        return check_options(cls, options, "the default recipe")

    def __post_init__(self) -> None:
        for name in ("steps", "batches", "batch_size", "label_walk_length"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        for name in ("lr", "temperature"):
            check_positive(name, getattr(self, name))
        for name in ("weight_decay", "context_weight", "teacher_weight"):
            check_positive(name, getattr(self, name) or 0.0, or_zero=True)
        for name in ("averaging", "smooth", "calibrate", "use_graph"):
            if (value := getattr(self, name)) is not None and not isinstance(value, bool):
                raise TypeError(f"'{name}' must be True or False, got {value!r}")
        check_ratio("spare_classmates", self.spare_classmates)
        pair_rule(self.positive_ratio, self.graph_ratio, self.walk_length, self.window_size, 1)

    @property
    def context_reads_labels(self) -> bool:
        return self.graph_ratio < 1 or self.spare_classmates > 0

    def schedule(self, num_nodes: int, steps: int) -> tuple[int, int]:
        """The steps of a stage that takes ``steps`` on a small graph, and the batches in each.

        On a large graph both grow, so that each node is sampled about equally often.
        """
        factor = growth(num_nodes)
        return self.steps or round(steps * factor), self.batches or round(0.6 * factor**3)


def growth(num_nodes: int) -> float:
    """1 on a small graph, and 4 at five million nodes."""
    return max(1.0, (num_nodes / _BASE_NODES) ** 0.25)
