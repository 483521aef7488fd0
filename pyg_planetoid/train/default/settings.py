"""The options of the default recipe."""

from dataclasses import dataclass, fields
from typing import Any

from pyg_planetoid.inputs.numbers import check_count, check_positive, check_ratio
from pyg_planetoid.sampler.context import pair_rule


@dataclass(frozen=True)
class Settings:
    """What ``fit`` takes as options for a Planetoid model; docs/recipe.md explains them."""

    steps: int | None = None
    batch_size: int = 256
    lr: float = 0.02
    weight_decay: float = 0.005
    averaging: float = 0.1
    use_graph: bool | None = None
    label_walk_length: int = 4
    context_weight: float = 20.0
    temperature: float = 0.4
    spare_classmates: float = 0.8
    teacher_weight: float = 0.8
    smooth: bool = True
    calibrate: bool = True
    positive_ratio: float = 1.0
    graph_ratio: float = 1.0
    walk_length: int = 10
    window_size: int = 3

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        names = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - names):
            raise TypeError(
                f"the default recipe has no option {unknown[0]!r}; it has {', '.join(names)}"
            )
        return cls(**options)

    def __post_init__(self) -> None:
        if self.steps is not None:
            check_count("steps", self.steps)
        for name in ("batch_size", "label_walk_length"):
            check_count(name, getattr(self, name))
        for name in ("lr", "temperature"):
            check_positive(name, getattr(self, name))
        for name in ("weight_decay", "context_weight", "teacher_weight"):
            check_positive(name, getattr(self, name), or_zero=True)
        for name in ("averaging", "spare_classmates"):
            check_ratio(name, getattr(self, name))
        pair_rule(self.positive_ratio, self.graph_ratio, self.walk_length, self.window_size, 1)
