"""Imports a command's code, which on small files takes longer than its work."""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# Importing PyG brings all of these, and most commands use none.
_UNUSED = (
    "torch._dynamo",
    *(f"torch_geometric.{name}" for name in ("datasets", "explain", "nn", "profile", "transforms")),
)


class _Deferred(ModuleType):
    """Satisfies ``import name``, and imports the module once anything in it is asked for."""

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "__file__":  # ``inspect`` asks every module
            raise AttributeError(attribute)
        self.withdraw()
        return getattr(import_module(self.__name__), attribute)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def import_quickly(module: str) -> Any:
    """Also keeps the collector off the many objects that importing torch makes."""
    is_first = "torch" not in sys.modules  # in another program, PyG is not ours to trim
    deferred = [_Deferred(name) for name in _UNUSED if is_first]
    sys.modules.update({part.__name__: part for part in deferred})
    gc.disable()
    try:
        return import_module(module)
    finally:
        for part in deferred:
            part.withdraw()
            package, _, name = part.__name__.rpartition(".")
            if package != "torch" and package in sys.modules:  # torch imports its own on demand
                vars(sys.modules[package]).setdefault(name, part)
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # Or Triton reports its objects as leaked.
