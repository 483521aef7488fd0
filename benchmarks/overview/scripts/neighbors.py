"""``neighbors``, with gensim."""

import sys

from gensim.models import KeyedVectors

if __name__ == "__main__":
    print(KeyedVectors.load_word2vec_format("vectors.txt").most_similar(sys.argv[1]))
