"""What the sampling kernels of both back ends read."""

from typing import NamedTuple

from torch import Tensor

#: The probability mass of one slot of an alias table.
SLOT_MASS = 1 << 30
#: A second-order step scans its row after this many rejections, plus one for every two edges.
MIN_TRIES = 8
#: A multi-label negative pair gives way to graph context after this many rejections.
LABEL_TRIES = 32
#: The weight of all the pairs of one node in NearbyTables.
NEARBY_MASS = 1 << 30
#: What stands for 1 in an int8 snapshot of unit vectors.
SNAPSHOT_UNIT = 127
#: How many consecutive nodes share their noise in a step of descent.
NOISE_GROUP = 32


class WalkTables(NamedTuple):
    """A graph ready for walking. Kernels take the fields as separate arguments, in this order.

    Attributes:
        rowptr: ``[N + 1]`` int32 or int64 offsets of each node's edges.
        col: ``[E]`` int32 targets, ascending within a row.
        alias: ``[E, 3]`` int32, if weighted: the mass that a slot keeps for its own target, that
            target, and the target that has the rest.
        weight: ``[E]`` float32, if weighted and second-order.
        total: ``[N]`` float64 sums of each row's weights, if weighted and second-order.
        bias: ``[3]`` float64 in the ratio 1/p : 1 : 1/q, if second-order.
    """

    rowptr: Tensor
    col: Tensor
    alias: Tensor | None
    weight: Tensor | None
    total: Tensor | None
    bias: Tensor | None


class LabelTables(NamedTuple):
    """Labelled nodes in G groups: in row 0 for negative pairs, and in row 1 for true ones.

    Attributes:
        members: int32 nodes, group after group, those of row 0 first.
        bounds: ``[2, G + 1]`` int64 offsets of the groups in ``members``.
        shares: ``[2, G]`` int64: of 2**53 pairs, how many start in this group or an earlier one.
        masks: ``[L, words]`` int64 class bits of row 0's members; no words unless multi-label.
    """

    members: Tensor
    bounds: Tensor
    shares: Tensor
    masks: Tensor


class NearbyTables(NamedTuple):
    """The nodes around each node, in L levels by their distance.

    Attributes:
        levelptr: ``[N * L + 1]`` int64 offsets of the levels in ``members``, node after node.
        members: int32 nodes.
        bounds: ``[N, L]`` int32: of ``NEARBY_MASS``, how much is on this level or a nearer one.
        scores: ``[L]`` float32, what a pair on each level is to score.
    """

    levelptr: Tensor
    members: Tensor
    bounds: Tensor
    scores: Tensor


class PairRule(NamedTuple):
    """The constants of Algorithm 1. A chance is a probability times 2**32.

    Only every ``stride``-th node of a walk has a position in it, and noise is a node below
    ``num_contexts``.
    """

    positive_chance: int
    graph_chance_if_negative: int
    graph_chance_if_positive: int
    walk_length: int
    window_size: int
    pairs_per_walk: int
    stride: int = 1
    num_contexts: int = 0


# The odd multipliers of the nodes' hashes, and how many bits of such a hash count a node's links.
MIX_32 = (0x7FEB352D, 0x31848BAB)
MIX_64 = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D)
COUNT_BITS = 10
