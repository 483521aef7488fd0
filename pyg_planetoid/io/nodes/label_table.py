"""The classes of the nodes, from the labels in any number of tables."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from pyg_planetoid.io.cells import MISSING, fold
from pyg_planetoid.io.names import number_names
from pyg_planetoid.io.nodes.label_columns import LabelCells
from pyg_planetoid.io.nodes.node_rows import NodeRows
from pyg_planetoid.io.options import Options
from pyg_planetoid.io.table import preview, warn

UNKNOWN = MISSING | {"unknown", "unlabeled", "unlabelled", "??", "???"}
UNKNOWN |= {"#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!"}

_SAY_UNKNOWN = (
    "--unknown-label names what means unknown, and --unknown-label '' makes each a class "
    "(unknown_labels= in Python)"
)


@dataclass(frozen=True)
class KnownLabels:
    """Pairs of a node and one of its classes, which count in ``class_names``."""

    nodes: np.ndarray
    classes: np.ndarray
    class_names: list[str]

    def y(self, num_nodes: int, multi_label: bool) -> Tensor:
        y = np.full([num_nodes, len(self.class_names)] if multi_label else [num_nodes], -1)
        if multi_label:
            y[self.nodes] = 0
            y[self.nodes, self.classes] = 1
        else:
            y[self.nodes] = self.classes
        return torch.from_numpy(y).long()


def merge_labels(
    parts: list[LabelCells], options: Options, class_names: list[str] | None = None
) -> KnownLabels:
    """All tables count. ``class_names`` are those of a model, which allow no others."""
    origins = " and ".join(part.rows.table.origin for part in parts)
    numbers, found = number_names(pa.chunked_array([part.labels for part in parts], pa.string()))
    names = found.to_pylist()
    nodes = np.concatenate([part.rows.nodes[part.origin] for part in parts])

    def locate(at: int) -> tuple[NodeRows, int]:
        """The table and the row of the label at a position among all labels."""
        for part in parts:
            if at < len(part.origin):
                break
            at -= len(part.origin)
        return part.rows, part.origin[at]

    def refuse(name: str, message: str) -> ValueError:
        rows, row = locate((numbers == names.index(name)).argmax())
        return rows.table.error(row, message)

    for name in (name for name in names if "\n" in name):
        raise refuse(name, "the label runs over the end of the line; is a quote astray?")
    if options.multi_label is None and not class_names:
        _refuse_lists(names, refuse)
    unknown = _unknown(origins, names, options.unknown_labels, class_names, refuse)
    counts = np.bincount(numbers, minlength=len(names))
    by_use = [names[c] for c in np.argsort(-counts, kind="stable") if names[c] not in unknown]
    spelling = _spellings(origins, [*(class_names or ()), *by_use], class_names or ())
    if class_names is None:
        offered = {name for part in parts for name in part.classes}
        class_names = sorted(offered.union(spelling.values()), key=_natural)
        if not by_use:
            title = parts[0].rows.table.title(parts[0].columns[0])
            raise ValueError(f"{origins}: column {title!r} holds no label")
    place = {name: at for at, name in enumerate(class_names)}
    for name in (name for name in by_use if spelling[name] not in place):
        raise refuse(
            name, f"the model knows no class {name!r}, only {preview(class_names)}; train it again"
        )
    codes = [-1 if name in unknown else place[spelling[name]] for name in names]
    classes = np.array(codes, np.int64)[numbers]
    kept = np.flatnonzero(classes >= 0)
    known = KnownLabels(nodes[kept], classes[kept], class_names)
    if not options.multi_label:
        _check_single(known, lambda at: locate(kept[at]))
    elif len(class_names) == 1:  # A y of one column would mean class numbers.
        raise ValueError(f"{origins} holds only the class {class_names[0]!r}; label at least two")
    return known


def _unknown(
    origins: str,
    names: list[str],
    given: Sequence[str] | None,
    class_names: list[str] | None,
    refuse: Callable[[str, str], ValueError],
) -> set[str]:
    """The labels that say that there is none."""
    if given is not None:
        return {name for name in names if fold(name) in map(fold, given)}
    marks = {name for name in names if fold(name) in UNKNOWN} - set(class_names or ())
    stand_ins = {name for name in names if re.fullmatch(r"-(1|9+|100)(\.0+)?", name)}
    classes = set(class_names or names) - marks - stand_ins
    if "+" in classes:
        marks.discard("-")
    # -1 and 1 are two classes, and -1 among other negative numbers is a step on a scale.
    if len(classes) > 1 and not any(re.match(r"[+-]\d", name) for name in classes):
        marks |= stand_ins - set(class_names or ())
    are_codes = any(re.fullmatch("[A-Z]{2}", name) for name in classes)
    for name in () if class_names else sorted(marks):
        if fold(name) == "none" or (name == "NA" and are_codes):
            raise refuse(name, f"is {name!r} a class, or an unknown label? {_SAY_UNKNOWN}")
    if marks:
        warn(f"{origins}: took {preview(sorted(marks))} for an unknown label; {_SAY_UNKNOWN}")
    return marks


def _spellings(origins: str, names: list[str], fixed: Sequence[str]) -> dict[str, str]:
    """The first spelling of each name stands for the others. ``A`` and ``a`` may be two grades."""
    first: dict[str, str] = {}
    spelling = {}
    for name in names:
        key = re.sub(r"(?<=\d)\.0+$|(?<=\w{3})\.$", "", fold(name) if len(name) > 2 else name)
        spelling[name] = name if name in fixed else first.get(key, name)
        first.setdefault(key, name)
    for name in [name for name in spelling if spelling[name] != name][:1]:
        warn(f"{origins}: took {name!r} for the class {spelling[name]!r}")
    return spelling


def _refuse_lists(names: list[str], refuse: Callable[[str, str], ValueError]) -> None:
    classes = set(names)
    for name in names:
        parts = re.split(r"\s*[;|,]\s*", name)
        if len(parts) > 1 and (classes.intersection(parts) or name[0] + name[-1] == "[]"):
            raise refuse(
                name,
                f"is {name!r} one class or several? Say so with --multi-label or --single-label "
                "(multi_label=True or False in Python)",
            )


def _check_single(known: KnownLabels, locate: Callable[[int], tuple[NodeRows, int]]) -> None:
    _, first, node = np.unique(known.nodes, return_index=True, return_inverse=True)
    earlier = known.classes[first][node]
    for at in np.flatnonzero(earlier != known.classes)[:1]:
        one, other = (known.class_names[c] for c in (earlier[at], known.classes[at]))
        rows, row = locate(at)
        raise rows.table.error(
            row,
            f"node {rows.name(row)!r} has the labels {one!r} and {other!r}; keep one, or allow "
            "several with --multi-label (multi_label=True in Python)",
        )


def _natural(name: str) -> tuple[list[str], str]:
    """Sorts 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
