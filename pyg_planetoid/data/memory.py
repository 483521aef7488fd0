"""Refuses a job that cannot fit in memory, before it allocates any."""

from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import torch

# Any machine that runs torch has this much, so small jobs never ask.
_ALWAYS_FITS = 2**28
_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB", "EB")
# By the controllers of a line of /proc/self/cgroup: version 2 names none.
_CGROUP_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def check_limit(count: int, limit: int, what: str, num_bytes: int, hint: str) -> int:
    """Returns ``count``, a number of ``what``, unless it is past a ``limit`` of this package."""
    if count > limit:
        raise ValueError(
            f"{count:,} {what} are past the limit of {limit:,}, and would take at least "
            f"{in_units(num_bytes)} of memory, where this machine has "
            f"{in_units(total_memory(torch.device('cpu')))}; {hint}"
        )
    return count


def check_memory(num_bytes: int, what: str, device: torch.device | None = None) -> None:
    """Raises a ``ValueError`` if ``num_bytes`` are more than ``device`` has in all.

    Args:
        num_bytes: What the job certainly holds at one time, without input that may be mapped.
        what: The job with its sizes, as the subject of a sentence: ``"a table of 5 x 3"``.
        device: Where the memory is needed; by default, where torch puts new tensors.
    """
    if num_bytes <= _ALWAYS_FITS:
        return
    device = device or torch.empty(0).device  # torch 2.7's get_default_device misses a `with`
    if device.type != "meta" and num_bytes > (total := total_memory(device)):
        place = device if device.type == "cuda" else "this machine"
        raise ValueError(
            f"{what} would take at least {in_units(num_bytes)} of memory, "
            f"but {place} has {in_units(total)}"
        )


@cache
def total_memory(device: torch.device) -> int:
    """The bytes of a GPU; or of the machine or this process's container, with the swap space."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    import psutil

    limits = cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    memory = min([psutil.virtual_memory().total, *limits])
    with suppress(RuntimeError, OSError):  # as on a Windows whose performance counters are off
        memory += psutil.swap_memory().total
    return memory


def cgroup_limits(membership: Path, root: Path) -> list[int]:
    """The memory limits of a Linux process's control groups, and of the groups above them."""
    files = []
    for line in _read(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers in _CGROUP_LIMITS:
            group = PurePosixPath(name.lstrip("/"))
            folders = [root / controllers / part for part in (group, *group.parents)]
            files += [folder / _CGROUP_LIMITS[controllers] for folder in folders]
    return [int(text) for text in map(_read, files) if text.isdigit()]


def in_units(num_bytes: int) -> str:
    """Such as ``"8.0 TB"``."""
    power = min((len(str(num_bytes)) - 1) // 3, len(_UNITS) - 1)
    return f"{num_bytes / 1000**power:,.1f} {_UNITS[power]}"


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
