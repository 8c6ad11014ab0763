"""Cell types from a single-cell reference."""

import os

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate._version import __version__
from zonate.deconvolution.shares import fit_shares
from zonate.inputs.tissue import check_anndata, in_place_or_copy
from zonate.progress_bar import showing_progress
from zonate.results.colors import type_palette
from zonate.results.composition import SHARES
from zonate.results.ledger import write_result
from zonate.runtime.memory import require_memory
from zonate.tl._cell_types import composition
from zonate.tl.inputs.reference import linear_counts, read_reference


@showing_progress()
def deconvolve(
    adata: AnnData,
    reference: AnnData | str | os.PathLike[str],
    *,
    cell_type_key: str = "cell_type",
    layer: str | None = None,
    reference_layer: str | None = None,
    key: str = "domain",
    copy: bool = False,
) -> AnnData | None:
    """Find each spot's mix of a single-cell reference's types, or each cell's likely type.

    A spot's counts are modelled as a mixture of the types' mean profiles, with a factor for each
    gene that allows for the difference between the platforms. Positions play no part.

    Parameters
    ----------
    adata
        Raw counts.
    reference
        Raw counts of single cells from the same kind of tissue: AnnData, or the path of an
        `.h5ad` file or Zarr store. Genes are matched by symbol or by Ensembl id.
    cell_type_key
        The reference's `obs` column of types. Cells without a type are ignored.
    layer, reference_layer
        The layers of counts. By default they are looked for in `X`, the layers and `raw`.
    key
        The `obs` column of domains.
    copy
        Return a changed copy.

    Returns
    -------
    `obsm["cell_type_shares"]`: a spots x types DataFrame of shares of the molecules, whose rows
    sum to 1. `obs["likely_type"]`: the type with the largest share. `obs["reference_fit"]`: how
    well the mix explains the spot, from 0 to 1; a low patch suggests a type that the reference
    lacks. All are missing for a spot with no counts of the genes used. `uns["deconvolve"]`:
    `params`, `n_shared_genes` and the table `types`. If `obs` has the column `key`, also what
    `tl.composition` writes.
    """
    check_anndata(adata)
    counts, summary = linear_counts(adata, layer, "layer")
    cells = read_reference(
        reference, adata, summary.gene_totals > 0, cell_type_key, reference_layer
    )
    require_memory(8 * adata.n_obs * len(cells.types), "Deconvolution", "Use coarser types.")
    shares, fit = fit_shares(counts, summary, cells.genes, cells.sums)
    codes = np.where(np.isnan(fit), -1, shares.argmax(axis=1))
    table = pd.DataFrame(shares, adata.obs_names, cells.types, copy=False)
    types = {"cell_type": cells.types, "n_cells": cells.n_cells, "mean_share": table.mean().array}
    params = {"cell_type_key": cell_type_key, "layer": layer, "reference_layer": reference_layer}
    record = {
        "params": {name: value for name, value in params.items() if value is not None},
        "n_genes": adata.n_vars,
        "n_shared_genes": len(cells.genes),
        "types": pd.DataFrame(types),
        "version": __version__,
    }
    adata = in_place_or_copy(adata, copy)
    write_result(
        adata,
        "deconvolve",
        "deconvolve",
        obs={"likely_type": pd.Categorical.from_codes(codes, cells.types), "reference_fit": fit},
        obsm={SHARES: table},
        uns={"deconvolve": record, "likely_type_colors": type_palette(len(cells.types))},
    )
    if key in adata.obs:
        composition(adata, types=SHARES, key=key)
    return adata if copy else None
