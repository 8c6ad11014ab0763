"""Find the genes whose expression depends on position."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import InputError, Option, check_choice, check_number, notify
from zonate.genes.evidence import Evidence, q_values, strong_fraction
from zonate.genes.score import FEWEST_SPOTS
from zonate.genes.slices import Outcome, has_total, over_slices, score_slices
from zonate.genes.somde import FEWEST_NODES, SomdeSettings, somde_test
from zonate.inputs import read_tissue
from zonate.inputs.gene_names import gene_names
from zonate.inputs.tissue import check_anndata, in_place_or_copy
from zonate.progress_bar import showing_progress
from zonate.results.labels import Labels
from zonate.results.ledger import write_result
from zonate.results.names import check_key
from zonate.results.spatial_genes import flag_name
from zonate.tl.inputs.gene_covariates import read_covariate, read_depth, read_groups

METHODS = ("score", "somde")


@showing_progress()
def spatial_genes(
    adata: AnnData,
    *,
    method: Literal["score", "somde"] = "score",
    depth: str | None = "total",
    covariates: str | Sequence[str] | None = None,
    groupby: str | None = None,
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
    groupby
        An `obs` column, such as cell type or domain. Each gene is then tested within each group,
        on that group's own spots, and the result is a long table. `var` is left as it is.
    fdr
        Genes with a q-value below this are marked as spatially variable.
    spots_per_node, gamma
        SOMDE's mean number of spots in a node, and the weight of a node's maximum against its mean.
    layer, spatial_key, library_key
        Where to find the counts, the positions and each spot's slice. Slices are tested one by
        one and then combined, so a gene that only differs between slices is not spatial.
    key_added
        The prefix of the fields written. With another prefix, the flags are `{prefix}_variable`
        and `strongly_{prefix}`.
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
    - `var["strongly_spatial"]`: whether, besides, a tenth of the variance between spots is spatial.
    - `var["spatial_n_slices"]`: with several slices, the number in which the gene is found.
    - `uns["spatial_genes"]`: the method, its settings and the version.

    With `groupby`, it writes only `uns["spatial_genes_by_group"]`: the settings, and a `"table"`
    of `group`, `gene`, `n_spots` and the figures above, with q-values within each group.
    """
    check_anndata(adata)
    check_choice("method", method, METHODS)
    check_number("fdr", fdr, 0, 1)
    if key_added != "spatial":
        check_key(key_added)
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
    labels = None if groupby is None else read_groups(adata, groupby)
    adjust_for = [read_covariate(adata, name) for name in names]
    given_depth = depth
    spot_depth: Any = depth if depth in ("total", None) else read_depth(adata, depth)
    tissue, origin = read_tissue(
        adata, layer=layer, spatial_key=spatial_key, library_key=library_key
    )

    groups = None if labels is None else labels.codes
    if not has_total(tissue) and depth == "total":
        notify(
            "There are too few genes to estimate depth from, so it is not corrected for. "
            "The score test can take a known depth from the obs column that ",
            Option("depth"),
            " names.",
        )
        depth = spot_depth = None

    params: dict[str, Any]
    if method == "somde":
        origin.require_counts("SOMDE", "score")
        test = partial(somde_test, settings=settings, correct_depth=depth is not None)
        outcomes = over_slices(tissue, test, groups)
        params = asdict(settings)
    else:
        if (largest := np.bincount(tissue.slices).max()) < FEWEST_SPOTS:
            raise InputError(
                f"The largest slice has {largest} spots; "
                f"spatial genes need at least {FEWEST_SPOTS}."
            )
        outcomes = score_slices(tissue, spot_depth, adjust_for, groups)
        params = {"depth": depth, "covariates": names or None}
    params |= {"fdr": fdr, "groupby": groupby}
    params = {name: value for name, value in params.items() if value is not None}
    record = {"method": method, "params": params, **origin.record()}
    spares = [("obs", name) for name in names]
    strong = strong_fraction(params.get("spots_per_node", 1))

    if labels is not None:
        table = _group_table(outcomes, labels, gene_names(adata), fdr, strong)
        adata = in_place_or_copy(adata, copy)
        name, grouped = f"{key_added}_genes_by_group", [("obs", labels.key)]
        uns = {name: {"table": table, **record}}
        where = {"layer": layer, "spatial_key": spatial_key, "library_key": library_key}
        options = {"method": method, "depth": given_depth, "key_added": key_added, **where}
        options = params | options
        write_result(
            adata, name, "spatial_genes", uns=uns, reads=grouped, spares=spares, options=options
        )
        return adata if copy else None

    (outcome,) = outcomes
    if method == "somde" and np.isnan(outcome.combined.log_p).all():
        raise InputError(
            f"SOMDE needs {FEWEST_NODES} nodes in a slice, and {spots_per_node} spots "
            "a node give fewer; lower ",
            Option("spots_per_node", bare=True),
            ", or use ",
            Option("method", "score"),
            ".",
        )
    columns = _columns(outcome.combined, fdr, strong)
    flags = {
        "spatially_variable": flag_name(key_added),
        "strongly_spatial": f"strongly_{key_added}",
    }
    if len(tissue.slice_names) > 1:
        columns["n_slices"] = np.sum([q_values(part.log_p) < fdr for part in outcome.slices], 0)
    adata = in_place_or_copy(adata, copy)
    name = f"{key_added}_genes"
    var = {flags.get(column, f"{key_added}_{column}"): values for column, values in columns.items()}
    write_result(adata, name, "spatial_genes", var=var, uns={name: record}, spares=spares)
    return adata if copy else None


def _columns(evidence: Evidence, fdr: float, strong: float) -> dict[str, Any]:
    q = q_values(evidence.log_p)
    return {
        "score": evidence.score,
        "pval": np.exp(evidence.log_p),
        "qval": q,
        "fraction": evidence.fraction,
        "length": evidence.length,
        "spatially_variable": q < fdr,
        "strongly_spatial": (q < fdr) & (evidence.fraction >= strong),
    }


def _group_table(
    outcomes: Iterable[Outcome], labels: Labels, genes: pd.Index, fdr: float, strong: float
) -> pd.DataFrame:
    """A row for each gene tested in each group. Within a group, the largest effect comes first."""
    parts = []
    for code, outcome in enumerate(outcomes):
        columns = _columns(outcome.combined, fdr, strong)
        effect = np.where(columns["spatially_variable"], columns["fraction"], -1)
        order = np.lexsort([-columns["score"], -effect])
        order = order[~np.isnan(columns["pval"][order])]
        own = {name: values[order] for name, values in columns.items()}
        parts.append(pd.DataFrame({"group": code, "gene": order, "n_spots": outcome.n_spots} | own))
    table = pd.concat(parts, ignore_index=True)
    if table.empty:
        raise InputError(
            f"No group of obs[{labels.key!r}] has spots enough to test a gene in; "
            "merge the groups, or choose another column with ",
            Option("groupby"),
            ".",
        )
    table["group"] = labels.column(table["group"].to_numpy())
    table["gene"] = pd.Categorical.from_codes(table["gene"], genes)
    return table
