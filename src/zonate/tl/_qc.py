"""Quality control: figures for each spot, slice and domain, and findings."""

import re
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Bools, Float64
from zonate.errors import notify
from zonate.inputs import find_expression, read_tissue
from zonate.inputs.gene_names import SYMBOL_COLUMNS
from zonate.inputs.positions import field_column, marked_false
from zonate.inputs.tissue import check_anndata, in_place_or_copy
from zonate.progress_bar import showing_progress
from zonate.quality.checks import Groups, domain_findings, find_faults
from zonate.quality.figures import SpotFigures, pooled, sum_genes
from zonate.quality.findings import filter_findings, slice_findings
from zonate.results.labels import find_labels, fit_record, recorded_option
from zonate.results.ledger import write_result
from zonate.results.quality import filter_spots
from zonate.tissue import Tissue

# MT-CO1, mt-Co1, the fly's mt:CoI, R's MT.CO1, and any of them after a genome's name.
_MITOCHONDRIAL = re.compile(r"(?i)(?:^|_)mt[-:._][a-z]")
_FIGURES = ("total_counts", "n_genes_by_counts", "pct_counts_mt")


@showing_progress()
def qc(
    adata: AnnData,
    *,
    key: str | None = "domain",
    min_counts: float | None = None,
    layer: str | None = None,
    spatial_key: str | None = None,
    library_key: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Measure each spot, slice and domain, and report what looks like a technical fault.

    Parameters
    ----------
    adata
        Counts and positions. Log-normalised or scaled values say nothing of depth, so with them
        only the domains are checked, against fields of view and batches.
    key
        The `obs` column of domains to check. By default `"domain"`, if there is one.
    min_counts
        Spots with fewer counts keep their rows, but take no part in any later tool. 0 lets all
        back in, and `None` leaves an earlier filter as it is.
    layer, spatial_key, library_key
        Where to find the counts, the positions and each spot's slice. By default, where the
        domains or the spatial genes found them.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    The copy if `copy`, and otherwise `None`. Writes:

    - `obs["total_counts"]`, `obs["n_genes_by_counts"]`, `obs["pct_counts_mt"]`: as scanpy does.
    - `obs["pct_counts_control"]`: with control probes, their share of all that was counted.
    - `obs["passes_qc"]`: with `min_counts`, whether the spot takes part.
    - `obs["qc_flagged"]`: if a finding is about a region, whether the spot lies in one.
    - `uns["qc"]["slices"]`, `uns["qc"]["domains"]`: a row of these figures for each.
    - `uns["qc"]["findings"]`: `slice`, `kind` and `message`, which says what to do.
    """
    check_anndata(adata)
    key = None if key == "domain" and key not in adata.obs else key
    labels = None if key is None else find_labels(adata, key)
    given = {"layer": layer, "spatial_key": spatial_key, "library_key": library_key}
    where = {name: recorded_option(adata, key or "", name, given[name]) for name in given}
    where = {name: value for name, value in where.items() if value is not None}
    adata = in_place_or_copy(adata, copy)
    if min_counts is not None:
        filter_spots(adata, min_counts, layer=where.get("layer"))
    tissue, origin = read_tissue(adata, **where)

    included, n_slices = tissue.summary.included, len(tissue.slice_names)
    slices = Groups(np.where(included, tissue.slices, -1), tissue.slice_names)
    domains = labels and Groups(np.where(included, labels.codes, -1), labels.names)
    fields = _groups(adata, field_column(adata))
    spots = None if tissue.kind in ("log", "scaled") else _figures(adata, tissue, origin.layer)
    tables = {"slices": _table("slice", slices, spots)}
    n_filtered = np.bincount(tissue.slices, marked_false(adata, "passes_qc"), n_slices).astype(int)
    tables["slices"].insert(2, "n_filtered", n_filtered)

    findings = [*filter_findings(slices.names, tables["slices"]["n_spots"].to_numpy(), n_filtered)]
    obs: dict[str, Any] = {}
    faults = None
    if spots is not None:
        obs |= spots.columns
    # Where all totals are equal, as after normalising, they are no depth.
    if spots is not None and np.ptp(totals := spots.totals[included]) > 1e-3 * totals.max():
        background = np.zeros(adata.n_obs) if spots.background is None else spots.background
        findings += slice_findings(
            slices.names,
            tables["slices"]["total_counts"].to_numpy(),
            tables["slices"]["pct_counts_mt"].to_numpy(),
            pooled(background, spots.totals, slices.codes, n_slices),
            adata.n_vars,
            _platform(adata),
            counted=tissue.kind == "counts",
        )
        codes = domains.codes if domains else np.full(adata.n_obs, -1, np.int8)
        faults = find_faults(tissue, spots, slices.codes, fields, codes)
        findings += faults.findings
        if faults.findings:
            obs["qc_flagged"] = faults.spot_finding >= 0
    if domains and key:
        batches = _groups(adata, _batch_column(adata, key, origin.library_key))
        findings += domain_findings(domains, slices, fields, batches, spots, faults)
        tables["domains"] = _table("domain", domains, spots)
    tables["findings"] = pd.DataFrame(map(vars, findings), columns=["slice", "kind", "message"])
    tables["findings"] = tables["findings"].astype("category" if not findings else str)

    # The spots' and slices' figures outlive the domains.
    lasting = {"slices": tables.pop("slices"), **origin.record()}
    write_result(adata, "qc", "qc", obs=obs, tables={("qc", n): v for n, v in lasting.items()})
    write_result(
        adata,
        "qc_findings",
        "qc",
        tables={("qc", name): table for name, table in tables.items()},
        reads=[("obs", key)] if key else [],
        options={"key": key, **where},
    )
    for finding in findings:
        notify(finding.message)
    return adata if copy else None


def _figures(adata: AnnData, tissue: Tissue, layer: str | None) -> SpotFigures:
    counts, summary = tissue.counts, tissue.summary
    if not summary.included.all():
        counts, summary, _ = find_expression(adata, layer, everywhere=True)
    controls, background = _numbers(adata, "control_counts"), None
    n_controls = fit_record(adata, "zonate").get("n_controls", _numbers(adata, "n_controls"))
    if controls is not None and n_controls is not None:
        background = controls * adata.n_vars / np.maximum(n_controls, 1)
    mitochondrial = sum_genes(counts, _mitochondrial_genes(adata))
    return SpotFigures(summary.spot_totals, summary.spot_genes, mitochondrial, controls, background)


def _numbers(adata: AnnData, column: str) -> Float64 | None:
    if column not in adata.obs or not pd.api.types.is_numeric_dtype(adata.obs[column]):
        return None
    return adata.obs[column].to_numpy(np.float64, na_value=0)


def _mitochondrial_genes(adata: AnnData) -> Bools:
    """Those marked in `var["mt"]`, as for scanpy, or else those with such a name."""
    if "mt" in adata.var and adata.var["mt"].dtype == bool:
        return adata.var["mt"].to_numpy()
    symbols = [adata.var[name] for name in adata.var if str(name).lower() in SYMBOL_COLUMNS]
    names = [adata.var_names, *symbols]
    found = [[bool(_MITOCHONDRIAL.search(str(name))) for name in each.tolist()] for each in names]
    return np.any(found, axis=0)


def _platform(adata: AnnData) -> str | None:
    # scanpy and squidpy record no platform, but keep Visium's place on the array.
    on_array = {"array_row", "array_col"} <= set(adata.obs) and adata.n_obs < 15_000
    return fit_record(adata, "zonate").get("platform", "visium" if on_array else None)


def _batch_column(adata: AnnData, key: str, library_key: str | None) -> str | None:
    column = fit_record(adata, key).get("batch_key")
    column = column if isinstance(column, str) else "batch"
    return column if column in adata.obs and column != library_key else None


def _groups(adata: AnnData, column: str | None) -> Groups | None:
    if column is None:
        return None
    codes, names = pd.factorize(adata.obs[column], use_na_sentinel=False)
    return Groups(codes.astype(np.int32), [str(name) for name in names])


def _table(column: str, groups: Groups, spots: SpotFigures | None) -> pd.DataFrame:
    n = len(groups.names)
    sizes = np.bincount(groups.codes + 1, minlength=n + 1)[1:]
    figures = dict.fromkeys(_FIGURES, np.nan) if spots is None else spots.by_group(groups.codes, n)
    return pd.DataFrame({column: groups.names, "n_spots": sizes, **figures})
