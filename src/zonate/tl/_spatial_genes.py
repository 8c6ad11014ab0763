"""Find the genes whose expression depends on position."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from zonate.counts.blocks import Counts
from zonate.errors import InputError, Option, check_choice, check_number, notify
from zonate.genes.evidence import Evidence, q_values, strong_fraction
from zonate.genes.score import FEWEST_SPOTS, score_test
from zonate.genes.slices import over_slices
from zonate.genes.somde import FEWEST_NODES, SomdeSettings, somde_test
from zonate.inputs import read_tissue
from zonate.inputs.tissue import check_anndata, in_place_or_copy
from zonate.progress_bar import showing_progress
from zonate.tissue import Tissue
from zonate.tl._gene_covariates import read_covariate, read_depth

METHODS = ("score", "somde")
_FEWEST_GENES_FOR_TOTAL = 5


@showing_progress()
def spatial_genes(
    adata: AnnData,
    *,
    method: Literal["score", "somde"] = "score",
    depth: str | None = "total",
    covariates: str | Sequence[str] | None = None,
    fdr: float = 0.05,
    spots_per_node: int = 20,
    gamma: float = 0.5,
    layer: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    key_added: str = "spatial",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Test each gene for spatial variation.

    Parameters
    ----------
    adata
        Counts, with 2-D or 3-D positions. The score test also accepts normalised values.
    method
        `"score"` tests every scale from neighbouring cells to the whole tissue. `"somde"` is the
        published Gaussian process on a self-organizing map.
    depth
        What a gene may follow without being called spatial: `"total"` (estimated from the
        counts), the name of an `obs` column, or `None`. Give a column if the matrix holds only
        a few chosen genes. Score test only.
    covariates
        `obs` columns, such as cell type or domain. Only variation beyond them counts as
        spatial. Score test only.
    fdr
        Genes with a q-value below this are marked as spatially variable.
    spots_per_node, gamma
        SOMDE's mean number of spots in a node, and the weight of a node's maximum against its mean.
    layer, spatial_key, library_key
        Where to find the counts, the positions and each spot's slice. Slices are tested one by
        one and then combined, so a gene that only differs between slices is not spatial.
    key_added
        The prefix of the fields written. With another prefix, the flag is `{prefix}_variable`.
    rng
        Accepted as by the other tools. Both tests give the same result for every seed.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    The copy if `copy`, and otherwise `None`. Writes:

    - `var["spatial_score"]`: ranks genes, and never saturates. It is -log10 p for the score test
      and the log-likelihood ratio for SOMDE.
    - `var["spatial_pval"]`, `var["spatial_qval"]`: missing for genes seen in under ten spots
      (score test) or in none (SOMDE).
    - `var["spatial_fraction"]`: the share of the gene's variance that is spatial.
    - `var["spatial_length"]`: the pattern's length scale, in the unit of the positions.
    - `var["spatially_variable"]`: whether the q-value is below `fdr`.
    - `var["spatial_n_slices"]`: with several slices, the number in which the gene is found.
    - `uns["spatial_genes"]`: the method, its settings and the version.
    """
    check_anndata(adata)
    check_choice("method", method, METHODS)
    check_number("fdr", fdr, 0, 1)
    if not isinstance(key_added, str) or not key_added or "/" in key_added:
        raise InputError(f"key_added is {key_added!r}; give a name without '/'.")
    settings = SomdeSettings(spots_per_node, gamma)
    names = (
        [covariates]
        if isinstance(covariates, str)
        else [*(() if covariates is None else covariates)]
    )
    if method == "somde" and (names or depth != "total"):
        raise InputError(
            "SOMDE takes no covariates and no other depth; use ", Option("method", "score"), "."
        )
    adjust_for = [read_covariate(adata, name) for name in names]
    spot_depth = depth if depth in ("total", None) else read_depth(adata, depth)
    tissue, origin = read_tissue(
        adata, layer=layer, spatial_key=spatial_key, library_key=library_key
    )

    params: dict[str, Any]
    if method == "somde":
        origin.require_counts("SOMDE", "score")
        evidence, slices = _run_somde(tissue, settings)
        params = asdict(settings)
    else:
        if depth == "total" and not _has_total(tissue):
            depth = spot_depth = None
        evidence, slices = _run_score(tissue, spot_depth, adjust_for)
        params = {"depth": depth, "covariates": names or None}

    adata = in_place_or_copy(adata, copy)
    q = q_values(evidence.log_p)
    adata.var[f"{key_added}_score"] = evidence.score
    adata.var[f"{key_added}_pval"] = np.exp(evidence.log_p)
    adata.var[f"{key_added}_qval"] = q
    adata.var[f"{key_added}_fraction"] = evidence.fraction
    adata.var[f"{key_added}_length"] = evidence.length
    adata.var[flag_name(key_added)] = q < fdr
    large = evidence.fraction >= strong_fraction(params.get("spots_per_node", 1))
    adata.var[f"strongly_{key_added}"] = (q < fdr) & large
    # Results that rest on an earlier test would no longer match this one.
    for name in adata.var.columns.intersection([f"{key_added}_n_slices", f"{key_added}_pattern"]):
        del adata.var[name]
    adata.obsm.pop(f"{key_added}_patterns", None)
    adata.uns.pop(f"{key_added}_patterns", None)
    if len(slices) > 1:
        adata.var[f"{key_added}_n_slices"] = sum(q_values(part.log_p) < fdr for part in slices)
    params = {name: value for name, value in {**params, "fdr": fdr}.items() if value is not None}
    adata.uns[f"{key_added}_genes"] = {"method": method, "params": params, **origin.record()}
    return adata if copy else None


