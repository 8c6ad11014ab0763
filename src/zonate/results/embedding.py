"""The names of the embeddings behind a result."""

from anndata import AnnData

from zonate.inputs.tissue import check_anndata
from zonate.results.labels import fit_record


def embedding_key(adata: AnnData, key: str, *, expression: bool = False) -> str:
    """The name in `obsm` of the niche, or the expression, embedding behind `obs[key]`."""
    check_anndata(adata)
    if expression:
        return fit_record(adata, key).get("expression_key", "X_expression")
    return fit_record(adata, key).get("embedding_key", "X_niche")


def umap_key(use_rep: str) -> str:
    return f"X_umap_{use_rep.removeprefix('X_')}"
