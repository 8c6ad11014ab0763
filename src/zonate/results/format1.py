"""Release 0.1.0 kept no ledger. Its records in `uns` say enough to draw one up."""

from collections.abc import Iterator, Mapping
from typing import Any

from anndata import AnnData

from zonate.results.entry import Entry, table_result
from zonate.results.fields import Field, checksum, get, stamp

_GENE_COLUMNS = ("score", "pval", "qval", "fraction", "length", "n_slices")
_TABLE_COLUMNS = {"borders": "border_distance", "trajectory": "pseudotime"}
_NAMING_DOMAINS = ("groups", "reference", "root", "within")


def format1_ledger(adata: AnnData) -> dict[str, Entry]:
    ledger: dict[str, Entry] = {}
    for key, record in adata.uns.items():
        if isinstance(record, Mapping):
            if "version" in record and isinstance(record.get("params"), Mapping):
                ledger.update(_result(adata, key, record))
            if isinstance(record.get("analyses"), Mapping):
                ledger.update(_tables(adata, key, record["analyses"]))
    return ledger


def _entry(adata: AnnData, tool: str, writes: list[Field], reads: list[Field]) -> Entry:
    present = {field: values for field in writes if (values := get(adata, field)) is not None}
    stamps = {field: None if field[0] == "uns" else stamp(v) for field, v in present.items()}
    return Entry(tool, adata.n_obs, stamps, {field: checksum(get(adata, field)) for field in reads})


def _result(adata: AnnData, key: str, record: Mapping[str, Any]) -> Iterator[tuple[str, Entry]]:
    params, (prefix, _, last) = record["params"], key.rpartition("_")
    writes: list[Field]
    reads: list[Field] = []
    if "embedding_key" in record:
        levels = get(adata, ("uns", prefix, "level_keys"))
        if levels is not None and key in levels:
            return
        tool, writes = (
            "domains",
            [("obsm", record[f"{e}_key"]) for e in ("expression", "embedding")],
        )
        for level in (key, *record.get("level_keys", ())):
            writes += [("obs", level), ("obs", f"{level}_confidence")]
            writes += [("uns", level), ("uns", f"{level}_colors")]
    elif last == "genes" and "fdr" in params:
        flag = "spatially_variable" if prefix == "spatial" else f"{prefix}_variable"
        names = [flag, *(f"{prefix}_{column}" for column in _GENE_COLUMNS)]
        tool, writes = "spatial_genes", [("var", name) for name in names]
    elif "n_patterns" in params:
        tool, writes = "gene_patterns", [("var", f"{prefix}_pattern"), ("obsm", key)]
        reads = [("var", f"{prefix}_score")]
    elif "min_dist" in params and "use_rep" in params:
        tool, writes, reads = "umap", [("obsm", key)], [("obsm", params["use_rep"])]
    elif "resolution" in params and "max_spots" in params:
        tool, writes = "cell_types", [("obs", key), ("uns", f"{key}_colors")]
    elif "autoencoder_epochs" in params:
        tool, writes = "denoise", [("obsm", key)]
    else:
        return
    yield key, _entry(adata, tool, [*writes, ("uns", key)], reads)


def _tables(adata: AnnData, key: str, runs: Mapping[str, Any]) -> Iterator[tuple[str, Entry]]:
    for name, run in runs.items():
        if not isinstance(run, Mapping) or not {"tool", "params", "labels"} <= run.keys():
            continue
        tool, params = run["tool"], dict(run["params"])
        writes: list[Field] = [("uns", key, name)]
        if tool in _TABLE_COLUMNS:
            writes.append(("obs", f"{key}_{_TABLE_COLUMNS[tool]}"))
        reads: list[Field] = [("obsm", params["use_rep"])] if "use_rep" in params else []
        if "types" in params:
            reads.append(("obs" if params["types"] in adata.obs else "obsm", params["types"]))
        entry = _entry(adata, tool, writes, reads)
        entry.reads["obs", key] = int(run["labels"])
        entry.options = {"key": key, **params}
        entry.naming_domains = [option for option in _NAMING_DOMAINS if option in params]
        yield table_result(key, name), entry
