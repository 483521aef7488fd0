"""The ``pyg-planetoid`` program."""

import atexit
import os
import sys
from contextlib import suppress

from pyg_planetoid.cli.main import main


def program() -> None:
    """Runs a command, and ends without the second that it takes Python to take torch apart."""
    status: list[int] = []
    atexit.register(_end, status)  # Handlers run from the last to the first, so all others do.
    try:
        main(prog_name="pyg-planetoid")
    except SystemExit as end:
        if isinstance(end.code, int):
            status.append(end.code)
        raise


def _end(status: list[int]) -> None:
    if status:
        with suppress(OSError):  # Python itself then reports the output that it could not write.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status[0])


if __name__ == "__main__":
    program()
