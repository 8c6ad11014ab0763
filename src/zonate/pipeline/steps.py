"""The steps of an analysis, in their order."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import pandas as pd

from zonate import io, tl
from zonate.errors import InputError, Option, notify
from zonate.inputs import find_expression
from zonate.model import DomainModel
from zonate.pipeline.checks import check_plan
from zonate.pipeline.explaining import explain
from zonate.pipeline.job import Job
from zonate.pipeline.plan import Options, Plan, label_file
from zonate.pipeline.wording import counted
from zonate.results.ledger import write_result
from zonate.results.quality import filter_spots
from zonate.results.spatial_genes import gene_summary

_GIVEN = "given_labels"


def analyse(job: Job, plan: Plan) -> None:
    if plan.min_counts is not None:
        _filter(job, plan.min_counts)
    labels = _read_labels(job, plan) if plan.labels else None
    check_plan(job, plan)
    if plan.reference:  # first, since only reading it shows whether it suits the data
        with job.display.step("Cell types"):
            tl.deconvolve(job.adata, layer=job.layer, key="", **plan.reference)

    covariates = (plan.genes or {}).get("covariates") or ()
    genes_wait = any(map(plan.waits_for_domains, covariates))
    if not genes_wait:
        find_genes(job, plan, job.display.step)
    if plan.model:
        find_domains(job, plan.model, plan.fit, plan.batch_key, labels)
    if genes_wait:
        find_genes(job, plan, job.attempt)
    explain(job, plan, domains=plan.model is not None)


def find_domains(
    job: Job, model: DomainModel, fit: bool, batch_key: str | bool | None, labels: str | None
) -> None:
    options: Options = job.fields | {"batch_key": batch_key}
    options |= {"layer": None} if model.use_rep else {}
    with job.display.step("Domains"):
        if fit:
            model.fit_predict(job.adata, labels=labels, **options)
            model.save(job.folder.drafts / "model.zonate")
        else:
            model.predict(job.adata, **options)
    column = job.adata.obs["domain"]
    found = counted(column.nunique(), "domain")
    job.display.say(f"{found}, on {column.notna().mean():.1%} of the spots")


def keep_labels(job: Job, labels: pd.Series) -> str:
    """Store the labels that guide a fit, and return their column's name."""
    write_result(job.adata, _GIVEN, "domains", obs={_GIVEN: labels.array})
    names = counted(labels.nunique(), "name")
    job.display.say(f"{names} given, on {counted(int(labels.notna().sum()), 'spot')}")
    return _GIVEN


def _filter(job: Job, min_counts: float) -> None:
    filter_spots(job.adata, min_counts, layer=job.layer)
    job.take(job.adata)
    kept = counted(int(job.adata.obs["passes_qc"].sum()), "spot")
    job.display.say(f"{kept} with at least {min_counts:g} counts")


def _read_labels(job: Job, plan: Plan) -> str:
    if columns := [text for text in plan.labels if text in job.adata.obs]:
        if len(plan.labels) > 1:
            raise InputError(Option("labels"), " takes one column, or any number of files.")
        io.read_labels(job.adata, columns[0])
        return columns[0]
    files: dict[str, list[str]] = {}
    for name, path in map(label_file, plan.labels):
        files.setdefault(name, []).append(str(path))
    labels = io.read_labels(job.adata, files, pixel_size=plan.pixel_size, **job.layout)
    return keep_labels(job, labels)


def find_genes(job: Job, plan: Plan, step: Callable[[str], AbstractContextManager[None]]) -> None:
    if plan.genes is None or (plan.model and plan.model.use_rep and not job.has_expression):
        return
    try:
        with step("Spatial genes"):
            tl.spatial_genes(job.adata, **plan.genes, **job.fields)
    except InputError as error:
        # Scaled values can rule out a gene test and still give good domains.
        if plan.model is None or find_expression(job.adata, job.layer)[1].kind != "scaled":
            raise
        notify("Spatial genes were left out. ", error.message)
        return
    if job.failures:
        return
    job.display.say(gene_summary(job.adata))
    if job.adata.var["spatially_variable"].sum() >= 2:
        with job.attempt("Gene patterns"):
            tl.gene_patterns(job.adata, n_patterns=plan.n_patterns, rng=plan.seed, **job.fields)
