"""How domains follow one another."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import InputError
from zonate.inputs.tissue import in_place_or_copy
from zonate.manifold.trajectory import paga, pseudotime
from zonate.progress_bar import showing_progress
from zonate.results.embedding import embedding_key
from zonate.results.labels import Names, find_labels, store_tables
from zonate.tl.inputs.embedding_graph import MAX_SPOTS, embedding_graph


@showing_progress()
def trajectory(
    adata: AnnData,
    *,
    root: Names | None = None,
    within: Names | None = None,
    key: str = "domain",
    use_rep: str | None = None,
    n_neighbors: int = 20,
    max_spots: int = MAX_SPOTS,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Find the PAGA graph of the domains, and a diffusion pseudotime from a root domain.

    Parameters
    ----------
    adata
        The result of `tl.domains`, or any data with `obs[key]` and `obsm[use_rep]`.
    root
        The domain, or domains, at whose far end pseudotime starts. Without it, only the graph is
        found.
    within
        Use only these domains. By default, all.
    key
        The `obs` column of domains.
    use_rep
        The `obsm` entry to use. By default, the niche embedding of `key`.
    n_neighbors
        The size of a neighbourhood in the embedding.
    max_spots
        With more spots, a sample of about this size is used and the rest take the pseudotime of
        their nearest sampled spots.
    rng
        A seed or a generator, for that sample.
    copy
        Return a changed copy.

    Returns
    -------
    `uns[key]["trajectory"]`: a row for each linked pair, with `domain`, `neighbor`,
    `connectivity` (0 to 1) and `in_tree` (the strongest links that join the domains). With a
    root, `obs[f"{key}_pseudotime"]`, from 0 to 1, and missing outside `within`.
    """
    labels = find_labels(adata, key)
    included, roots = labels.choose(within), labels.choose(root)
    if root is not None and (roots & ~included).any():
        raise InputError("root is not among the domains in within; add it to them.")
    codes = np.where(included[labels.codes], labels.codes, -1)
    use_rep = use_rep or embedding_key(adata, key)
    random = np.random.default_rng(rng)
    graph = embedding_graph(adata, use_rep, n_neighbors, max_spots, random, codes)
    if not roots[codes[graph.sampled]].any():
        raise InputError(f"No spot of the root has values in obsm[{use_rep!r}]; choose another.")
    strength, tree = paga(graph, codes, len(labels.names))
    first, second = np.nonzero(np.triu(strength))
    table = pd.DataFrame(
        {
            "domain": labels.column(first),
            "neighbor": labels.column(second),
            "connectivity": strength[first, second],
            "in_tree": tree[first, second],
        }
    ).sort_values("connectivity", ascending=False, ignore_index=True)

    columns = {} if root is None else {f"{key}_pseudotime": pseudotime(graph, roots[codes])}
    options = {
        "root": None if root is None else labels.named(roots),
        "within": None if within is None else labels.named(included),
        "use_rep": use_rep,
        "n_neighbors": n_neighbors,
        "max_spots": max_spots,
        "rng": rng if isinstance(rng, int) else None,
    }
    adata = in_place_or_copy(adata, copy)
    tables, reads = {"trajectory": table}, [("obsm", use_rep)]
    store_tables(adata, labels, "trajectory", tables, options, obs=columns, reads=reads)
    return adata if copy else None
