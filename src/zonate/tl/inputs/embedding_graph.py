"""The checked graph that cell types, UMAP and trajectories are computed on."""

import numpy as np
from anndata import AnnData

from zonate.arrays import Ints
from zonate.errors import InputError, Option, check_number
from zonate.inputs.embedding import find_embedding
from zonate.manifold.graph import EmbeddingGraph, build_graph, sample_rows
from zonate.runtime.memory import require_memory

MAX_SPOTS = 30_000
_FEWEST_SPOTS = 4


def embedding_graph(
    adata: AnnData,
    use_rep: str,
    n_neighbors: int,
    max_spots: int,
    random: np.random.Generator,
    codes: Ints | None = None,
) -> EmbeddingGraph:
    """Rows with missing values are left out, and so are those whose code is -1."""
    check_number("n_neighbors", n_neighbors, 3, 500, whole=True)
    check_number("max_spots", max_spots, 100, whole=True)
    embedding = find_embedding(adata, use_rep)
    known = np.isfinite(embedding.sum(axis=1))
    usable = np.flatnonzero(known if codes is None else known & (codes >= 0))
    if len(usable) < _FEWEST_SPOTS:
        raise InputError(
            f"Only {len(usable)} of the chosen spots have values in obsm[{use_rep!r}]; "
            f"give at least {_FEWEST_SPOTS}."
        )
    sampled = sample_rows(usable, max_spots, random, codes)
    require_memory(
        200 * len(sampled) * n_neighbors,
        "The neighbour graph",
        "Lower ",
        Option("max_spots", bare=True),
        ".",
    )
    return build_graph(embedding, usable, sampled, n_neighbors)
