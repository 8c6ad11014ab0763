"""The numbers behind the report's small charts and its quality table."""

from typing import Any

import numpy as np

from zonate.reporting.findings import Findings
from zonate.reporting.tables import spot_results
from zonate.results.labels import find_layout, fit_record
from zonate.results.proportions import domain_proportions
from zonate.spatial.neighbors import slice_rows

_BINS = 40
_CONFIDENT = 0.8


def overview(found: Findings) -> dict[str, Any]:
    """What the page shows below the map. A part whose results are absent is left out."""
    adata, summary, labels = found.adata, found.summary, found.labels
    positions, slices, names, library_key = find_layout(adata, found.key)
    parts: dict[str, Any] = {"thick": positions.shape[1] == 3 and np.ptp(positions, axis=0).all()}
    parts["quality"] = [
        {"name": name, **_quality(found, rows)}
        for name, rows in zip(names, slice_rows(slices), strict=True)
    ]
    if summary is not None and summary.kind != "scaled":
        parts["genes_seen"] = histogram(summary.spot_genes)
        if summary.kind != "log":
            parts["depth"] = histogram(summary.spot_totals)
    if labels is None:
        return parts

    shares = domain_proportions(adata, found.key, library_key)
    parts["proportions"] = list(zip(shares.index, shares.to_numpy(), strict=True))
    if (confidence := spot_results(adata, labels).get("confidence")) is not None:
        known = np.isfinite(confidence) & (labels.codes >= 0)
        codes, confidence, n = labels.codes[known], confidence[known], len(labels.names)
        parts["confidence"] = {
            "histogram": histogram(confidence, 1.0),
            "threshold": _CONFIDENT,
            "share": np.count_nonzero(confidence >= _CONFIDENT) / max(len(codes), 1),
            "means": np.bincount(codes, confidence, n) / np.bincount(codes, None, n).clip(1),
        }
    record = fit_record(adata, found.key)
    if "evidence" in record:
        chosen = record.get("n_domains_fitted", record.get("n_domains"))
        parts["evidence"] = _curve(record["evidence"][["n_domains", "score"]].to_numpy(), chosen)
    return parts


def histogram(values: np.ndarray, top: float | None = None) -> dict[str, Any]:
    """Bars and ticks as fractions of the chart. By default the top 0.5% are off the scale."""
    values = values[:: max(len(values) // 1_000_000, 1)]
    edges = np.linspace(0, top or max(float(np.quantile(values, 0.995)), 1), _BINS + 1)
    if top is None:
        # Whole numbers need bins of whole width, or the bars would alternate.
        width = np.ceil(edges[1])
        edges = np.arange(0, edges[-1] + 2 * width, width)
    heights = np.histogram(values, edges)[0]
    steps = 10.0 ** np.floor(np.log10(edges[-1] / 5)) * np.array([1, 2, 5, 10])
    ticks = np.arange(0, edges[-1] * 1.001, steps[steps >= edges[-1] / 5][0])
    return {
        "bars": heights / heights.max(initial=1),
        "ticks": [(tick / edges[-1], f"{tick:,.10g}") for tick in ticks],
    }


def _quality(found: Findings, rows: np.ndarray) -> dict[str, Any]:
    row: dict[str, Any] = {"count": len(rows)}
    if (summary := found.summary) is not None and summary.kind != "scaled":
        row["genes"] = np.median(summary.spot_genes[rows])
        row["empty"] = np.count_nonzero(summary.spot_genes[rows] == 0)
        if summary.kind != "log":
            row["depth"] = np.median(summary.spot_totals[rows])
    if found.labels is not None:
        row["unlabelled"] = np.count_nonzero(found.labels.codes[rows] < 0)
    return row


def _curve(table: np.ndarray, chosen: int | None) -> list[dict[str, Any]]:
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 2:
        return []
    places = (table - table.min(axis=0)) / np.maximum(np.ptp(table, axis=0), 1e-300)
    return [
        {"x": x, "y": y, "number": int(number), "score": score, "chosen": number == chosen}
        for (x, y), (number, score) in zip(places, table, strict=True)
    ]
