"""The options of the default recipe."""

from dataclasses import dataclass, fields, replace
from typing import Any

from pyg_planetoid.data.numbers import check_count, check_positive, check_ratio
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.planetoid_i import PlanetoidI
from pyg_planetoid.sampler.context import pair_rule
from pyg_planetoid.sampler.graph import Graph

_MAX_CONTEXT_WEIGHT = 25.0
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
    context_weight: float | None = None
    temperature: float = 0.4
    spare_classmates: float = 0.8
    teacher_weight: float | None = None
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
        for name in ("steps", "batches"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        for name in ("batch_size", "label_walk_length"):
            check_count(name, getattr(self, name))
        for name in ("lr", "temperature"):
            check_positive(name, getattr(self, name))
        check_positive("weight_decay", self.weight_decay, or_zero=True)
        for name in ("context_weight", "teacher_weight"):
            check_positive(name, getattr(self, name) or 0.0, or_zero=True)
        for name in ("averaging", "smooth", "calibrate", "use_graph"):
            if (value := getattr(self, name)) is not None and not isinstance(value, bool):
                raise TypeError(f"'{name}' must be True or False, got {value!r}")
        check_ratio("spare_classmates", self.spare_classmates)
        pair_rule(self.positive_ratio, self.graph_ratio, self.walk_length, self.window_size, 1)

    @property
    def label_batch_size(self) -> int:
        """Labelled nodes in a step that has no context to go with them."""
        return 2 * self.batch_size

    def for_graph(self, model: PlanetoidModel, graph: Graph) -> "Settings":
        """Fills in what was left open."""
        context, teacher = self.context_weight, self.teacher_weight
        if context is None:  # with few edges to a feature, the contrast would learn them by heart
            widest = max(layer.in_channels for layer in model.linear_layers())
            context = min(2.5 * graph.num_edges / widest, _MAX_CONTEXT_WEIGHT)
        if teacher is None:  # PlanetoidI cannot store the teacher's answers, so it must learn them
            teacher = 3.0 if isinstance(model, PlanetoidI) else 1.0
            teacher *= min(growth(graph) ** 2, 3)  # more nodes have more to teach
        batches = self.batches
        if batches is None:  # a user's encoder may have no room for more than one
            has_encoder = getattr(model, "encoder", None) is not None
            batches = 1 if has_encoder else round(0.6 * growth(graph) ** 3)
        return replace(self, context_weight=context, teacher_weight=teacher, batches=batches)


def growth(graph: Graph) -> float:
    """The factor on the steps. Their size grows by its cube, so the pairs grow as the nodes do."""
    return max(1.0, (graph.num_nodes / _BASE_NODES) ** 0.25)
