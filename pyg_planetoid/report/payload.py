"""The data that the report's script reads: every node's class, and the evidence on many."""

import base64
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pyg_planetoid.labelling.explain import NEGLIGIBLE, NO_EVIDENCE, Explainer, rough_note
from pyg_planetoid.labelling.surrogate import LINKS
from pyg_planetoid.report.projection import project
from pyg_planetoid.report.result import Result

MAX_POINTS, MAX_EXPLAINED = 30_000, 100_000
#: Evidence is added up to this size. Names that take more than half of it give way to checksums.
MAX_BYTES = 13_000_000
BLOCK = 2048  # nodes, whose evidence the script unpacks when it first needs one of them
_THREADS = 4  # more would wait for the GIL
_CLASSES, _LABELS, _FEATURES, _NEIGHBOURS, _ENTRIES = 5, 4, 5, 12, 24  # the most for a node


def payload(result: Result, listed: Tensor) -> dict[str, Any]:
    """The nodes in ``listed`` are on the map and have their evidence, however large the graph."""
    view = result.view
    rank = torch.rand(view.num_targets, generator=torch.Generator().manual_seed(0))
    rank += 2 * torch.zeros_like(rank).index_fill(0, listed, 1)
    order = rank.topk(min(MAX_EXPLAINED, len(rank))).indices
    points = order[:MAX_POINTS].sort().values

    names = view.names(range(view.num_targets))
    nodes = {"names": _pack(names)} | {key: _pack(part) for key, part in _answers(result).items()}
    has_name = np.arange(view.graph.num_nodes) < view.num_targets
    if 2 * len(nodes["names"]) > MAX_BYTES:
        has_name = np.isin(np.arange(len(has_name)), points.numpy())
        checksums = [zlib.crc32(name.encode(errors="replace")) for name in names]
        nodes["checksums"] = _pack(np.array(checksums, np.uint32))
        nodes["names"] = _pack(
            [name * has for name, has in zip(names, has_name.tolist(), strict=False)]
        )
    nodes |= {"points": _pack(points.int().numpy()), "places": _pack(_places(result, points))}

    explainer = Explainer(view, result.probabilities, result.method)
    size, explained = sum(map(len, nodes.values())), []
    blocks: list[dict[str, str]] = []

    def pack_block(block: Tensor) -> tuple[np.ndarray, dict[str, str]]:
        found = _evidence(result, explainer, ids := np.sort(block.numpy()), has_name)
        return ids, {key: _pack(part) for key, part in found.items()}

    for ids, packed in _on_threads(pack_block, order.split(BLOCK)):
        size += sum(map(len, packed.values())) + 4 * len(ids)
        if blocks and size > MAX_BYTES:
            break
        blocks.append(packed)
        explained.append(ids)
    nodes["explained"] = _pack(np.concatenate(explained).astype(np.int32))
    notes = {"none": NO_EVIDENCE, "rough": rough_note(explainer.surrogate.fidelity)}
    return {"nodes": nodes, "blocks": blocks, "blockSize": BLOCK, "notes": notes}


def _on_threads(work: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterator[Any]:
    """``map``, a few jobs ahead. The first runs alone, and fills the caches that all read."""
    yield work(jobs[0])
    with ThreadPoolExecutor(count := min(torch.get_num_threads(), _THREADS)) as pool:
        for first in range(1, len(jobs), 2 * count):
            yield from pool.map(work, jobs[first : first + 2 * count])


def _pack(values: np.ndarray | list[Any]) -> str:
    """``TYPE,WIDTH,DATA``: the rows of a typed array, or JSON, deflated and in base 64."""
    if isinstance(values, list):
        kind, raw = "json,0", json.dumps(values, separators=(",", ":")).encode()
    else:
        width = int(np.prod(values.shape[1:]))
        kind = f"{values.dtype.name.capitalize()},{width}"
        raw = values.astype(values.dtype.newbyteorder("<")).tobytes()
    return f"{kind},{base64.b64encode(zlib.compress(raw, 4)).decode()}"


def _answers(result: Result) -> dict[str, np.ndarray]:
    """Each node's classes, and its top probability in percent, which is -1 if they are known."""
    answers, known = result.answers, result.view.is_known
    percent = (100 * answers.amax(dim=1)).round().masked_fill(known, -1)
    kind = np.uint8 if answers.size(1) <= 256 else np.int32
    found = {"top": answers.argmax(dim=1).numpy().astype(kind), "percent": percent.char().numpy()}
    if result.view.known.multi_label:
        rows, classes = result.decisions.numpy().nonzero()
        found["counts"] = np.bincount(rows, minlength=len(answers)).astype(np.uint16)
        found["classes"] = classes.astype(kind)
    return found


def _places(result: Result, nodes: Tensor) -> np.ndarray:
    parts = [normalize(result.probabilities[nodes].sqrt()), result.likeness.around[nodes] / 2]
    return (project(torch.cat(parts, dim=1)) * 9999).astype(np.int16)


def _evidence(
    result: Result, explainer: Explainer, nodes: np.ndarray, has_name: np.ndarray
) -> dict[str, Any]:
    """A row for each node in each array. Weights are in hundredths, and 0 stands for none."""
    view, parts = result.view, explainer.surrogate.parts(nodes, _FEATURES)
    chances = result.probabilities[torch.from_numpy(nodes)]
    percent, classes = chances.topk(min(_CLASSES, chances.size(1)))
    heaviest = np.argsort(-abs(parts.label_weight), axis=1, kind="stable")[:, :_LABELS]
    pulls = _hundredths(np.take_along_axis(parts.label_weight, heaviest, axis=1))
    paths = np.take_along_axis(parts.nearby.paths, heaviest[:, :, None], axis=1)
    paths[pulls == 0] = -1
    paths = paths[:, :, : max((paths >= 0).sum(axis=2).max(), 1)]
    neighbours = view.neighbours(nodes, _NEIGHBOURS)
    others = np.unique(np.append(paths, neighbours))
    others = np.append(nodes, others[others >= 0])
    others = others[~has_name[others]].tolist()

    found: dict[str, Any] = {
        "classes": classes.int().numpy(),
        "percent": (100 * percent).round().byte().numpy(),
        "pulls": pulls,
        "paths": paths,
        "degree": view.degree[nodes].astype(np.int32),
        "neighbours": neighbours.astype(np.int32),
        "names": list(zip(others, view.names(others), strict=True)),
        "column": parts.column.astype(np.int32),
        "isOwn": parts.is_own.astype(np.uint8),
        "weight": _hundredths(parts.weight),
        "rank": np.nan_to_num(100 * parts.rank, nan=-1).astype(np.int8),
        "value": parts.value.astype(np.float32),
        "titles": [[LINKS, "number of links", None]],
    }
    used = parts.column
    if cells := view.cells(nodes):
        found["cells"] = list(zip(*cells, strict=True))
    elif view.columns is not None:
        entries, values, sizes = view.columns.first_entries(nodes, _ENTRIES)
        found |= {"entries": entries, "values": values, "sizes": sizes}
        used = np.append(used, entries)
    if view.columns is not None:
        found["titles"] += [
            [c, *view.columns.title(c)] for c in np.unique(used[used >= 0]).tolist()
        ]
    return found


def _hundredths(weights: np.ndarray) -> np.ndarray:
    return (100 * weights * (abs(weights) >= NEGLIGIBLE)).round().clip(-3e4, 3e4).astype(np.int16)
