"""What the user has said about how to read the tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

# A column by its name, or by its number from 1 where there is no header; or one for each table.
Columns = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class Options:
    """The arguments of ``read_graph`` that have these names, with a list for each column."""

    directed: bool = False
    weighted: bool = True
    cells: bool = False
    header: bool | None = None
    multi_label: bool | None = None
    source_column: Sequence[str] = ()
    target_column: Sequence[str] = ()
    weight_column: Sequence[str] = ()
    relation_column: Sequence[str] = ()
    node_column: Sequence[str] = ()
    label_column: Sequence[str] = ()
    unknown_labels: Sequence[str] | None = None
    column_types: dict[str, str] = field(default_factory=dict)


def as_names(given: Any) -> list[str]:
    if given is None:
        return []
    return list(map(str, given if isinstance(given, list | tuple | set) else [given]))
