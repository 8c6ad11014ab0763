"""Cell types, and the make-up of each domain."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate._version import __version__
from zonate.errors import check_number
from zonate.inputs.tissue import in_place_or_copy
from zonate.manifold.clusters import leiden
from zonate.progress_bar import showing_progress
from zonate.results.colors import type_palette
from zonate.results.composition import SHARES, composition_table
from zonate.results.embedding import embedding_key
from zonate.results.labels import find_labels, store_tables
from zonate.results.ledger import write_result
from zonate.results.names import check_key
from zonate.tl.inputs.embedding_graph import MAX_SPOTS, embedding_graph

_CLUSTERS = "cell_cluster"


@showing_progress()
def cell_types(
    adata: AnnData,
    *,
    resolution: float = 0.5,
    use_rep: str | None = None,
    key: str = "domain",
    n_neighbors: int = 15,
    max_spots: int = MAX_SPOTS,
    key_added: str = "cell_cluster",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Cluster the expression embedding with Leiden, and count the clusters in each domain.

    Parameters
    ----------
    adata
        The result of `tl.domains`, or any data with `obsm[use_rep]`.
    resolution
        Higher values give more clusters.
    use_rep
        The `obsm` entry to cluster. By default, the expression embedding of `key`.
    key
        The `obs` column of domains.
    n_neighbors
        The size of a neighbourhood in the embedding.
    max_spots
        With more spots, a sample of this size is clustered and the rest take the vote of their
        nearest sampled spots.
    key_added
        The `obs` column to write. It is not "cell_type", which often holds an annotation.
    rng
        A seed or a generator.
    copy
        Return a changed copy.

    Returns
    -------
    `obs[key_added]` ("C1", "C2", ... from the largest), its colours and settings in `uns`, and,
    if `obs` has the column `key`, what `tl.composition` writes.
    """
    check_number("resolution", resolution, 0, 100)
    check_key(key_added, key)
    use_rep = use_rep or embedding_key(adata, key, expression=True)
    random = np.random.default_rng(rng)
    graph = embedding_graph(adata, use_rep, n_neighbors, max_spots, random)
    codes = leiden(graph, resolution, random)
    names = [f"C{i + 1}" for i in range(codes.max() + 1)]
    adata = in_place_or_copy(adata, copy)
    params = {"use_rep": use_rep, "resolution": resolution, "n_neighbors": n_neighbors}
    record = {"params": {**params, "max_spots": max_spots}, "version": __version__}
    # Clusters are labels in their own right, often named by hand, so a refit leaves them.
    write_result(
        adata,
        key_added,
        "cell_types",
        obs={key_added: pd.Categorical.from_codes(codes, names)},
        uns={key_added: record, f"{key_added}_colors": type_palette(len(names))},
    )
    if key in adata.obs:
        composition(adata, types=key_added, key=key)
    return adata if copy else None


def composition(
    adata: AnnData, *, types: str | None = None, key: str = "domain", copy: bool = False
) -> AnnData | None:
    """Find the share of each cell type in each domain.

    Parameters
    ----------
    adata
        Data with labels in `obs[key]`.
    types
        An `obs` column of cell types, or an `obsm` entry of deconvolved amounts with a column for
        each type. Each spot's amounts are scaled to sum to 1. Spots with none are ignored.
        By default, the clusters of `tl.cell_types`, or else the shares of `tl.deconvolve`.
    key
        The `obs` column of domains.
    copy
        Return a changed copy.

    Returns
    -------
    `uns[key]["composition"]`: `domain`, `cell_type` and `share`, which sums to 1 in each domain.
    """
    labels = find_labels(adata, key)
    if types is None:
        types = SHARES if SHARES in adata.obsm and _CLUSTERS not in adata.obs else _CLUSTERS
    table = composition_table(adata, labels, types)
    adata = in_place_or_copy(adata, copy)
    reads = [("obs" if types in adata.obs else "obsm", types)]
    tables = {"composition": table}
    store_tables(adata, labels, "composition", tables, {"types": types}, reads=reads)
    return adata if copy else None
