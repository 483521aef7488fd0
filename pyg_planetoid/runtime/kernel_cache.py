"""Where Numba keeps the compiled kernels. This module imports no torch."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

KERNELS = Path(__file__).parents[1] / "kernels" / "cpu"


def stamp_of(folder: Path) -> str:
    """A hash of the files whose functions and constants the kernels in ``folder`` take in."""
    files = sorted([*folder.glob("*.py"), *folder.parent.glob("tables.py")])
    return blake2b(b"".join(map(Path.read_bytes, files)), digest_size=6).hexdigest()


def saving_in_turns(kernel: Any) -> Any:
    """Numba can mix up two signatures of a kernel that two processes save at the same moment."""
    with suppress(AttributeError, TypeError):  # Its cache is private, or the kernel has none.
        kernel._cache.save_overload = partial(
            _locked, Path(kernel._cache.cache_path, "lock"), kernel._cache.save_overload
        )
    return kernel


def _locked(path: Path, save: Callable[..., None], *args: Any) -> None:
    from filelock import FileLock

    lock = FileLock(path, timeout=5)
    with suppress(OSError, RuntimeError):  # The file system has no locks, or the holder hangs.
        lock.acquire()
    try:
        save(*args)
    finally:
        lock.release()


def is_cold() -> bool:
    """Whether no kernel has been compiled yet, in a cache that can be written."""
    given = os.environ.get("NUMBA_CACHE_DIR")
    if not given and not os.access(KERNELS, os.W_OK):
        return False  # Numba then chooses a folder in the user's home, or none
    return not any(Path(given or KERNELS).glob(f"*/*_{stamp_of(KERNELS)}-*.nbi"))
