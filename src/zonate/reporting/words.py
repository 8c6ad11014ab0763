"""What the report says about how its results were made."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate._version import __version__
from zonate.results.labels import analyses, fit_record

NO_STRUCTURE = "No spatial structure was found"

PAPERS = (
    "Hao M, et al. SOMDE: a scalable method for identifying spatially variable genes with "
    "self-organizing map. Bioinformatics (2021). doi:10.1093/bioinformatics/btab471",
    "Yu Y, et al. Accurate identification of spatial domain by incorporating global spatial "
    "proximity and local expression proximity. Biomolecules (2024).",
)
_GENE_METHODS = {
    "score": "Spatially variable genes were found with a score test for a spatial random effect, "
    "combined over Gaussian kernels at several length scales.",
    "somde": "Spatially variable genes were found with SOMDE [1], which fits a Gaussian process "
    "to each gene on a self-organizing map of the tissue.",
}
_DOMAIN_METHODS = {
    "consensus": "Domains are the consensus of several Gaussian mixture fits to expression "
    "features averaged over neighbouring spots.",
    "sece": "Domains were found with SECE [2]: an autoencoder's expression features were combined "
    "over neighbouring spots by graph attention, and clustered with a Gaussian mixture.",
}
_PLATFORMS = {
    **{"visium": "Visium", "visium_hd": "Visium HD", "xenium": "Xenium", "cosmx": "CosMx"},
    **{"merscope": "MERSCOPE", "stereoseq": "Stereo-seq", "slideseq": "Slide-seq"},
    "simulated": "Simulated",
}
_LIBRARIES = ("anndata", "numpy", "scipy", "pandas", "scikit-learn", "numba", "torch")


def lacks_structure(adata: AnnData, key: str) -> bool:
    return not fit_record(adata, key).get("structure_found", True)


def platform_name(adata: AnnData) -> str:
    return _PLATFORMS.get(str(adata.uns.get("zonate", {}).get("platform")), "")


def spot_word(adata: AnnData) -> str:
    cells = platform_name(adata) in ("Xenium", "CosMx", "MERSCOPE", "Simulated")
    return "cell" if cells else "spot"


def methods_paragraph(adata: AnnData, key: str, has_markers: bool) -> str:
    genes, domains = fit_record(adata, "spatial_genes"), fit_record(adata, key)
    used = domains.get("version") or genes.get("version") or __version__
    sentences = [
        f"The data were analysed with Zonate {used}, which builds on SOMDE [1] and SECE [2].",
        _GENE_METHODS.get(genes.get("method", "")),
        _DOMAIN_METHODS.get(domains.get("method", "")),
    ]
    if "n_domains" in domains:
        number = domains.get("n_domains_fitted", domains["n_domains"])
        how = "chosen from the data" if "evidence" in domains else "set in advance"
        sentences.append(f"The number of domains, {number}, was {how}.")
    elif key in adata.obs:
        sentences.append(f"The domains are the labels in the column “{key}”.")
    if len(edits := domains.get("edits", ())):
        sentences.append(f"The labels were then edited ({'; '.join(edits)}).")
    if lacks_structure(adata, key):
        sentences.append(f"{NO_STRUCTURE}.")
    if has_markers:
        sentences.append(
            "Markers were ranked with the Wilcoxon rank-sum test on normalised expression, with "
            "Benjamini–Hochberg adjustment. Because the domains come from the same data, these "
            "p-values rank genes and do not confirm the domains."
        )
    return " ".join(filter(None, sentences))


def settings(adata: AnnData, key: str) -> dict[str, dict[str, str]]:
    """Each step's settings, as text."""
    steps = {
        "Input": {**fit_record(adata, "zonate"), "timings": None},
        "Spatial genes": fit_record(adata, "spatial_genes"),
        "Gene patterns": fit_record(adata, "spatial_patterns"),
        "Domains": {**fit_record(adata, key), "analyses": None, "edits": None},
        **{name.capitalize(): run["params"] for name, run in analyses(adata, key).items()},
    }
    return {step: rows for step, record in steps.items() if (rows := _flatten(record))}


def versions() -> dict[str, str]:
    found = {"zonate": __version__, "python": sys.version.split()[0]}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _flatten(record: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    rows: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, Mapping):
            rows |= _flatten(value, prefix if name == "params" else f"{prefix}{name}.")
        elif value is not None and not isinstance(value, pd.DataFrame):
            items = np.ravel(np.array(value, object))
            words = [f"{item:.4g}" if isinstance(item, float) else str(item) for item in items[:20]]
            rows[f"{prefix}{name}"] = ", ".join(words) + ", …" * (len(items) > 20)
    return rows
