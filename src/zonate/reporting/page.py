"""The report: one HTML file that holds its own data, style and code."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

from anndata import AnnData

from zonate.errors import InputError
from zonate.files import atomic_path
from zonate.inputs.tissue import check_anndata
from zonate.pl._panels import UNLABELLED
from zonate.pl._style import RAMP
from zonate.progress_bar import showing_progress
from zonate.reporting import listings, words
from zonate.reporting.charts import overview
from zonate.reporting.findings import Findings, gather
from zonate.reporting.maps import Sheet, gene_maps, lay_out, spot_data

_SCRIPTS = ("util.js", "map.js", "paint.js", "lists.js", "main.js")


@showing_progress()
def report(
    adata: AnnData,
    path: str | os.PathLike[str],
    *,
    key: str = "domain",
    title: str | None = None,
    layer: str | None = None,
) -> Path:
    """Write an interactive report as one HTML file that works offline, and return its path.

    It shows whichever results `adata` holds. Markers are computed for the page if `tl.markers`
    has not been run on these labels. `adata` is not changed.

    Parameters
    ----------
    adata
        Data with positions, and any results of `tl`.
    path
        The file to write. An existing file is replaced once the new one is complete.
    key
        The `obs` column of domains.
    title
        The heading of the page.
    layer
        Where the counts are. By default, where `tl.domains` found them.
    """
    from jinja2 import Environment, StrictUndefined

    check_anndata(adata)
    if adata.n_obs == 0:
        raise InputError("The data has no spots; check your filters.")
    assets = {file.name: file for file in (files("zonate.reporting") / "assets").iterdir()}
    with atomic_path(path) as draft:
        found = gather(adata, key, layer)
        sheet = lay_out(found)
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        page = environment.from_string(assets["report.html"].read_text("utf-8")).render(
            title=title or ("Spatial domains" if found.labels else "Spatial genes"),
            style=assets["report.css"].read_text("utf-8"),
            script="\n".join(assets[name].read_text("utf-8") for name in _SCRIPTS),
            data=_script_data(found, sheet),
            parts=overview(found),
            **_text(found, sheet),
        )
        draft.write_text(page, "utf-8", "replace")
    return Path(path).expanduser()


def _script_data(found: Findings, sheet: Sheet) -> dict[str, Any]:
    maps = {}
    if found.counts is not None and found.summary is not None:
        wanted = listings.genes_by_interest(found, found.summary.gene_spots)
        maps = gene_maps(found.counts, found.summary, sheet, wanted)
    return {
        "spots": spot_data(found, sheet),
        "domains": listings.domain_list(found),
        "genes": listings.gene_columns(found),
        "geneMaps": maps,
        "patterns": listings.pattern_list(found),
        "reference": [str(name) for name in found.reference],
        "tiled": sheet.n_tiles < len(sheet.rows),
        "spot": words.spot_word(found.adata),
        "ramp": RAMP,
        "unlabelled": UNLABELLED,
    }


def _text(found: Findings, sheet: Sheet) -> dict[str, Any]:
    adata, key = found.adata, found.key
    called = adata.var.get("spatially_variable")
    has_markers = found.markers is not None and len(found.markers) > 0
    return {
        "platform": words.platform_name(adata),
        "n_spots": adata.n_obs,
        "n_shown": len(sheet.rows),
        "n_tiles": sheet.n_tiles,
        "n_genes": adata.n_vars,
        "n_spatial": None if called is None else int(called.sum()),
        "kind": found.summary.kind if found.summary else None,
        "warning": words.NO_STRUCTURE if words.lacks_structure(adata, key) else None,
        "methods": words.methods_paragraph(adata, key, has_markers),
        "papers": words.PAPERS,
        "settings": words.settings(adata, key),
        "versions": words.versions(),
        "timings": adata.uns.get("zonate", {}).get("timings", {}),
    }
