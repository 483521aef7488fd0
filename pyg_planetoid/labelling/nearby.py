"""The known labels and the nodes that a random walk from a node reaches most."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pyg_planetoid.kernels.cpu.threads import inline_function, jit
from pyg_planetoid.labelling.view import View

MAX_LABELS, MAX_NODES = 12, 24
#: Labels that lie further away than this are not looked for.
MAX_HOPS = 24
RESTART = 0.2
_WORK, _MOST_WORK = 1500, 30_000  # edges


@dataclass(frozen=True)
class Nearby:
    """What lies around each of ``B`` nodes, the heaviest first, and filled up with -1 and 0.

    Attributes:
        labelled: ``[B, MAX_LABELS]`` other nodes with a known label.
        label_weight: Their personalised PageRank, symmetrically normalised.
        hops: The length of the strongest path to each.
        paths: ``[B, K, MAX_HOPS]`` those paths for the first ``K``, from the label back.
        nodes: ``[B, MAX_NODES]`` other nodes of the labelled type.
        node_weight: Their weights.
    """

    labelled: np.ndarray
    label_weight: np.ndarray
    hops: np.ndarray
    paths: np.ndarray
    nodes: np.ndarray
    node_weight: np.ndarray


def find_nearby(
    view: View, nodes: np.ndarray, with_paths: bool = False, search: bool = True
) -> Nearby:
    """Its cost for a node does not grow with the graph. Without ``search``, nothing is found."""
    graph, count = view.graph, len(nodes)
    found = Nearby(
        np.full((count, MAX_LABELS), -1, np.int32),
        np.zeros((count, MAX_LABELS), np.float32),
        np.zeros((count, MAX_LABELS), np.int32),
        np.full((count, MAX_LABELS * with_paths, MAX_HOPS), -1, np.int32),
        np.full((count, MAX_NODES), -1, np.int32),
        np.zeros((count, MAX_NODES), np.float32),
    )
    if not search:
        return found
    weight = np.zeros(0, np.float32) if graph.weight is None else graph.weight.numpy()
    size = 2 * _MOST_WORK + 2
    scratch = (
        np.zeros(graph.num_nodes, np.int32),
        np.empty((3, size), np.int32),
        np.empty((3, size)),
    )
    edges = graph.rowptr.numpy(), graph.col.numpy(), weight
    _push(nodes.astype(np.int64), edges, view.is_known.numpy(), scratch, *vars(found).values())
    return found


def largest_entries(matrix: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's ``count`` entries that are furthest from 0."""
    entries = np.full((matrix.shape[0], count), -1, np.int32)
    _largest(
        matrix.indptr.astype(np.int64),
        abs(matrix.data),
        entries,
        np.zeros(entries.shape, np.float32),
    )
    return np.append(matrix.indices, -1)[entries], np.append(matrix.data, 0)[entries]


@jit
def _largest(offsets: np.ndarray, sizes: np.ndarray, ids: np.ndarray, kept: np.ndarray) -> None:
    for row in range(len(ids)):
        for entry in range(offsets[row], offsets[row + 1]):
            _insert(ids, kept, row, entry, sizes[entry])


@jit
def _push(starts, edges, is_known, scratch, labelled, label_weight, hops, paths, nodes, weights):  # type: ignore[no-untyped-def]
    """Forward push (Andersen, Chung and Lang 2006), with a threshold that falls in each sweep."""
    rowptr, col, weight = edges
    place = scratch[0]  # of each node among those reached; 0 for the others
    node, parent, depth = scratch[1][0], scratch[1][1], scratch[1][2]
    visits, left, strength = scratch[2][0], scratch[2][1], scratch[2][2]
    for row in range(len(starts)):
        start = starts[row]
        place[start], node[1], parent[1], depth[1] = 1, start, 0, 0
        visits[1], left[1], strength[1] = 1.0, 1.0, 1.0
        end, work, labels, threshold = 2, 0, 0, 1 / 64
        while threshold > 1e-14 and work < _allowance(labels):
            at = 0
            while at + 1 < end and work < _allowance(labels):
                at += 1
                first, last = rowptr[node[at]], rowptr[node[at] + 1]
                is_due = left[at] > threshold * (last - first) or work == 0
                if not is_due or depth[at] == MAX_HOPS:
                    continue
                step = 1 + (last - first) // _MOST_WORK  # A huge hub is sampled.
                total = 0.0
                for edge in range(first, last, step):
                    total += weight[edge] if len(weight) else 1.0
                mass, left[at] = (1 - RESTART) * left[at], 0.0
                for edge in range(first, last, step):
                    other, share = col[edge], (weight[edge] if len(weight) else 1.0) / total
                    to = place[other]
                    if to == 0:
                        to, place[other], node[end] = end, end, other
                        visits[to], left[to], strength[to] = 0.0, 0.0, 0.0
                        end += 1
                        labels += other < len(is_known) and is_known[other]
                    visits[to] += mass * share
                    left[to] += mass * share
                    if strength[at] * share * (1 - RESTART) > strength[to]:
                        strength[to] = strength[at] * share * (1 - RESTART)
                        parent[to], depth[to] = at, depth[at] + 1
                work += 1 + (last - first) // step
            threshold /= 4

        degree = rowptr[start + 1] - rowptr[start]
        for at in range(2, end):
            other = node[at]
            if other < len(is_known):
                value = visits[at] * np.sqrt(degree / (rowptr[other + 1] - rowptr[other]))
                _insert(nodes, weights, row, other, RESTART * value)
                if is_known[other]:
                    _insert(labelled, label_weight, row, other, RESTART * value)
        for rank in range(min(labels, MAX_LABELS)):
            at = place[labelled[row, rank]] if labelled[row, rank] >= 0 else 0
            while at > 1 and hops[row, rank] < MAX_HOPS:
                if paths.shape[1]:
                    paths[row, rank, hops[row, rank]] = node[at]
                hops[row, rank] += 1
                at = parent[at]
        for at in range(1, end):
            place[node[at]] = 0


@inline_function
def _allowance(labels: int) -> int:
    """How many edges may be followed from one node, once so many labels have been found."""
    return _WORK if labels >= 4 else 3 * _WORK if labels else _MOST_WORK


@inline_function
def _insert(ids: np.ndarray, values: np.ndarray, row: int, item: int, value: float) -> None:
    """Keeps the largest values of a row, in falling order."""
    at = ids.shape[1]
    while at > 0 and value > values[row, at - 1]:
        if at < ids.shape[1]:
            ids[row, at], values[row, at] = ids[row, at - 1], values[row, at - 1]
        at -= 1
    if at < ids.shape[1]:
        ids[row, at], values[row, at] = item, value
