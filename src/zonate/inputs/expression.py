"""Find the counts in an AnnData object, or failing that its best expression values."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary, summarise
from zonate.errors import InputError, Option, listing, notify
from zonate.inputs.background import MaskedCounts, included_spots
from zonate.inputs.once import once

_COUNT_LAYERS = ("counts", "count", "raw_counts", "raw_count", "raw", "umi", "umis")
_KIND_WORDS = {
    "log": "log-normalised values",
    "scaled": "scaled values",
    "intensities": "fractional counts or intensities",
}


@once
def find_expression(
    adata: AnnData,
    layer: str | None,
    *,
    spatial_key: str = "spatial",
    everywhere: bool = False,
    owner: str = "",
) -> tuple[Counts, Summary, str]:
    """The matrix to use, its summary, and where it came from (such as "layers['counts']").

    Unless `everywhere` is set, spots that are not among the `included_spots` read as empty.
    `owner` opens each notice, to say which of several inputs it is about.
    """
    if adata.n_obs == 0 or adata.n_vars == 0:
        raise InputError(
            f"The data has {adata.n_obs} spots and {adata.n_vars} genes; check your filters."
        )
    if layer is None and (chosen := adata.uns.get("zonate", {}).get("layer")):
        layer = chosen if chosen in adata.layers else None
    usable, faults = [], []
    included = np.ones(adata.n_obs, bool) if everywhere else included_spots(adata, spatial_key)
    for source, counts in _candidates(adata, layer):
        if not included.all():
            counts = MaskedCounts(counts.source, genes=counts.genes, included=included)
        try:
            summary = replace(_checked_summary(counts, source), left_out=~included)
        except InputError as fault:
            # Scaling leaves NaN in constant genes, which matters only if X is all there is.
            faults.append(fault)
            continue
        if summary.kind == "counts":
            if source != "X" and layer is None:
                notify(f"{owner}X does not hold counts; using the counts in {source}.")
            return counts, summary, source
        usable.append((counts, summary, source))
    if faults:
        raise faults[0]
    if not usable:
        raise InputError(
            f"X is empty; choose a layer from {_layer_names(adata)} with ", Option("layer"), "."
        )
    # Scaling forgets which genes are well expressed, so anything else is better.
    counts, summary, source = min(usable, key=lambda found: found[1].kind == "scaled")
    whole = "whole " * (summary.kind == "intensities")
    notify(f"{owner}No {whole}counts were found; using {source} as {_KIND_WORDS[summary.kind]}.")
    return counts, summary, source


def as_counts(matrix: Any) -> Counts:
    """Wrap any matrix that AnnData can hold."""
    if getattr(matrix, "format", "csr") != "csr":
        matrix = (matrix if sparse.issparse(matrix) else matrix.to_memory()).tocsr()
    return Counts(matrix.to_numpy() if hasattr(matrix, "to_numpy") else matrix)


def _candidates(adata: AnnData, layer: str | None) -> Iterator[tuple[str, Counts]]:
    if layer is not None:
        if layer not in adata.layers:
            raise InputError(f"There is no layer {layer!r}; the layers are {_layer_names(adata)}.")
        yield f"layers[{layer!r}]", as_counts(adata.layers[layer])
        return
    if adata.X is not None:
        yield "X", as_counts(adata.X)
    layers = {str(name).lower(): name for name in adata.layers}
    for name in (layers[usual] for usual in _COUNT_LAYERS if usual in layers):
        yield f"layers[{name!r}]", as_counts(adata.layers[name])
    if adata.raw is not None:
        names = adata.raw.var_names
        if names.equals(adata.var_names):
            yield "raw", as_counts(adata.raw.X)
        elif names.is_unique and adata.var_names.isin(names).all():
            yield "raw", as_counts(adata.raw.X).select(genes=names.get_indexer(adata.var_names))


def _layer_names(adata: AnnData) -> str:
    return listing(name for name in adata.layers if name is not None)


def _checked_summary(counts: Counts, source: str) -> Summary:
    if np.dtype(counts.source.dtype).kind not in "biuf":
        raise InputError(f"{source} holds {counts.source.dtype} values; convert it to numbers.")
    summary = summarise(counts)
    if not summary.finite:
        n_bad = int((~np.isfinite(summary.spot_totals)).sum())
        raise InputError(
            f"{source} has missing or infinite values in {n_bad:,} spots; "
            "replace them with 0 or remove those spots."
        )
    if summary.smallest < 0 and summary.mostly_whole:
        raise InputError(
            f"{source} has negative counts (down to {summary.smallest:g}); give the raw counts."
        )
    if not summary.gene_spots.any():
        raise InputError(
            f"{source} holds only zeros; choose the counts with ", Option("layer"), "."
        )
    return summary
