"""Refuse, before the long steps, whatever would make a later one fail."""

from anndata import AnnData

from zonate.domains.fitted import check_memory
from zonate.domains.labelling import check_enough_spots
from zonate.domains.methods import METHODS
from zonate.errors import InputError, Option
from zonate.inputs import find_expression, find_positions, find_slices, read_tissue
from zonate.inputs.batches import find_batches
from zonate.inputs.replicates import find_samples
from zonate.model import DomainModel
from zonate.pipeline.job import Job
from zonate.pipeline.plan import Plan
from zonate.pipeline.wording import renaming
from zonate.tl.inputs.gene_covariates import read_covariate, read_depth, read_groups
from zonate.tl.inputs.gene_lists import match_gene_lists
from zonate.tl.inputs.study import find_study


def check_unread(job: Job, plan: Plan) -> None:
    """What needs no data."""
    job.folder.check_free(plan.tables())
    if plan.model is None or not plan.fit:
        return
    method = METHODS[plan.model.method]
    if plan.labels and not method.takes_labels:
        raise InputError(Option("labels"), " needs ", Option("method", "consensus"), ".")
    method.check_installed()


def check_plan(job: Job, plan: Plan) -> None:
    adata = job.adata
    if plan.model and plan.fit:
        _check_room(job, plan.model)
    if plan.model and plan.model.use_rep is None:
        tissue, origin = read_tissue(adata, **job.fields)
        find_batches(adata, tissue, plan.batch_key)
        if METHODS[plan.model.method].needs_counts:
            origin.require_counts(plan.model.method.upper(), "consensus")
    if plan.gene_sets or plan.comparison or plan.replicate_key or plan.genes_by_group:
        included = find_expression(adata, job.layer)[1].included
        if plan.comparison:
            with renaming(covariates="adjust_for"):
                find_study(adata, included, plan.replicate_key, **plan.comparison)
        elif plan.replicate_key:
            find_samples(adata, included, plan.replicate_key, None)
    if plan.gene_sets:
        match_gene_lists(adata, plan.gene_sets)
    _check_gene_columns(adata, plan)


def _check_room(job: Job, model: DomainModel) -> None:
    positions = find_positions(job.adata, job.fields.get("spatial_key", "spatial"))
    slices = find_slices(job.adata, positions, job.fields.get("library_key"))[0]
    check_enough_spots(len(slices), model.n_domains)
    check_memory(slices, model.n_domains)


def _check_gene_columns(adata: AnnData, plan: Plan) -> None:
    def is_due(column: str) -> bool:
        return plan.waits_for_domains(column) or (bool(plan.reference) and column == "likely_type")

    test = plan.genes_by_group or plan.genes or {}
    for column in test.get("covariates") or ():
        if not is_due(column):
            read_covariate(adata, column)
    if "groupby" in test and not is_due(test["groupby"]):
        read_groups(adata, test["groupby"])
    if test.get("depth") not in ("total", None):
        read_depth(adata, test["depth"])
