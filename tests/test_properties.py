"""Runs ``properties.py`` with Numba's bounds checks on.

Numba's cache does not tell checked code from unchecked, so that takes a process and a cache of
its own.
"""

import os
import subprocess
import sys
from pathlib import Path


def test_properties_hold_with_bounds_checks(tmp_path):
    here = Path(__file__).parent
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "1"}
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", here / "properties.py"],
        cwd=here.parent,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
