"""The PAGA graph of domains, and diffusion pseudotime."""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from zonate.arrays import Bools, Floats, Ints
from zonate.manifold.graph import EmbeddingGraph, diffusion_map

_N_MODES = 10
# The start is taken from the middle of this share of the root, so that no outlier decides it.
_TIP_SHARE = 0.1


def paga(graph: EmbeddingGraph, labels: Ints, n_domains: int) -> tuple[Floats, Bools]:
    """Edges between domains over the number expected by chance, at most 1; and its best tree."""
    own = labels[graph.sampled]
    edges = np.zeros((n_domains, n_domains))
    np.add.at(edges, (own[:, None], own[graph.index]), 1)
    expected = np.outer(edges.sum(axis=1), np.bincount(own, minlength=n_domains)) / (len(own) - 1)
    strength = np.minimum((edges + edges.T) / np.maximum(expected + expected.T, 1e-12), 1)
    np.fill_diagonal(strength, 0)
    tree = minimum_spanning_tree(np.where(strength > 0, 2 - strength, 0)).toarray() > 0
    return strength, tree | tree.T


def pseudotime(graph: EmbeddingGraph, in_root: Bools) -> Floats:
    """Each row's diffusion distance from the far end of the root, from 0 to 1."""
    rates, modes = diffusion_map(graph, _N_MODES)
    lifetimes = rates / np.maximum(1 - rates, 1e-12)
    modes = modes - modes.mean(axis=0)
    kurtosis = np.mean(modes**4, axis=0) / np.mean(modes**2, axis=0) ** 2
    # The usual weight is the lifetime alone. Its square keeps faster modes, which run along layers,
    # from blurring the order across them. Kurtosis is high for a mode on a small, stray clump.
    places = modes * lifetimes**2 / kurtosis
    root = places[in_root[graph.sampled]]
    remoteness = root @ np.median(root, axis=0)
    tip = root[remoteness >= np.quantile(remoteness, 1 - _TIP_SHARE)]
    # The tip may have several ends, so start from its most central spot.
    start = tip[np.linalg.norm(tip - np.median(tip, axis=0), axis=1).argmin()]
    time = np.linalg.norm(places - start, axis=1)
    return graph.extend((time / max(time.max(), 1e-300)).astype(np.float32), np.nan)
