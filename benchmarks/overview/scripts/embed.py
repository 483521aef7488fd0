"""``embed``: walks in NumPy, and gensim's skip-gram."""

import os

import numpy as np

from benchmarks.overview.scripts.tables import read_edges

WALKS_PER_NODE, WALK_LENGTH = 5, 20


def deep_walk(rowptr: np.ndarray, col: np.ndarray) -> np.ndarray:
    """One pass over half the walks of PyG's Node2Vec example, at a rate raised to suit that."""
    from gensim.models import Word2Vec

    random, degree = np.random.default_rng(0), np.diff(rowptr)
    path = [random.permutation(np.tile(np.flatnonzero(degree), WALKS_PER_NODE))]
    for _ in range(WALK_LENGTH - 1):
        path.append(col[rowptr[path[-1]] + random.integers(degree[path[-1]])])
    walks = np.stack(path, axis=1)
    workers = int(os.environ["OMP_NUM_THREADS"])
    model = Word2Vec(vector_size=128, sg=1, min_count=0, workers=workers, alpha=0.1)
    model.build_vocab_from_freq(
        dict(enumerate(np.bincount(walks.ravel(), minlength=len(degree)) + 1))
    )
    model.train(walks.tolist(), total_examples=len(walks), epochs=1)
    return model.wv[range(len(degree))]


def accuracy(z: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    """That of a logistic regression on the centred vectors, all of one length."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    z = 2 * normalize(z - z.mean(axis=0))
    return LogisticRegression().fit(z[train], y[train]).score(z[test], y[test])


if __name__ == "__main__":
    from gensim.models import KeyedVectors

    (row, col), names = read_edges("edges.csv")
    vectors = KeyedVectors(128)
    vectors.add_vectors(names, deep_walk(np.searchsorted(row, np.arange(len(names) + 1)), col))
    vectors.save_word2vec_format("vectors.txt")
