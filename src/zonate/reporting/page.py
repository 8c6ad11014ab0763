"""The report: one HTML file that holds its own data, style and code."""

import html
import json
import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from anndata import AnnData

from zonate.arrays import Ints
from zonate.drawing.scales import RAMP, UNLABELLED
from zonate.errors import InputError
from zonate.files import atomic_path
from zonate.inputs.gene_names import find_genes
from zonate.inputs.once import unchanging
from zonate.inputs.tissue import check_anndata
from zonate.progress_bar import showing_progress
from zonate.reporting import cell_types, levels, quality, words
from zonate.reporting.edits import fingerprint
from zonate.reporting.findings import Findings, gather, has_spatial_genes
from zonate.reporting.gene_maps import choose_tiles, gene_maps
from zonate.reporting.genes import gene_data, genes_by_interest, pattern_data
from zonate.reporting.groups import changed_genes, comparison_data
from zonate.reporting.maps import Sheet, lay_out, shown_panels, spot_data
from zonate.reporting.methods import methods
from zonate.results.colors import palette
from zonate.results.labels import fit_record
from zonate.results.spatial_genes import strong_genes

# They share one scope, in this order.
_SCRIPTS = (
    *("util", "unpack", "state", "edits", "layers", "paint", "marks", "map", "gestures", "save"),
    *("viewer", "charts", "domains", "genes", "types", "compare", "editor", "cards", "about"),
    "main",
)
_SPARE_COLORS = 20


@showing_progress()
def report(
    adata: AnnData,
    path: str | os.PathLike[str],
    *,
    key: str = "domain",
    title: str | None = None,
    genes: str | Iterable[str] = (),
    layer: str | None = None,
) -> Path:
    """Write an interactive report as one HTML file that works offline, and return its path.

    It shows whichever results `adata` holds, at every level. Markers are computed for the page if
    `tl.markers` has not been run on these labels. `adata` is not changed.

    Parameters
    ----------
    adata
        Data with positions, and any results of `tl`.
    path
        The file to write. An existing file is replaced once the new one is complete.
    key
        The `obs` column of domains.
    title
        The heading of the page. By default, the name of the file, the slices or the folder.
    genes
        Genes whose maps come before all others, if not every gene's map fits in the file.
    layer
        Where the counts are. By default, where `tl.domains` found them.
    """
    check_anndata(adata)
    if adata.n_obs == 0:
        raise InputError("The data has no spots; check your filters.")
    asked = find_genes(adata, [genes] if isinstance(genes, str) else genes)
    path = Path(path).expanduser()
    with unchanging(adata), atomic_path(path) as draft:
        data = _page_data(gather(adata, key, layer), asked)
        names = [entry["name"] for entry in data["spots"]["slices"]]
        data["title"] = str(title or words.default_title(names, path))
        text = json.dumps(data, separators=(",", ":"), allow_nan=False, default=np.generic.item)
        page = Template(_asset("report.html")).substitute(
            title=html.escape(data["title"]),
            style=_asset("report.css"),
            script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
            # Without "<", no name can end the element that holds the data.
            data=text.replace("<", r"\u003c"),
        )
        draft.write_text(page, "utf-8", "replace")
    return path


def _asset(name: str) -> str:
    return (files("zonate.reporting") / "assets" / name).read_text("utf-8")


def _page_data(found: Findings, asked: Ints) -> dict[str, Any]:
    adata, spot = found.adata, words.spot_word(found.adata)
    sheet, maps = _sheet_and_maps(found, asked)
    types = cell_types.find_types(found)
    entries = levels.level_data(found, sheet, types)
    main = next((i for i, entry in enumerate(entries) if entry["key"] == found.key), None)
    if (comparison := comparison_data(found)) and main is not None:
        own, comparison["level"] = comparison.pop("domains"), main
        for domain in entries[main]["domains"]:
            domain["comparison"] = own.get(domain["name"])
    timings = fit_record(adata, "zonate").get("timings", {})
    n_colors = max((len(level.colors) for level in found.levels), default=0) + _SPARE_COLORS
    return {
        "fingerprint": fingerprint(adata, found.key),
        "platform": words.platform_name(adata),
        "spot": spot,
        "depthWord": words.depth_word(found.summary),
        "nSpots": adata.n_obs,
        "facts": _facts(adata, len(sheet.panels), spot),
        "findings": quality.warnings(found),
        "methods": methods(found),
        "settings": words.settings(adata, found.key),
        "timings": [(step, f"{seconds:.1f} s") for step, seconds in timings.items()],
        "versions": words.versions(),
        "quality": quality.input_quality(found),
        "evidence": quality.evidence(found),
        "comparison": comparison,
        "ramp": RAMP,
        "unlabelled": UNLABELLED,
        "palette": palette(n_colors),
        "mainLevel": main,
        "levels": entries,
        "types": types and cell_types.type_data(types, sheet, spot),
        "patterns": pattern_data(found, sheet),
        "genes": gene_data(found),
        "spots": spot_data(found, sheet),
        "maps": maps,
    }


def _sheet_and_maps(found: Findings, asked: Ints) -> tuple[Sheet, dict[str, Any]]:
    listed, others = genes_by_interest(found, asked, changed_genes(found))
    panels = shown_panels(found)
    n_shown = sum(len(panel.rows) for panel in panels)
    sheet = lay_out(panels, choose_tiles(found.summary, listed, n_shown, len(panels)))
    if found.counts is None or found.summary is None:
        return sheet, {"bundles": []}
    return sheet, gene_maps(found.counts, found.summary, sheet, listed, others)


def _facts(adata: AnnData, n_slices: int, spot: str) -> list[tuple[int, str]]:
    facts = [(n_slices, "slice")] * (n_slices > 1) + [(adata.n_obs, spot)]
    facts += [(adata.n_vars, "gene")] * (adata.n_vars > 0)
    if has_spatial_genes(adata):
        facts.append((len(strong_genes(adata)), "strongly spatial gene"))
    return facts
