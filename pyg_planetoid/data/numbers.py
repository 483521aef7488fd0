"""Checks on the numbers that users pass as options."""

import math
import threading
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import torch


class _Drawn(threading.local):
    """Making a tensor for each seed would add a fifth to a small call of walks."""

    @torch.inference_mode(False)
    def __init__(self) -> None:
        self.slot = torch.zeros((), dtype=torch.long, device="cpu")


_drawn = _Drawn()


def check_count(name: str, value: int, minimum: int = 1, limit: float = math.inf) -> int:
    """Returns ``value`` as an ``int`` if it is a whole number from ``minimum`` to ``limit``."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"'{name}' must be an integer, got {value!r}")
    if value < minimum:
        raise ValueError(f"'{name}' must be at least {minimum}, got {value}")
    if value > limit:
        raise ValueError(f"'{name}' is {value:,}, past the limit of {limit:,}")
    return int(value)


def check_ratio(name: str, value: float) -> float:
    """Returns ``value`` as a ``float`` if it lies in [0, 1]."""
    if not 0 <= _check_real(name, value) <= 1:
        raise ValueError(f"'{name}' must lie in [0, 1], got {value}")
    return float(value)


def check_positive(name: str, value: float, *, or_zero: bool = False) -> float:
    """Returns ``value`` as a ``float`` if it is finite and above 0 (or is 0, if ``or_zero``)."""
    if not (0 < _check_real(name, value) < math.inf or (or_zero and value == 0)):
        bound = "at least 0" if or_zero else "above 0"
        raise ValueError(f"'{name}' must be finite and {bound}, got {value}")
    return float(value)


def check_options(cls: Any, options: dict[str, Any], owner: str) -> Any:
    """The dataclass ``cls`` with ``options``. One that is ``None`` takes its default."""
    names = [field.name for field in fields(cls)]
    if unknown := sorted(options.keys() - names):
        raise TypeError(f"{owner} has no option {unknown[0]!r}; it has {', '.join(names)}")
    return cls(**{name: value for name, value in options.items() if value is not None})


def check_seed(seed: int | None) -> int:
    """Returns a seed in [0, 2**63). ``None`` draws one from torch's global generator."""
    if seed is None:
        return _drawn.slot.random_(2**63 - 1).item()  # type: ignore[return-value]
    return check_count("seed", seed, minimum=-(2**63)) % 2**63


def _check_real(name: str, value: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"'{name}' must be a number, got {value!r}")
    return float(value)