def flag_name(key: str) -> str:
    return "spatially_variable" if key == "spatial" else f"{key}_variable"


def _run_somde(tissue: Tissue, settings: SomdeSettings) -> tuple[Evidence, list[Evidence]]:
    has_total = _has_total(tissue)

    def test(counts: Counts, gene_spots: np.ndarray, rows: np.ndarray) -> Evidence:
        return somde_test(
            counts, gene_spots, tissue.positions[rows], settings, correct_depth=has_total
        )

    evidence, slices = over_slices(tissue, test)
    if np.isnan(evidence.log_p).all():
        raise InputError(
            f"SOMDE needs {FEWEST_NODES} nodes in a slice, and {settings.spots_per_node} spots "
            "a node give fewer; lower ",
            Option("spots_per_node", bare=True),
            ", or use ",
            Option("method", "score"),
            ".",
        )
    return evidence, slices


def _run_score(
    tissue: Tissue, depth: Any, covariates: list[np.ndarray]
) -> tuple[Evidence, list[Evidence]]:
    if (largest := np.bincount(tissue.slices).max()) < FEWEST_SPOTS:
        raise InputError(
            f"The largest slice has {largest} spots; spatial genes need at least {FEWEST_SPOTS}."
        )
    common = tissue.summary.gene_spots >= FEWEST_SPOTS

    def test(counts: Counts, gene_spots: np.ndarray, rows: np.ndarray) -> Evidence:
        return score_test(
            counts,
            gene_spots * common,
            tissue.positions[rows],
            kind=tissue.kind,
            depth=depth[rows] if isinstance(depth, np.ndarray) else depth,
            covariates=[values[rows] for values in covariates],
        )

    evidence, slices = over_slices(tissue, test)
    evidence.log_p[common & np.isnan(evidence.log_p)] = 0
    evidence.score[:] = 0 - np.nan_to_num(evidence.log_p) / np.log(10)
    return evidence, slices


def _has_total(tissue: Tissue) -> bool:
    """Whether the spots' totals say anything about depth."""
    if tissue.kind == "scaled":
        return False
    if (tissue.summary.gene_spots >= FEWEST_SPOTS).sum() >= _FEWEST_GENES_FOR_TOTAL:
        return True
    notify(
        "There are too few genes to estimate depth from, so it is not corrected for. "
        "The score test can take a known depth from the obs column that ",
        Option("depth"),
        " names.",
    )
    return False
