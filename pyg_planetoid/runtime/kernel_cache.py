"""Where Numba keeps the compiled kernels. This module imports no torch."""

import os
from hashlib import blake2b
from pathlib import Path

KERNELS = Path(__file__).parents[1] / "kernels" / "cpu"


def stamp_of(folder: Path) -> str:
    """A hash of the files whose functions and constants the kernels in ``folder`` take in."""
    files = sorted([*folder.glob("*.py"), *folder.parent.glob("tables.py")])
    return blake2b(b"".join(map(Path.read_bytes, files)), digest_size=6).hexdigest()


def is_cold() -> bool:
    """Whether no kernel has been compiled yet, in a cache that can be written."""
    given = os.environ.get("NUMBA_CACHE_DIR")
    if not given and not os.access(KERNELS, os.W_OK):
        return False  # Numba then chooses a folder in the user's home, or none
    return not any(Path(given or KERNELS).glob(f"*/*_{stamp_of(KERNELS)}-*.nbi"))
