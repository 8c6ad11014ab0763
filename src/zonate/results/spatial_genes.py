"""Read back what `tl.spatial_genes` and `tl.gene_patterns` wrote."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Ints
from zonate.errors import InputError
from zonate.genes.evidence import strong_fraction
from zonate.inputs.gene_names import gene_names

_NAMED = 5


def flag_name(key: str) -> str:
    return "spatially_variable" if key == "spatial" else f"{key}_variable"


def ranked_genes(adata: AnnData) -> Ints:
    """Column numbers, strongest evidence first. Genes that were not tested come last."""
    if "spatial_score" not in adata.var:
        raise InputError("var has no 'spatial_score'; run tl.spatial_genes first.")
    return np.argsort(-adata.var["spatial_score"].to_numpy(float), kind="stable")


def leading_genes(adata: AnnData) -> Ints:
    """Column numbers: the significant genes by falling effect, then the others by evidence."""
    order = ranked_genes(adata)
    effect = adata.var["spatial_fraction"].where(adata.var["spatially_variable"], -1)
    return order[np.argsort(-effect.to_numpy(float)[order], kind="stable")]


def strong_genes(adata: AnnData) -> Ints:
    """The strongly spatial genes, largest effect first. Results without that flag get it here."""
    order = leading_genes(adata)
    params = adata.uns.get("spatial_genes", {}).get("params", {})
    large = adata.var["spatial_fraction"] >= strong_fraction(params.get("spots_per_node", 1))
    return order[(large & adata.var["spatially_variable"]).to_numpy()[order]]


def gene_summary(adata: AnnData) -> str:
    """How many genes are spatial, how many strongly so, and which."""
    n_strong, n_found = len(strong_genes(adata)), int(adata.var["spatially_variable"].sum())
    found = f"{n_found:,} spatial gene{'s' * (n_found != 1)}"
    if n_found == 0:
        return found
    n_named = min(n_strong or n_found, _NAMED)
    names = ", ".join(gene_names(adata)[leading_genes(adata)[:n_named]])
    if n_strong == 0:
        return f"No strongly spatial gene; the clearest of {found}: {names}"
    return f"{n_strong:,} strongly spatial of {found}: {names}{', ...' * (n_strong > n_named)}"


def group_table(adata: AnnData) -> pd.DataFrame | None:
    """The test within each group, if `groupby` was given."""
    return adata.uns.get("spatial_genes_by_group", {}).get("table")


def pattern_genes(adata: AnnData) -> dict[str, Ints]:
    """Each pattern's genes, largest effect first, in the order of the patterns in `obsm`."""
    if "spatial_patterns" not in adata.obsm or "spatial_pattern" not in adata.var:
        return {}
    order = leading_genes(adata)
    own = adata.var["spatial_pattern"].astype(str).to_numpy()[order]
    return {str(name): order[own == str(name)] for name in adata.obsm["spatial_patterns"].columns}
