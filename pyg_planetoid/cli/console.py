"""What a command tells its user: text or JSON, notes, and errors without a traceback."""

import json
import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from pyg_planetoid.cli.imports import import_quickly

_NO_MEMORY = "there is not enough memory"


class Console:
    """Results go to standard output. Notes and progress go to standard error.

    Attributes:
        is_first: False in all but one of the processes of ``torchrun``, which then say nothing.
        readings: How each file was read.
    """

    def __init__(self, as_json: bool) -> None:
        self.is_first = "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("RANK") == "0"
        self.as_json = as_json
        self.notes: list[str] = []
        self.readings: list[str] = []

    def say(self, text: str) -> None:
        if self.is_first and not self.as_json:
            _echo(text)

    def note(self, text: str) -> None:
        if self.is_first and text not in self.notes:
            self.notes.append(text)
            _echo(f"Note: {text}", err=True)

    def table(self, rows: list[list[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.say("  ".join(map(str.ljust, row, widths)).rstrip())


def run(module: str, function: str, arguments: dict[str, Any]) -> None:
    """Calls a command's function with a console, and prints what it returns if JSON is wanted."""
    console = Console(arguments.pop("as_json"))
    try:
        command = getattr(import_quickly(f"pyg_planetoid.cli.{module}"), function)
        with warnings.catch_warnings(), _telling_how_files_are_read(console):
            warnings.simplefilter("default", UserWarning)
            warnings.filterwarnings("ignore", "Sparse (CSR|invariant)")
            warnings.showwarning = lambda message, *_, **__: console.note(str(message))
            result = command(console, **arguments)
    except BrokenPipeError:
        raise  # click ends quietly.
    except Exception as error:
        message = str(error) or (_NO_MEMORY if isinstance(error, MemoryError) else repr(error))
        if console.as_json:
            click.echo(json.dumps({"error": message}))
        if not _is_expected(error):
            raise
        _echo(f"Error: {message}", err=True)
        raise click.exceptions.Exit(1) from error
    if console.as_json and console.is_first:
        click.echo(json.dumps(result | {"read": console.readings, "notes": console.notes}))


def _is_expected(error: Exception) -> bool:
    """Whether an error needs no traceback. torch's lack of memory is a ``RuntimeError``."""
    if isinstance(error, RuntimeError):
        return bool(re.search("out of memory|DefaultCPUAllocator|bad_alloc", str(error)))
    return isinstance(error, ValueError | TypeError | OSError | MemoryError)


class _Readings(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        self.console.readings.append(record.getMessage())
        self.console.say(record.getMessage())


@contextmanager
def _telling_how_files_are_read(console: Console) -> Iterator[None]:
    logger, handler = logging.getLogger("pyg_planetoid.io"), _Readings(console)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


def _echo(text: str, err: bool = False) -> None:
    """Shows control characters in names as escapes, so that the terminal does not obey them."""
    click.echo(re.sub(r"[\0-\x09\x0b-\x1f\x7f-\x9f]", lambda m: ascii(m[0])[1:-1], text), err=err)
