"""Gather whichever results an AnnData object holds."""

from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.errors import InputError, notify
from zonate.inputs import find_expression
from zonate.inputs.gene_names import gene_names
from zonate.results.labels import (
    Labels,
    analyses,
    current_table,
    find_labels,
    fit_record,
    label_colors,
    recorded_option,
)
from zonate.results.markers import raised_markers
from zonate.tl._markers import marker_table


@dataclass(frozen=True)
class Findings:
    adata: AnnData
    key: str
    genes: pd.Index
    labels: Labels | None
    colors: list[str]
    counts: Counts | None
    summary: Summary | None
    markers: pd.DataFrame | None  # only genes that are higher in their domain
    reference: list[str]  # what the markers were compared with; empty for all other domains


def gather(adata: AnnData, key: str, layer: str | None) -> Findings:
    labels = find_labels(adata, key) if key in adata.obs or key != "domain" else None
    counts, summary = _expression(adata, key, layer)
    genes, markers, reference = gene_names(adata), None, []
    if labels is not None:
        if (markers := current_table(adata, labels, "markers")) is not None:
            reference = list(analyses(adata, key)["markers"]["params"].get("reference", ()))
        elif counts is not None and summary is not None:
            everyone = labels.choose(None)
            markers = marker_table(genes, counts, summary, labels, everyone, everyone)
        if markers is not None:
            markers = raised_markers(markers[markers["gene"].isin(genes)], labels)
    colors = label_colors(adata, labels) if labels else []
    return Findings(adata, key, genes, labels, colors, counts, summary, markers, reference)


def _expression(
    adata: AnnData, key: str, layer: str | None
) -> tuple[Counts, Summary] | tuple[None, None]:
    try:
        return find_expression(adata, recorded_option(adata, key, "layer", layer))[:2]
    except InputError as error:
        if layer is not None:
            raise
        # Domains found from an embedding need no counts, so their absence is no news.
        if "use_rep" not in fit_record(adata, key):
            notify(f"The report leaves out expression. {error}")
        return None, None
