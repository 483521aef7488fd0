"""Extracts entities from a generated graph of mentions and the lists that they stand in.

Things named in one list ("aspirin, ibuprofen and naproxen") are mostly of one kind. A few lists
are labelled. Each method labels the others, and they pass their labels on to their items.

Run it from the repository's root: python -m examples.entity_extraction
"""

from benchmarks.mentions import mention_graph
from pyg_planetoid import build_model, fit, predict, recall_at_k

data = mention_graph(50_000)
membership, facts, k = (data.extraction[key] for key in ("membership", "facts", "k"))
print(f"{data.num_nodes:,} nodes, {int(data.train_mask.sum())} labelled lists, {k:,} facts to find")

for name in ("feat", "relational", "diel", "planetoid-i"):
    model = build_model(name, data)
    fit(model, data, seed=0)
    print(f"{name:<12} recall at k {recall_at_k(predict(model, data), membership, facts, k):.3f}")
