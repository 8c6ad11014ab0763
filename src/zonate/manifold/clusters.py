"""Leiden clusters of a graph, and the make-up of domains."""

import random as python_random

import numpy as np
from scipy import sparse

from zonate.arrays import Floats, Ints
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


def membership(labels: Ints, n_groups: int) -> sparse.csr_matrix:
    """Spots x groups, with a 1 at each spot's label and an empty row for the label -1."""
    rows = np.flatnonzero(labels >= 0)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, labels[rows])), (len(labels), n_groups))


def make_up(labels: Ints, n_domains: int, amounts: sparse.csr_matrix) -> Floats:
    """Domains x types shares, from spots x types amounts. Each spot has one vote in all."""
    totals = np.asarray(amounts.sum(axis=1)).ravel()
    votes = sparse.diags(1 / np.where(totals > 0, totals, 1)) @ amounts
    table = (membership(labels, n_domains).T @ votes).toarray()
    with np.errstate(invalid="ignore"):
        return table / table.sum(axis=1, keepdims=True)
