"""A two-dimensional view of an embedding."""

import numpy as np
from anndata import AnnData

from zonate._version import __version__
from zonate.errors import check_number
from zonate.inputs.tissue import in_place_or_copy
from zonate.manifold.umap import umap_layout
from zonate.progress_bar import showing_progress
from zonate.results.embedding import embedding_key, umap_key
from zonate.results.ledger import write_result
from zonate.results.names import check_key
from zonate.tl.inputs.embedding_graph import MAX_SPOTS, embedding_graph


@showing_progress()
def umap(
    adata: AnnData,
    *,
    use_rep: str | None = None,
    key: str = "domain",
    n_neighbors: int = 15,
    min_dist: float = 0.5,
    max_spots: int = MAX_SPOTS,
    key_added: str | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Lay out an embedding with UMAP. scanpy's neighbours and `X_umap` are left alone.

    Parameters
    ----------
    adata
        The result of `tl.domains`, or any data with `obsm[use_rep]`.
    use_rep
        The `obsm` entry, such as "X_expression". By default, the niche embedding of `key`.
    key
        The domains whose embedding is the default.
    n_neighbors, min_dist
        As in scanpy: the size of a neighbourhood, and how tightly points may pack.
    max_spots
        With more spots, a sample of this size is laid out and the rest are placed beside their
        nearest sampled spots. The time for the sample grows with its square.
    key_added
        The `obsm` entry to write. By default "X_umap_niche" for "X_niche", and so on.
    rng
        A seed or a generator.
    copy
        Return a changed copy.

    Returns
    -------
    `obsm[key_added]`, with NaN for spots that have no embedding, and settings in `uns[key_added]`.
    """
    check_number("min_dist", min_dist, 0, 1)
    use_rep, random = use_rep or embedding_key(adata, key), np.random.default_rng(rng)
    key_added = key_added or umap_key(use_rep)
    check_key(key_added, key, use_rep)
    graph = embedding_graph(adata, use_rep, n_neighbors, max_spots, random)
    layout = umap_layout(graph, min_dist, random)
    adata = in_place_or_copy(adata, copy)
    params = {"use_rep": use_rep, "n_neighbors": n_neighbors, "min_dist": min_dist}
    record = {"params": {**params, "max_spots": max_spots}, "version": __version__}
    write_result(
        adata,
        key_added,
        "umap",
        obsm={key_added: layout},
        uns={key_added: record},
        reads=[("obsm", use_rep)],
    )
    return adata if copy else None
