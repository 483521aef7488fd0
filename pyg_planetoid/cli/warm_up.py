"""On the first ``train`` after installing, a second process compiles kernels on an idle core.

It takes those that a fit needs late, so that they are in Numba's cache by then.
"""

import atexit
import os
import subprocess
import sys
from contextlib import suppress

from pyg_planetoid.runtime.kernel_cache import is_cold

_NODES = 4096  # enough for the kernels to run on several threads


def start() -> None:
    """Does nothing where kernels are cached, or under ``torchrun``, whose ranks take the cores."""
    if (os.cpu_count() or 1) < 2 or "LOCAL_RANK" in os.environ or not is_cold():
        return
    with suppress(OSError):
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OMP_WAIT_POLICY": "passive"},
        )
        atexit.register(helper.wait)
        atexit.register(helper.kill)


def compile_kernels() -> None:
    """Calls them as ``train`` does on a graph without weights, the slowest to compile first."""
    import numpy as np
    import torch
    from torch_geometric.data import Data

    from pyg_planetoid.auto.trees import Trees
    from pyg_planetoid.data.hashes import hash_features
    from pyg_planetoid.embeddings.skip_gram import skip_gram
    from pyg_planetoid.runtime.run import Run
    from pyg_planetoid.sampler.context import ContextSampler
    from pyg_planetoid.sampler.walker import RandomWalker

    nodes, table = torch.arange(_NODES), torch.zeros(_NODES, 64)
    data = Data(edge_index=torch.stack([nodes, nodes.roll(1)]), num_nodes=_NODES)
    walker = RandomWalker(data.edge_index)
    rule = {"positive_ratio": 1, "graph_ratio": 1, "walk_length": 2, "window_size": 2}
    ContextSampler(walker, None, **rule).sample(_NODES, 0)
    skip_gram(walker, table, Run(), effort=0.01)
    trees = Trees(boosted=True, multi_label=False)
    trees.splits, trees.leaves = trees.splits.view(0, 3), trees.leaves.view(0, 1)
    trees(table)
    hash_features(table)
    hash_features(table.to_sparse_csr())

    from scipy import sparse  # no sooner than it is needed

    from pyg_planetoid.labelling.nearby import find_nearby, largest_entries
    from pyg_planetoid.labelling.view import View

    find_nearby(View(data), np.arange(1))
    largest_entries(sparse.csr_array(table[:1].numpy()), 1)


if __name__ == "__main__":
    from pyg_planetoid.cli.imports import import_quickly

    if sys.platform != "win32":
        os.nice(19)
    import_quickly("pyg_planetoid.sampler.context")
    compile_kernels()
