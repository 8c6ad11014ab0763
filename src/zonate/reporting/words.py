"""The report's words for the data, and its lists of settings."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate._version import __version__
from zonate.counts.summary import Summary
from zonate.reporting.findings import current_record
from zonate.results.labels import analyses, fit_record

_PLATFORMS = {
    **{"visium": "Visium", "visium_hd": "Visium HD", "xenium": "Xenium", "cosmx": "CosMx"},
    **{"merscope": "MERSCOPE", "stereoseq": "Stereo-seq", "slideseq": "Slide-seq"},
    "simulated": "Simulated",
}
_STEPS = {
    "qc": "Quality control",
    "spatial_genes": "Spatial genes",
    "spatial_genes_by_group": "Spatial genes within groups",
    "spatial_patterns": "Gene patterns",
    "deconvolve": "Cell types",
}
_LIBRARIES = ("anndata", "numpy", "scipy", "pandas", "scikit-learn", "numba", "torch")


def lacking_structure(adata: AnnData, key: str) -> str:
    """Why the domains mean nothing, or "" if they rest on spatial structure."""
    if fit_record(adata, key).get("structure_found", True):
        return ""
    if np.any(adata.var.get("spatially_variable", False)):
        return "The spatial genes are too few or faint to support these domains"
    return "No spatial structure was found"


def platform_name(adata: AnnData) -> str:
    return _PLATFORMS.get(str(fit_record(adata, "zonate").get("platform")), "")


def spot_word(adata: AnnData) -> str:
    cells = platform_name(adata) in ("Xenium", "CosMx", "MERSCOPE", "Simulated")
    return "cell" if cells else "spot"


def depth_word(summary: Summary | None) -> str:
    return "Signal" if summary and summary.kind == "intensities" else "Counts"


def default_title(slice_names: list[str], path: Path) -> str:
    """The file's name, or else the slices', or else the folder's: whichever says anything."""
    if path.stem.lower() not in ("report", "index"):
        return path.stem
    if len(slice_names) > 2:
        return f"{slice_names[0]} and {len(slice_names) - 1} other slices"
    return " and ".join(slice_names) if len(slice_names) == 2 else path.resolve().parent.name


def settings(adata: AnnData, key: str) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each step's settings, as text."""
    steps = {
        "Input": {**fit_record(adata, "zonate"), "timings": None},
        "Domains": {**fit_record(adata, key), **dict.fromkeys(["analyses", "edits", "settings"])},
        **{step: current_record(adata, name) for name, step in _STEPS.items()},
        **{
            run["tool"].replace("_", " ").capitalize(): run["params"]
            for run in reversed(list(analyses(adata, key).values()))
        },
    }
    return [(step, rows) for step, record in steps.items() if (rows := _flatten(record))]


def versions() -> list[tuple[str, str]]:
    found = {"zonate": __version__, "python": sys.version.split()[0]}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return list(found.items())


def as_text(value: Any) -> str:
    items = np.ravel(np.array(value, object))
    words = [f"{item:.6g}" if isinstance(item, float) else str(item) for item in items[:20]]
    return ", ".join(words) + ", …" * (len(items) > 20)


def _flatten(record: Mapping[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for name, value in record.items():
        if isinstance(value, Mapping):
            rows += _flatten(value, prefix if name == "params" else f"{prefix}{name}.")
        elif value is not None and not isinstance(value, pd.DataFrame):
            rows.append((f"{prefix}{name}", as_text(value)))
    return rows
