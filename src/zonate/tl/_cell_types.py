"""Cell types, and the make-up of each domain."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from zonate._version import __version__
from zonate.errors import InputError, Option, check_number, listing
from zonate.inputs.embedding import find_embedding
from zonate.inputs.tissue import in_place_or_copy
from zonate.manifold.clusters import leiden, make_up, membership
from zonate.progress_bar import showing_progress
from zonate.results.colors import type_palette
from zonate.results.embedding import embedding_key
from zonate.results.labels import find_labels, store_tables
from zonate.results.ledger import write_result
from zonate.results.names import check_key
from zonate.tl._embedding_graph import MAX_SPOTS, embedding_graph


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
    adata: AnnData, *, types: str = "cell_cluster", key: str = "domain", copy: bool = False
) -> AnnData | None:
    """Find the share of each cell type in each domain.

    Parameters
    ----------
    adata
        Data with labels in `obs[key]`.
    types
        An `obs` column of cell types, or an `obsm` entry of deconvolved amounts with a column for
        each type. Each spot's amounts are scaled to sum to 1. Spots with none are ignored.
    key
        The `obs` column of domains.
    copy
        Return a changed copy.

    Returns
    -------
    `uns[key]["composition"]`: `domain`, `cell_type` and `share`, which sums to 1 in each domain.
    """
    labels = find_labels(adata, key)
    amounts, names = _type_amounts(adata, types)
    shares = make_up(labels.codes, len(labels.names), amounts)
    domain, cell_type = np.nonzero(np.isfinite(shares))
    table = pd.DataFrame(
        {
            "domain": labels.column(domain),
            "cell_type": pd.Categorical(names, list(dict.fromkeys(names)))[cell_type],
            "share": shares[domain, cell_type],
        }
    )
    adata = in_place_or_copy(adata, copy)
    reads = [("obs" if types in adata.obs else "obsm", types)]
    tables = {"composition": table}
    store_tables(adata, labels, "composition", tables, {"types": types}, reads=reads)
    return adata if copy else None


def _type_amounts(adata: AnnData, types: str) -> tuple[sparse.csr_matrix, list[str]]:
    if types in adata.obs:
        found = find_labels(adata, types)
        return membership(found.codes, len(found.names)), found.names
    if types not in adata.obsm:
        raise InputError(
            f"Neither obs nor obsm has {types!r}; run tl.cell_types, or name your own with ",
            Option("types"),
            f" (obs has {listing(adata.obs.columns)}; obsm has {listing(adata.obsm)}).",
        )
    amounts = sparse.csr_matrix(find_embedding(adata, types))
    amounts.data[np.isnan(amounts.data)] = 0
    if not ((amounts.data >= 0) & np.isfinite(amounts.data)).all():
        raise InputError(f"obsm[{types!r}] has negative or infinite values; give proportions.")
    names = getattr(adata.obsm[types], "columns", range(1, amounts.shape[1] + 1))
    return amounts, [str(name) for name in names]
