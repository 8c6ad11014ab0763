"""Group the spatial genes into patterns."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import InputError, Option, check_number, notify
from zonate.genes.patterns import find_patterns
from zonate.inputs import read_tissue
from zonate.inputs.tissue import check_anndata, in_place_or_copy
from zonate.progress_bar import showing_progress
from zonate.results.ledger import write_result
from zonate.results.spatial_genes import flag_name

_MOST_ASKED = 200


@showing_progress()
def gene_patterns(
    adata: AnnData,
    *,
    n_patterns: int | None = None,
    key: str = "spatial",
    layer: str | None = None,
    spatial_key: str | None = None,
    library_key: str | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Group the spatially variable genes into patterns that rise and fall together.

    Parameters
    ----------
    adata
        The data, after `spatial_genes`.
    n_patterns
        The number of patterns. By default, as many as are distinct, up to 12.
    key
        The `key_added` of `spatial_genes`, and the prefix of the fields written.
    layer, spatial_key, library_key
        Where to find the counts, the positions and each spot's slice. By default, where
        `spatial_genes` found them.
    rng
        Picks the patches of tissue from which a large data set's patterns are learnt.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    The copy if `copy`, and otherwise `None`. Writes:

    - `var["spatial_pattern"]`: "1", "2", ... by number of genes, and missing for other genes.
    - `obsm["spatial_patterns"]`: a table with a column for each pattern, and none if no gene is
      spatial. Each has mean 0 in every slice and standard deviation 1.
    - `uns["spatial_patterns"]`: the settings and the version.
    """
    check_anndata(adata)
    if flag_name(key) not in adata.var or f"{key}_score" not in adata.var:
        raise InputError(f"var has no {flag_name(key)!r}; run tl.spatial_genes first.")
    genes = np.flatnonzero(adata.var[flag_name(key)])
    genes = genes[np.argsort(-adata.var[f"{key}_score"].to_numpy()[genes], kind="stable")]
    if n_patterns is not None:
        check_number("n_patterns", n_patterns, 1, _MOST_ASKED, whole=True)
        if n_patterns > len(genes) > 0:
            raise InputError(
                Option("n_patterns", bare=True),
                f" is {n_patterns}, but {len(genes)} genes are spatial; ask for fewer.",
            )
    tested = adata.uns.get(f"{key}_genes", {})
    tissue, origin = read_tissue(
        adata,
        layer=layer or tested.get("layer"),
        spatial_key=spatial_key or tested.get("spatial_key", "spatial"),
        library_key=library_key or tested.get("library_key"),
    )
    codes, scores = np.full(adata.n_vars, -1), np.zeros((adata.n_obs, 0), np.float32)
    if len(genes):
        codes[genes], scores = find_patterns(tissue, genes, n_patterns, np.random.default_rng(rng))
    else:
        notify("No gene is spatially variable, so there are no patterns.")

    adata = in_place_or_copy(adata, copy)
    names = pd.RangeIndex(1, scores.shape[1] + 1).astype(str)
    write_result(
        adata,
        f"{key}_patterns",
        "gene_patterns",
        var={f"{key}_pattern": pd.Categorical.from_codes(codes, names)},
        obsm={f"{key}_patterns": pd.DataFrame(scores, adata.obs_names, names)},
        uns={f"{key}_patterns": {"params": {"n_patterns": len(names)}, **origin.record()}},
        reads=[("var", f"{key}_score")],
    )
    return adata if copy else None
