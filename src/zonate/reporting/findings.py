"""Gather whichever results an AnnData object holds, as far as they are current."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Float32, Ints
from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.errors import InputError, notify
from zonate.inputs import find_expression
from zonate.inputs.gene_names import gene_columns, gene_names
from zonate.results.labels import (
    Labels,
    analyses,
    current_table,
    find_labels,
    fit_record,
    label_colors,
    recorded_option,
)
from zonate.results.ledger import is_current, read_ledger
from zonate.results.levels import family
from zonate.results.markers import marker_table, shown_markers

_RESULTS = ("qc", "spatial_genes", "spatial_genes_by_group", "spatial_patterns", "deconvolve")
_SPOT_RESULTS = {"confidence": None, "border_distance": "borders", "pseudotime": "trajectory"}


@dataclass(frozen=True)
class Level:
    labels: Labels
    colors: list[str]
    markers: pd.DataFrame | None  # those worth showing, with each gene's `column`
    reference: list[str]  # what the markers were compared with; empty for all other domains


@dataclass(frozen=True)
class Findings:
    adata: AnnData
    key: str
    genes: pd.Index
    levels: list[Level]  # coarse to fine
    counts: Counts | None
    summary: Summary | None

    @property
    def labels(self) -> Labels | None:
        return next((own.labels for own in self.levels if own.labels.key == self.key), None)

    def table(self, name: str) -> pd.DataFrame | None:
        return current_table(self.adata, self.labels, name) if self.labels else None


def gather(adata: AnnData, key: str, layer: str | None) -> Findings:
    labellings = find_levels(adata, key) if key in adata.obs or key != "domain" else []
    counts, summary = expression_behind(adata, key, layer)
    note_stale_results(adata)
    levels = []
    for labels in labellings:
        reference = []
        if (markers := current_table(adata, labels, "markers")) is not None:
            run = analyses(adata, labels.key)["markers"]
            reference = [str(name) for name in run["params"].get("reference", ())]
        elif counts is not None and summary is not None:
            markers = marker_table(adata, labels, counts, summary)
        if markers is not None and len(markers):
            markers = with_columns(adata, shown_markers(markers, labels))
        else:
            markers = None
        levels.append(Level(labels, label_colors(adata, labels), markers, reference))
    return Findings(adata, key, gene_names(adata), levels, counts, summary)


def find_levels(adata: AnnData, key: str) -> list[Labels]:
    """Each level of the fit that made `obs[key]` once, coarse to fine, with `key` among them."""
    own, (main, *keys) = find_labels(adata, key), family(adata, key)
    levels = [find_labels(adata, name) for name in keys if name in adata.obs]
    if key != main:
        return levels
    # The main column is a copy of one level, and is the one that has been analysed. Where it alone
    # was changed afterwards, the number of domains that were fitted tells which.
    record = fit_record(adata, main)
    fitted = f"{main}_{record.get('n_domains_fitted', record.get('n_domains'))}"
    twin = next((level.key for level in levels if np.array_equal(level.codes, own.codes)), fitted)
    if any(level.key == twin for level in levels):
        return [own if level.key == twin else level for level in levels]
    return sorted([own, *levels], key=lambda labels: len(labels.names))


def expression_behind(
    adata: AnnData, key: str, layer: str | None
) -> tuple[Counts, Summary] | tuple[None, None]:
    try:
        return find_expression(adata, recorded_option(adata, key, "layer", layer))[:2]
    except InputError as error:
        if layer is not None:
            raise
        # Domains found from an embedding need no counts, so their absence is no news.
        if "use_rep" not in fit_record(adata, key):
            notify("Expression is left out. ", error.message)
        return None, None


def with_columns(adata: AnnData, table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose `gene` is still in the data, with its number in `column`."""
    codes, names = pd.factorize(table["gene"])
    columns: Ints = gene_columns(adata, names)[codes]
    return table.assign(column=columns)[columns >= 0]


def current_record(adata: AnnData, name: str) -> dict[str, Any]:
    """A tool's record in `uns`, or nothing if its spots or its inputs have since changed."""
    return dict(fit_record(adata, name)) if is_current(adata, name) else {}


def note_stale_results(adata: AnnData) -> None:
    for name, entry in read_ledger(adata).items():
        if name in _RESULTS and not is_current(adata, name):
            notify(f"uns[{name!r}] is for other spots or labels; run tl.{entry.tool}.")


def has_spatial_genes(adata: AnnData) -> bool:
    stale = "spatial_genes" in read_ledger(adata) and not is_current(adata, "spatial_genes")
    return "spatial_score" in adata.var and not stale


def spot_results(adata: AnnData, labels: Labels) -> dict[str, Float32]:
    """The per-spot numbers that go with these labels, and not with an earlier fit."""
    return {
        name: adata.obs[column].to_numpy(np.float32, na_value=np.nan)
        for name, table in _SPOT_RESULTS.items()
        if (column := f"{labels.key}_{name}") in adata.obs
        and (table is None or current_table(adata, labels, table) is not None)
    }
