"""What the overview measures: a feature, its inputs, and the sides that race on them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """Work that is ready to be timed.

    Attributes:
        score: From what ``run`` returns to an accuracy between 0 and 1. It is not timed.
    """

    run: Callable[[], Any]
    score: Callable[[Any], float] | None = None


@dataclass(frozen=True)
class Command:
    """A new Python process, timed from start to exit, in the folder that is its input.

    Attributes:
        line: Python's arguments, with spaces between them.
        score: From the folder to an accuracy.
        cold: Whether the cache of compiled kernels is empty.
    """

    line: str
    score: Callable[[Path], float] | None = None
    cold: bool = False


#: A function from the input to a job does the side's preparation, which is not timed.
Side = Callable[[Any], Job] | Command


@dataclass(frozen=True)
class Case:
    """One feature.

    Attributes:
        covers: The public names or commands that it times, with spaces between them.
        inputs: The names of the small input and of the large one.
        peers: By name, the likely quickest first. Empty if nothing else does this work.
        patience: Seconds for which a peer may run, however quick ours is.
    """

    name: str
    covers: str
    inputs: tuple[str, ...]
    ours: Side
    peers: dict[str, Side] = field(default_factory=dict)
    patience: float = 5.0
