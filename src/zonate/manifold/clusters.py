"""Leiden clusters of a graph."""

import random as python_random

import numpy as np
from scipy import sparse

from zonate.arrays import Ints
from zonate.manifold.graph import EmbeddingGraph


def leiden(graph: EmbeddingGraph, resolution: float, random: np.random.Generator) -> Ints:
    """Each row's cluster, numbered from the largest, or -1 for a row that is not usable."""
    import igraph

    edges = sparse.triu(graph.weights).tocoo()
    network = igraph.Graph(len(graph.sampled), np.column_stack([edges.row, edges.col]))
    # By default igraph draws from Python's global generator, which belongs to the caller.
    igraph.set_random_number_generator(python_random.Random(int(random.integers(2**32))))
    try:
        found = network.community_leiden("modularity", edges.data, resolution, n_iterations=2)
    finally:
        igraph.set_random_number_generator(python_random)
    labels = graph.extend(np.array(found.membership, np.int32), -1)
    rank = np.argsort(np.argsort(-np.bincount(labels[labels >= 0]), kind="stable"))
    return np.where(labels >= 0, rank[labels], -1)
