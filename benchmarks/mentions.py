"""Generated graphs of the DIEL task's shape: entity mentions and the lists that they stand in."""

import torch
from torch_geometric.data import Data

DIEL_NODES, DIEL_EDGES, DIEL_FEATURES = 4_373_008, 4_464_261, 1_233_598
NUM_CLASSES = 4
LIST_SHARE = 0.55
WORDS_PER_LIST = 10
# The chances that a list's item is of the list's class, and that a word of it tells the class.
# With these a model that knew the class of every word would still be wrong on one list in seven.
PURITY, SIGNAL = 0.85, 0.35


def mention_graph(num_nodes: int = DIEL_NODES, seed: int = 0, signal: float = SIGNAL) -> Data:
    """A bipartite graph with DIEL's edges and features for each node; lists come first.

    Lists have a class and a few words, and items have neither. Items and words follow power
    laws, so most are rare. About one list in 2,000 trains (20 a class at least), as many again
    validate (500 at least), and the others test.

    For ``recall_at_k`` it has ``extraction``, a dict with the ``membership`` of the test lists, the
    ``facts`` about their items, and ``k``, which is the number of facts.
    """
    generator = torch.Generator().manual_seed(seed)
    num_lists = int(num_nodes * LIST_SHARE)
    num_items = num_nodes - num_lists
    num_features = max(num_nodes * DIEL_FEATURES // DIEL_NODES, 10 * NUM_CLASSES)

    def draw(size: int, classes: torch.Tensor, agreement: float, skew: int) -> torch.Tensor:
        """Numbers below ``size``, low ones most often. Number n is of class n % NUM_CLASSES."""
        rank, chance = torch.rand(2, *classes.shape, generator=generator)
        other = torch.randint(NUM_CLASSES, classes.shape, generator=generator)
        first = (rank**skew * (size // NUM_CLASSES)).long().clamp(max=size // NUM_CLASSES - 1)
        return first * NUM_CLASSES + classes.where(chance < agreement, other)

    lists = torch.arange(num_lists)
    num_more = num_nodes * DIEL_EDGES // DIEL_NODES - num_lists
    holder = torch.cat([lists, torch.randint(num_lists, (num_more,), generator=generator)])
    item = draw(num_items, holder % NUM_CLASSES, PURITY, skew=3)
    pair = (holder * num_items + item).unique()
    holder, item = pair // num_items, pair % num_items
    edge_index = torch.stack([holder, num_lists + item])

    topics = (lists % NUM_CLASSES)[:, None].expand(-1, WORDS_PER_LIST)
    words = draw(num_features, topics, signal, skew=6).sort(dim=1).values
    is_new = words.diff(dim=1, prepend=words[:, :1] - 1) > 0
    counts = torch.nn.functional.pad(is_new.sum(dim=1), (1, num_items))
    parts = counts.cumsum(0), words[is_new], torch.ones(int(counts.sum()))

    nodes = torch.arange(num_nodes)
    num_train = max(num_lists // 2000, 20 * NUM_CLASSES)
    first_test = num_train + max(num_train, 500)
    if num_lists <= first_test:
        raise ValueError(f"'num_nodes' is {num_nodes}, which leaves no list to test")
    membership = torch.stack([holder, item])[:, holder >= first_test]
    known = membership[1].unique()
    facts = torch.stack([known, known % NUM_CLASSES])
    return Data(
        x=torch.sparse_csr_tensor(*parts, (num_nodes, num_features), check_invariants=False),
        edge_index=torch.cat([edge_index, edge_index.flip(0)], dim=1),
        y=(nodes % NUM_CLASSES).where(nodes < num_lists, -1),
        train_mask=nodes < num_train,
        val_mask=(nodes >= num_train) & (nodes < first_test),
        test_mask=(nodes >= first_test) & (nodes < num_lists),
        extraction={"membership": membership, "facts": facts, "k": len(known)},
    )
