"""The report's warnings, and its figures of depth by slice and by domain."""

from typing import Any

import numpy as np

from zonate.arrays import Floats, Ints
from zonate.reporting.findings import Findings, current_record
from zonate.reporting.packing import numbers
from zonate.reporting.words import lacking_structure, spot_word
from zonate.results.labels import find_layout, fit_record

_BINS = 40
_LEAST_KEPT = 0.5


def warnings(found: Findings) -> list[dict[str, str]]:
    """What a reader should know before anything else, the gravest first."""
    adata, messages = found.adata, []
    record, spot = fit_record(adata, found.key), spot_word(adata)
    if cause := lacking_structure(adata, found.key):
        several = bool(found.labels and np.count_nonzero(found.labels.sizes) > 1)
        messages.append(f"{cause}." + " The domains and their markers are arbitrary." * several)
    if not record.get("familiar", True):
        messages.append(
            f"This tissue is unlike the one that the model was fitted on. Each {spot} has the "
            "nearest label, which may mean little; find this tissue's own domains instead."
        )
    if (agreement := record.get("label_agreement")) is not None:
        messages += [
            f"Only {row.share_kept:.0%} of the {spot}s that were labelled “{row.domain}” are in "
            "that domain: the others resemble another one. Check those labels."
            for row in agreement[agreement["share_kept"] < _LEAST_KEPT].itertuples()
        ]
    entries = [{"message": message} for message in messages]
    if (table := current_record(adata, "qc").get("findings")) is not None:
        for name, message in table[["slice", "message"]].astype(str).to_numpy():
            layer = "qc_flagged" if "qc_flagged" in message else "total_counts"
            entries.append({"slice": name, "message": message, "layer": layer})
    return entries


def input_quality(found: Findings) -> dict[str, Any]:
    adata, summary = found.adata, found.summary
    _, slices, names, _ = find_layout(adata, found.key)
    rows = group_figures(found, slices, len(names))
    if found.labels:
        unlabelled = np.bincount(slices[found.labels.codes < 0], minlength=len(names))
        for row, n in zip(rows, unlabelled.tolist(), strict=True):
            row["unlabelled"] = n
    record = fit_record(adata, found.key)
    if (batches := record.get("batches")) is not None:
        corrections = dict(zip(batches["batch"].astype(str), batches["correction"], strict=True))
        if isinstance(column := record.get("batch_key"), str) and column in adata.obs:
            firsts = np.unique(slices, return_index=True)[1]
            names = adata.obs[column].iloc[firsts].astype(str).tolist()
        for row, name in zip(rows, names, strict=True):
            row["correction"] = numbers([corrections.get(name, np.nan)])[0]
    parts: dict[str, Any] = {"kind": summary.kind if summary else None, "slices": rows}
    if summary is not None and summary.kind != "scaled":
        parts["genesSeen"] = _histogram(summary.spot_genes[summary.included])
        if summary.kind != "log":
            parts["depth"] = _histogram(summary.spot_totals[summary.included])
    return parts


def group_figures(
    found: Findings, codes: Ints, n: int, confidence: Floats | None = None
) -> list[dict[str, Any]]:
    """The size, depth and quality of each of `n` groups of spots. Code -1 is in none."""
    adata, summary = found.adata, found.summary
    medians = {}
    if current_record(adata, "qc"):
        for name, column in {"mito": "pct_counts_mt", "controls": "pct_counts_control"}.items():
            if column in adata.obs:
                medians[name] = adata.obs[column].to_numpy(np.float32, na_value=np.nan) / 100
    included = summary.included if summary else np.ones(len(codes), bool)
    order = np.argsort(codes.astype(np.int16 if n < 2**15 else np.int32), kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(codes + 1, minlength=n + 1))[:-1])[1:]
    entries: list[dict[str, Any]] = [{"count": len(rows)} for rows in groups]
    for entry, members in zip(entries, groups, strict=True):
        if not len(rows := members[included[members]]):
            continue
        if summary is not None and summary.kind != "scaled":
            seen = summary.spot_genes[rows]
            entry |= {"genes": float(np.median(seen)), "empty": int(np.count_nonzero(seen == 0))}
            if summary.kind != "log":
                entry["depth"] = numbers(np.quantile(summary.spot_totals[rows], [0.25, 0.5, 0.75]))
        for name, values in medians.items():
            entry[name] = _of_known(np.median if name == "mito" else np.mean, values[rows])
        if confidence is not None:
            entry["confidence"] = _of_known(np.mean, confidence[rows])
    return entries


def evidence(found: Findings) -> dict[str, Any] | None:
    """The score of each number of domains, if the number was chosen on this data."""
    record = fit_record(found.adata, found.key)
    if "evidence" not in record or record.get("applied"):
        return None
    table = record["evidence"][["n_domains", "score"]].to_numpy(float)
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 2:
        return None
    # An edit may since have made another level the main one.
    return {"points": table.tolist(), "chosen": int(table[table[:, 1].argmax(), 0])}


def _of_known(statistic: Any, values: Floats) -> float | None:
    values = values[np.isfinite(values)]
    return float(statistic(values)) if len(values) else None


def _histogram(values: Floats | Ints) -> dict[str, Any]:
    """The share of the values in even bins from 0. The top 0.5% are off the scale."""
    values = values[:: max(len(values) // 200_000, 1)]
    top = max(float(np.quantile(values, 0.995)), 1)
    # Whole numbers need bins of whole width, or the bars would alternate.
    width = np.ceil(top / _BINS)
    edges = np.arange(0, top + 2 * width, width)
    return {"heights": numbers(np.histogram(values, edges)[0] / len(values)), "top": edges[-1]}
