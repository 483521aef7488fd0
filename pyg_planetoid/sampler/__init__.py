"""The compressed graph, random walks and context sampling."""
