"""UMAP beside umap-learn, with the same settings."""

import numpy as np

import zonate as zn
from benchmarks.harness import load, seconds, show

_SCORED_SPOTS = 4000


def against_umap_learn():
    """Each tool's first call includes its imports and whatever it compiles in every process."""
    rows = []
    for tissue in ("dlpfc_151673", "seqfish_embryo2"):
        adata = load(tissue)
        zn.tl.domains(adata, n_domains=7)
        adata = adata[adata.obs["domain"].notna()].copy()
        for use_rep in ("X_niche", "X_expression") if not rows else ("X_niche",):
            for name, tool in (("Zonate", _zonate), ("umap-learn", _umap_learn)):
                row = {"Tissue": tissue, "Spots": adata.n_obs, "Embedding": use_rep, "Tool": name}
                rows.append(row | _measure(tool, adata, use_rep))
    show("UMAP with 15 neighbours and min_dist 0.5; the first two rows are first calls", rows)


def _measure(tool, adata, use_rep):
    from sklearn.manifold import trustworthiness

    layouts = []
    time = seconds(lambda: layouts.append(tool(adata, use_rep)), warm=False)
    some = np.random.default_rng(0).permutation(adata.n_obs)[:_SCORED_SPOTS]
    trust = trustworthiness(adata.obsm[use_rep][some], layouts[0][some], n_neighbors=15)
    return {"Seconds": time, "Trustworthiness": f"{trust:.3f}"}


def _zonate(adata, use_rep):
    zn.tl.umap(adata, use_rep=use_rep, key_added="X_layout")
    return adata.obsm["X_layout"]


def _umap_learn(adata, use_rep):
    from umap import UMAP

    # Without a seed it uses every core.
    return UMAP(n_neighbors=15, min_dist=0.5).fit_transform(adata.obsm[use_rep])


TABLES = [against_umap_learn]
