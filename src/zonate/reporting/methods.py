"""The methods of one run, in words from which a reader can repeat it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from zonate._version import __version__
from zonate.domains.methods import METHODS
from zonate.reporting.findings import Findings, current_record, has_spatial_genes
from zonate.reporting.quality import evidence
from zonate.reporting.words import as_text, lacking_structure, platform_name, spot_word
from zonate.results.labels import analyses, find_layout, fit_record

_REFERENCES = [
    "[1] Hao M, et al. SOMDE: a scalable method for identifying spatially variable genes with "
    "self-organizing map. Bioinformatics (2021). doi:10.1093/bioinformatics/btab471",
    "[2] Yu Y, He Y, Xie Z. Accurate identification of spatial domain by incorporating global "
    "spatial proximity and local expression proximity. Biomolecules 14(6), 674 (2024). "
    "doi:10.3390/biom14060674",
]
_GENE_METHODS = {
    "score": "a score test for a spatial random effect, combined over Gaussian kernels at several "
    "length scales",
    "somde": "SOMDE [1], which fits a Gaussian process to each gene on a self-organizing map of "
    "the tissue",
}
_DOMAIN_METHODS = {
    "consensus": "the consensus of several Gaussian mixtures, fitted to {} averaged over "
    "neighbouring {}s at three scales",
    "sece": "SECE [2], which combines {} over neighbouring {}s by graph attention and clusters "
    "them with a Gaussian mixture",
}
_GUIDED = "a linear discriminant on {} of each {} and of its surroundings at two scales"
_KINDS = {"log": "log-normalised values", "scaled": "scaled values"}


def methods(found: Findings) -> dict[str, list[str]]:
    parts = _data(found), _genes(found), _domains(found), _analyses(found)
    paragraphs = [" ".join(sentences) for sentences in parts]
    return {"paragraphs": [words for words in paragraphs if words], "references": _REFERENCES}


def _options(record: Mapping[str, Any], *but: str) -> str:
    """A step's options as Python spells them, in brackets."""
    params = {name: value for name, value in record.get("params", {}).items() if name not in but}
    words = ", ".join(f"{name} = {as_text(value)}" for name, value in sorted(params.items()))
    return f" ({words})" if words else ""


def _data(found: Findings) -> Iterator[str]:
    adata, spot = found.adata, spot_word(found.adata)
    record = fit_record(adata, found.key) or fit_record(adata, "spatial_genes")
    n_slices = len(find_layout(adata, found.key)[2])
    size = f"{adata.n_obs:,} {spot}s" + f" in {n_slices:,} slices" * (n_slices > 1)
    if found.summary is not None:
        layer = f", from the layer “{record['layer']}”" if record.get("layer") else ""
        size += f"; {_KINDS.get(found.summary.kind, found.summary.kind)} of {adata.n_vars:,} genes"
        size += layer
    yield (
        f"{platform_name(adata) or 'The'} data ({size}) were analysed with Zonate "
        f"{record.get('version', __version__)}, which builds on SOMDE [1] and SECE [2]."
    )
    facts = fit_record(adata, "zonate")
    if "bin_size" in facts:
        yield f"The bin size was {as_text(facts['bin_size'])}."
    if len(lost := facts.get("lost_genes", ())):
        yield f"Genes that some slices lack ({len(lost):,}) were left out."
    if least := current_record(adata, "qc").get("params", {}).get("min_counts"):
        yield f"{spot.capitalize()}s with fewer than {least:g} counts were left out."


def _genes(found: Findings) -> Iterator[str]:
    adata = found.adata
    record = fit_record(adata, "spatial_genes")
    if has_spatial_genes(adata) and record.get("method") in _GENE_METHODS:
        params, var = record["params"], adata.var
        yield (
            f"Spatially variable genes were found with {_GENE_METHODS[record['method']]}"
            f"{_options(record, 'fdr', 'depth')}."
        )
        if record["method"] == "score":
            sources = {"total": f"each {spot_word(adata)}'s total"}
            depth = params.get("depth")
            source = sources.get(depth, f"the column “{depth}”")
            yield f"Depth was taken from {source}." if depth else "Depth was not corrected for."
        if "spatial_n_slices" in var:
            yield "Slices were tested apart and their evidence combined."
        yield (
            f"Of {var['spatial_qval'].notna().sum():,} genes tested, "
            f"{var['spatially_variable'].sum():,} were called at a false discovery rate of "
            f"{params['fdr']:g}."
        )
    if (patterns := current_record(adata, "spatial_patterns")).get("params", {}).get("n_patterns"):
        yield f"They were grouped into patterns{_options(patterns)}."
    if within := current_record(adata, "spatial_genes_by_group"):
        yield f"Genes were tested within groups, each on its own cells{_options(within)}."


