"""Apply the edits that a report saved, and make again all that described the old domains."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate import tl
from zonate.domains.labelling import Batches, Labelling
from zonate.errors import InputError, notify
from zonate.model import DomainModel
from zonate.pipeline.explaining import explain
from zonate.pipeline.job import Job
from zonate.pipeline.plan import Options, Plan
from zonate.pipeline.steps import find_domains, find_genes, keep_labels
from zonate.pipeline.writing import write
from zonate.reporting.edits import Edits, read_edits
from zonate.results.batches import single_batch_domains
from zonate.results.domains import write_domains
from zonate.results.entry import table_result
from zonate.results.labels import analyses, find_labels, find_layout, fit_record, recorded_option
from zonate.results.ledger import read_ledger, remove_results
from zonate.results.levels import family
from zonate.tl.inputs.fit_options import fit_options

_BY_GROUP = "spatial_genes_by_group"
_COMPARISON = ("group_key", "reference", "covariates")


def edit(job: Job, folder: Path, path: Path, model_path: Path | None) -> None:
    if not (folder / "result.h5ad").is_file():
        raise InputError(f"{folder} has no result.h5ad; give the folder that holds the report.")
    own = folder / "model.zonate"
    model = DomainModel.load(model_path or own) if model_path or own.exists() else None
    job.read([folder / "result.h5ad"])
    adata = job.adata
    edits = read_edits(path, adata)
    found = {
        n: recorded_option(adata, "domain", n) for n in ("layer", "spatial_key", "library_key")
    }
    job.fields = {name: value for name, value in found.items() if value is not None}
    job.title, job.earlier = edits.title, -1

    plan, types = _recorded_plan(adata), _params(adata, "composition").get("types")
    # Edits that were saved into the new folder are where they belong.
    kept = (job.folder.path / "edits.json").resolve() == path.resolve()
    job.folder.check_free(plan.tables() + ["edits.json"] * (not kept))
    if not kept:
        shutil.copyfile(path, job.folder.drafts / "edits.json")
    if edits.labels is not None or edits.names:
        _forget(adata, plan)
    if edits.labels is not None:
        _refit(job, edits.labels)
    else:
        if edits.names:
            _rename(adata, edits, model)
        if model:
            model.save(job.folder.drafts / "model.zonate")
        elif edits.names:
            notify(f"{folder} holds no model. To rename the one that labelled it, add --model.")
    domains = "domain" in adata.obs
    if types and domains:
        with job.attempt("Make-up"):
            tl.composition(adata, types=types)
    find_genes(job, plan, job.attempt)
    explain(job, plan, domains=domains)
    write(job, domains=domains, genes=edits.genes)


def _params(adata: AnnData, table: str) -> dict[str, Any]:
    return _plain(analyses(adata, "domain").get(table, {}).get("params", {}))


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """A file gives back NumPy's arrays and scalars, where the tools want Python's."""
    return {name: np.asarray(value).tolist() for name, value in values.items()}


def _recorded_plan(adata: AnnData) -> Plan:
    """The steps that followed the domains in the run that is being edited."""
    compared, named = _params(adata, "abundance"), read_ledger(adata).get("domain/names")
    return Plan(
        genes=_gene_test(adata, "spatial_genes"),
        genes_by_group=_gene_test(adata, _BY_GROUP),
        gene_sets=(named.options or {}).get("gene_sets") if named else None,
        comparison={name: compared.get(name) for name in _COMPARISON} if compared else None,
        replicate_key=(compared or fit_record(adata, "zonate")).get("replicate_key"),
    )


def _gene_test(adata: AnnData, name: str) -> Options | None:
    """The options of a stored test, if it was within or beyond the domains."""
    record = fit_record(adata, name)
    test = _plain(record.get("params", {}))
    if not {test.get("groupby"), *test.get("covariates", ())} & set(family(adata, "domain")):
        return None
    depth = test.get("depth") if record["method"] == "score" else "total"
    return {**test, "method": record["method"], "depth": depth}


def _forget(adata: AnnData, plan: Plan) -> None:
    """Remove what will be made again, so that the edit neither repeats nor mourns it."""
    tables = [table_result("domain", name) for name in ("abundance", "names", "composition")]
    tables += [table_result(key, "markers") for key in family(adata, "domain")]
    tests = {"spatial_genes": plan.genes, _BY_GROUP: plan.genes_by_group}
    remove_results(adata, [*tables, "qc_findings", *filter(tests.get, tests)])


def _refit(job: Job, labels: pd.Series) -> None:
    record = fit_record(job.adata, "domain")
    if record.get("method", "consensus") != "consensus":
        notify("Only the consensus method learns from strokes, so it finds the new domains.")
    options = fit_options(record, {"method": "consensus"})
    batch_key = options.pop("batch_key", None)
    model = DomainModel(use_rep=record.get("use_rep"), **options)
    remove_results(job.adata, ["domain"])
    find_domains(job, model, True, batch_key, keep_labels(job, labels))


def _rename(adata: AnnData, edits: Edits, model: DomainModel | None) -> None:
    """The edited level becomes the main one, in the data and in the model."""
    key = edits.level or "domain"
    if model:
        model.rename(edits.names, level=None if key == "domain" else _number(key))
    if key != "domain":
        _make_main(adata, key)
    tl.rename_domains(adata, edits.names)


def _number(level_key: str) -> int:
    return int(level_key.removeprefix("domain_"))


def _make_main(adata: AnnData, key: str) -> None:
    """Write the fit again with another level first. No spot changes its label in any level."""
    keys = [key, *(other for other in family(adata, "domain")[1:] if other != key)]
    levels = [find_labels(adata, name) for name in keys]
    main, own = fit_record(adata, "domain"), fit_record(adata, key)
    colors = {f"{name}_colors": adata.uns[f"{name}_colors"] for name in keys}
    labelling = Labelling(
        np.array([level.codes for level in levels], np.int16),
        np.array([adata.obs[f"{name}_confidence"] for name in keys], np.float32),
        *(adata.obsm[main[name]] for name in ("expression_key", "embedding_key")),
    )
    earlier = {name: dict(fit_record(adata, name)) for name in keys}
    of_main = ("analyses", "edits", "label_agreement", "level_keys", "tree", "n_domains_fitted")
    record = {name: value for name, value in own.items() if name not in of_main}
    for name in (*analyses(adata, key), "single_batch_domains"):
        record.pop(name, None)
    names = [level.names for level in levels]
    write_domains(adata, "domain", labelling, [*map(_number, keys)], record, names)

    adata.uns.update(colors | {"domain_colors": colors[f"{key}_colors"]})
    for name, was in {**earlier, "domain": earlier[key]}.items():
        adata.uns[name] |= {
            part: was[part] for part in ("edits", "n_domains_fitted") if part in was
        }
    took = f"Took the level of {_number(key)} domains"
    adata.uns["domain"]["edits"] = [*own.get("edits", ()), took]
    if "batches" in record:
        lone = single_batch_domains(_batches(adata), levels[0].codes, levels[0].names)
        adata.uns["domain"]["single_batch_domains"] = lone


def _batches(adata: AnnData) -> Batches:
    if column := fit_record(adata, "domain").get("batch_key"):
        found = find_labels(adata, column)
        return Batches(found.codes, found.names, None, given=True)
    return Batches(*find_layout(adata, "domain")[1:3], None, given=False)
