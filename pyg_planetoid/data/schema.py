"""The types of node and the relations that a model was fitted on."""

from dataclasses import dataclass
from typing import Any

Relation = tuple[str, str, str]
#: What the nodes and the edges of a ``Data`` are called.
NODE = "node"
LINK: Relation = (NODE, "to", NODE)


@dataclass(frozen=True)
class Schema:
    """What makes two graphs the same kind of graph.

    Attributes:
        typed: Whether it was a ``HeteroData``.
        widths: The number of features of each type, with the labelled type first.
        numbers: The continuous columns of each type, which count as missing in the other types.
        relations: The relations, in order.
        mirrors: For a relation that only listed another one backward, that other one.
    """

    typed: bool
    widths: dict[str, int]
    numbers: dict[str, list[int]]
    relations: list[Relation]
    mirrors: dict[Relation, Relation]

    @property
    def target(self) -> str:
        return next(iter(self.widths))

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"mirrors": list(self.mirrors.items())}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Schema":
        relations = [tuple(relation) for relation in saved["relations"]]
        mirrors = {tuple(mirror): tuple(relation) for mirror, relation in saved["mirrors"]}
        return cls(saved["typed"], saved["widths"], saved["numbers"], relations, mirrors)
