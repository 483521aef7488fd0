"""The checks of every model that holds a row for each node of one graph."""

from torch import Tensor

from pyg_planetoid.data.edges import check_node_ids


class KnownNodes:
    """Refuses nodes for which the model has no row."""

    num_nodes: int

    def check_size(self, num_nodes: int) -> None:
        """Refuses a graph of another size than the model's own."""
        if num_nodes != self.num_nodes:
            raise self._unseen(f"a graph of {num_nodes} nodes with no 'n_id' to say which")

    def check_ids(self, n_id: Tensor) -> None:
        if (largest := check_node_ids("n_id", n_id, None)) >= self.num_nodes:
            raise self._unseen(f"node {largest}")

    def _unseen(self, what: str) -> ValueError:
        return ValueError(
            f"{type(self).__name__} knows the {self.num_nodes} nodes of its own graph, but was "
            f"asked about {what}; use PlanetoidI for new nodes"
        )
