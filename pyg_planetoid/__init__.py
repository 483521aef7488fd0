"""Planetoid, collective classification and graph embeddings for PyTorch Geometric."""

import lazy_loader

from pyg_planetoid.runtime import forks as _forks

# The public names stand in __init__.pyi. Each is imported on first use, so that the command
# line can answer --help without loading torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.3.0"

_forks.watch_forks()
