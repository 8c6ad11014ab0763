"""Read back what `tl.spatial_genes` and `tl.gene_patterns` wrote."""

import numpy as np
from anndata import AnnData

from zonate.errors import InputError


def ranked_genes(adata: AnnData) -> np.ndarray:
    """Column numbers, most spatial first. Genes that were not tested come last."""
    if "spatial_score" not in adata.var:
        raise InputError("var has no 'spatial_score'; run tl.spatial_genes first.")
    return np.argsort(-adata.var["spatial_score"].to_numpy(float), kind="stable")


def pattern_genes(adata: AnnData) -> dict[str, np.ndarray]:
    """Each pattern's genes, most spatial first, in the order of the patterns in `obsm`."""
    if "spatial_patterns" not in adata.obsm or "spatial_pattern" not in adata.var:
        return {}
    order = ranked_genes(adata)
    own = adata.var["spatial_pattern"].astype(str).to_numpy()[order]
    return {str(name): order[own == str(name)] for name in adata.obsm["spatial_patterns"].columns}
