"""The steps that follow the domains. None of them can cost the results that are already there."""

import pandas as pd

from zonate import tl
from zonate.errors import InputError, notify
from zonate.io.pseudobulk import write_pseudobulk
from zonate.pipeline.job import Job
from zonate.pipeline.plan import Plan
from zonate.pipeline.wording import counted, renaming
from zonate.reporting.findings import find_levels
from zonate.results.labels import current_table
from zonate.results.spatial_genes import group_table

_FDR = 0.05


def explain(job: Job, plan: Plan, *, domains: bool) -> None:
    adata = job.adata
    if domains and job.has_expression:
        _find_markers(job)
    if domains and plan.reference:
        with job.attempt("Make-up"):
            tl.composition(adata, types="cell_type_shares")
    if plan.gene_sets:
        with job.attempt("Names"):
            tl.name_domains(adata, plan.gene_sets, layer=job.layer)
            job.display.conclude(_suggestions(adata.uns["domain"]["names"]))
    if plan.genes_by_group:
        with job.attempt("Genes by group"):
            tl.spatial_genes(adata, **plan.genes_by_group, **job.fields)
            job.display.conclude(_within_groups(group_table(adata)))
    if plan.comparison:
        with job.attempt("Comparison"), renaming(covariates="adjust_for"):
            tl.compare(adata, replicate_key=plan.replicate_key, layer=job.layer, **plan.comparison)
            job.display.conclude(_differences(job))
    if (plan.comparison or plan.replicate_key) and "Comparison" not in job.failures:
        with job.attempt("Pseudobulk"):
            _write_pseudobulk(job, plan.replicate_key)
    if job.has_expression:
        with job.attempt("Quality"):
            tl.qc(adata, key="domain" if domains else None, **job.fields)


def _find_markers(job: Job) -> None:
    levels = [
        level
        for level in find_levels(job.adata, "domain")
        if (level.sizes > 0).sum() > 1 and current_table(job.adata, level, "markers") is None
    ]
    if levels:
        with job.attempt("Markers"):
            try:
                for level in levels:
                    tl.markers(job.adata, key=level.key, layer=job.layer)
            except InputError as error:
                notify("Markers were left out. ", error.message)


def _write_pseudobulk(job: Job, replicate_key: str | None) -> None:
    try:
        bulk = tl.pseudobulk(job.adata, replicate_key=replicate_key, layer=job.layer)
    except InputError as error:
        notify("The pseudobulk was left out. ", error.message)
        return
    write_pseudobulk(bulk, job.folder.drafts)
    if replicate_key:  # for `zonate edit`
        job.adata.uns.setdefault("zonate", {})["replicate_key"] = replicate_key


def _suggestions(names: pd.DataFrame) -> str:
    named = names.dropna(subset="name")
    pairs = "; ".join(f"{row.domain}: {row.name}" for row in named.itertuples())
    return f"Suggested names for {len(named)} of {counted(len(names), 'domain')}. {pairs}".strip()


def _within_groups(table: pd.DataFrame) -> str:
    strong, found = (
        table["gene"][table[flag]].nunique() for flag in ("strongly_spatial", "spatially_variable")
    )
    return f"{strong:,} strongly spatial of {counted(found, 'gene')} that vary within a group"


def _differences(job: Job) -> str:
    record, lines = job.adata.uns["domain"], []
    reference = record["analyses"]["abundance"]["params"]["reference"]
    genes = record["differences"].query("qval < @_FDR")
    for group, rows in record["abundance"].groupby("group", observed=True):
        domains = counted(int((rows["qval"] < _FDR).sum()), "domain")
        changed = counted(genes["gene"][genes["group"] == group].nunique(), "gene")
        lines.append(f"{group} against {reference}: {domains} and {changed} with q < {_FDR}")
    return "\n".join(lines)
