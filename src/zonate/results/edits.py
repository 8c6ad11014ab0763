"""Change a column of labels, and bring along all that is written about it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Floats
from zonate.results.entry import Entry
from zonate.results.fields import Field, bears, checksum, get, put, stamp
from zonate.results.labels import Labels, analyses, find_labels, fit_record
from zonate.results.ledger import is_current, read_ledger, remove_results, save_ledger
from zonate.results.levels import family, level_tree
from zonate.results.proportions import domain_proportions

_COLUMNS_NAMING_DOMAINS = ("domain", "neighbor")


@dataclass(frozen=True)
class Edit:
    old: Labels
    new: Labels
    heirs: Mapping[str, list[str]]  # the new domains that hold each old one's spots
    colors: list[str]
    note: str
    certainty: Floats | None = None  # by which each spot's confidence is multiplied

    @property
    def renamed(self) -> dict[str, str]:
        """The new names of the domains that keep exactly their spots."""
        heirs = [heir for names in self.heirs.values() for heir in names]
        whole = {old: new[0] for old, new in self.heirs.items() if len(new) == 1}
        return {old: new for old, new in whole.items() if heirs.count(new) == 1}


def apply_edit(adata: AnnData, edit: Edit) -> dict[str, Entry]:
    """Write the new labels. Returns the results that this removed, to be made again."""
    main, *levels = columns = family(adata, edit.old.key)
    # A fit's main column is also one of its levels, and the two stay alike.
    twins = [key for key in columns if checksum(get(adata, ("obs", key))) == edit.old.checksum]
    removed: dict[str, Entry] = {}
    for key in dict.fromkeys([edit.old.key, *twins]):
        removed |= _relabel(adata, replace(edit, new=replace(edit.new, key=key)))
    if "tree" in fit_record(adata, main):
        present = [find_labels(adata, key) for key in levels if key in adata.obs]
        put(adata, ("uns", main, "tree"), level_tree(present))
    return removed


def _relabel(adata: AnnData, edit: Edit) -> dict[str, Entry]:
    key, ledger = edit.new.key, read_ledger(adata)
    column: Field = ("obs", key)
    only_renamed = len(edit.renamed) == len(edit.old.names)
    kept, outdated = {}, {}
    for name, entry in ledger.items():
        if column not in entry.reads:
            continue
        own = any(field[:2] == ("uns", key) for field in entry.writes)
        if own and entry.options:
            for option in entry.naming_domains:
                named = (edit.heirs.get(was, [was]) for was in entry.options[option])
                entry.options[option] = list(dict.fromkeys(new for old in named for new in old))
        if own and only_renamed and is_current(adata, name):
            kept[name] = entry
        else:
            outdated[name] = entry
    save_ledger(adata, ledger)
    remove_results(adata, outdated)

    ledger = read_ledger(adata)
    _amend(adata, ledger, column, edit.new.column(edit.new.codes))
    if edit.certainty is not None and (name := f"{key}_confidence") in adata.obs:
        confidence = adata.obs[name].to_numpy(np.float32) * edit.certainty
        _amend(adata, ledger, ("obs", name), confidence)
    adata.uns[f"{key}_colors"] = edit.colors
    adata.uns[key] = _edited_record(adata, edit, list(kept.values()))
    for name in kept.keys() & ledger.keys():
        ledger[name].reads[column] = edit.new.checksum
    save_ledger(adata, ledger)
    return outdated


def _amend(adata: AnnData, ledger: dict[str, Entry], field: Field, values: Any) -> None:
    """A column that the user has changed by hand stays theirs."""
    old = get(adata, field)
    owners = [e for e in ledger.values() if field in e.writes and bears(old, e.writes[field])]
    put(adata, field, values)
    for entry in owners:
        entry.writes[field] = stamp(get(adata, field))


def _edited_record(adata: AnnData, edit: Edit, kept: list[Entry]) -> dict[str, Any]:
    key = edit.new.key
    record = dict(fit_record(adata, key))
    for name, table in record.items():
        if isinstance(table, pd.DataFrame) and name not in ("tree", "proportions"):
            record[name] = _renamed_table(table, edit)
    record["edits"] = [*map(str, record.get("edits", ())), edit.note]
    if "n_domains" in record:
        record.setdefault("n_domains_fitted", record["n_domains"])
        record["n_domains"] = len(edit.new.names)
    if "proportions" in record:
        record["proportions"] = domain_proportions(adata, key, storable=True)
    runs = record["analyses"] = dict(analyses(adata, key))
    for entry in kept:
        options = {option: (entry.options or {})[option] for option in entry.naming_domains}
        for name in runs.keys() & {field[-1] for field in entry.writes if len(field) == 3}:
            params = {**runs[name]["params"], **options}
            runs[name] = {**runs[name], "params": params, "labels": edit.new.checksum}
    return record


def _renamed_table(table: pd.DataFrame, edit: Edit) -> pd.DataFrame:
    """Rows about a domain that was merged or split no longer hold, and are dropped."""
    renamed = edit.renamed
    codes = [edit.new.names.index(renamed[n]) if n in renamed else -1 for n in edit.old.names]
    for column in table.columns.intersection(_COLUMNS_NAMING_DOMAINS):
        old = pd.Index(edit.old.names).get_indexer(table[column].astype(str))
        new = np.array([*codes, -1])[old]
        table = table.assign(**{column: edit.new.column(new)})[new >= 0].reset_index(drop=True)
    return table