def _domains(found: Findings) -> Iterator[str]:
    adata, key, spot = found.adata, found.key, spot_word(found.adata)
    record = fit_record(adata, key)
    if found.labels is None:
        return
    if record.get("method") not in METHODS:
        yield f"The domains are the labels in the column “{key}”."
    else:
        how = _domain_method(record, spot)
        if record.get("applied"):
            yield f"No domains were fitted to these data: a saved model labelled the {spot}s."
            yield f"That model was made earlier with {how}."
        else:
            yield f"Domains were found with {how}."
            yield from _fit(found, record)
        yield from _batches(found, record)
    if len(edits := record.get("edits", ())):
        yield f"The labels were then edited ({'; '.join(edits)})."
    if cause := lacking_structure(adata, key):
        yield f"{cause}."


def _domain_method(record: Mapping[str, Any], spot: str) -> str:
    method, features = record["method"], "expression features"
    if "use_rep" in record:
        features = f"the given features “{record['use_rep']}”"
    # A saved model does not say whether labels guided its fit.
    is_unsure = record.get("applied") and METHODS[method].takes_labels
    if is_unsure or method not in _DOMAIN_METHODS:
        return f"Zonate's method “{method}”, on {features}{_options(record)}"
    if method == "consensus" and "labels_key" in record:
        return _GUIDED.format(features, spot) + _options(record, "n_fits", "sharpen")
    how = _DOMAIN_METHODS[method].format(features, spot)
    if record["params"].get("sharpen"):
        how += ", with borders then sharpened by a Potts model"
    return how + _options(record)


def _fit(found: Findings, record: Mapping[str, Any]) -> Iterator[str]:
    number = record.get("n_domains_fitted", record["n_domains"])
    if chosen := sorted({*record["params"]} - {"rng", *record.get("settings", record["params"])}):
        names = " and ".join(filter(None, [", ".join(chosen[:-1]), chosen[-1]]))
        yield f"Of these settings, {names} followed from the data."
    if "labels_key" in record:
        given = record.get("label_agreement")
        n = "" if given is None else f"{given['n_labelled'].sum():,} "
        yield (
            f"The fit of these {number} domains was guided by the {n}{spot_word(found.adata)}s "
            f"that are labelled in the column “{record['labels_key']}”."
        )
    elif scores := evidence(found):
        yield f"The number of domains, {scores['chosen']}, was chosen from the data."
    elif record.get("n_domains_given", "evidence" not in record):
        yield f"The number of domains, {number}, was set in advance."
    if len(found.levels) > 1:
        sizes = [np.count_nonzero(level.labels.sizes) for level in found.levels]
        yield f"The result has levels of {as_text(sizes[:-1])} and {sizes[-1]} domains."


def _batches(found: Findings, record: Mapping[str, Any]) -> Iterator[str]:
    n_slices = len(find_layout(found.adata, found.key)[2])
    column, batches = record.get("batch_key"), record.get("batches")
    if n_slices > 1 and not record.get("applied"):
        yield f"The {n_slices:,} slices were fitted jointly, so a domain is the same in all."
    if isinstance(column, bool | np.bool_) and not column:
        yield "Batch effects were not corrected."
    elif batches is not None and len(batches) > (not record.get("applied")):
        batch = f"each value of “{column}”" if column else "each slice"
        low, high = (f"{share:.0%}" for share in batches["correction"].agg(["min", "max"]))
        amount = f"{low} to {high}" if low != high else "none" if low == "0%" else low
        yield f"With {batch} as a batch, {amount} of a batch's shift was removed."
    elif n_slices > 1:
        yield "Each slice's batch effect was removed."


def _analyses(found: Findings) -> Iterator[str]:
    adata, runs = found.adata, analyses(found.adata, found.key)
    if any(level.markers is not None for level in found.levels):
        stored = found.table("markers") if "markers" in runs else None
        options = "" if stored is None else _options(runs["markers"], "key_added")
        # Tables from before `marker_rank` existed pooled the slices.
        within = len(find_layout(adata, found.key)[2]) > 1 and (
            stored is None or "marker_rank" in stored
        )
        yield (
            f"Markers were ranked with the Wilcoxon rank-sum test{' within slices' * within}"
            f"{options}, with Benjamini–Hochberg adjustment. Those shown are significant, clearly "
            "raised, and highest in their domain. Because the domains come from the same data, "
            "these p-values rank genes and do not confirm the domains."
        )
    if found.table("names") is not None:
        yield "Names were suggested by scoring each domain against given lists of marker genes."
    if types := current_record(adata, "deconvolve"):
        yield (
            f"Shares of {len(types['types'])} cell types were estimated from a single-cell "
            f"reference, on {types['n_shared_genes']:,} shared genes{_options(types)}."
        )
    if found.table("abundance") is not None:
        yield (
            "Groups were compared with moderated t-tests on each replicate's share of a domain, "
            f"and on its summed expression within it{_options(runs['abundance'])}, with "
            "Benjamini–Hochberg adjustment."
        )
