"""Check the user's lists of genes, and find their genes in the data."""

import os
import re
from collections.abc import Iterable, Mapping

import numpy as np
from anndata import AnnData

from zonate.arrays import Ints
from zonate.errors import InputError, Option, listing, notify
from zonate.inputs.gene_names import ID_COLUMNS, gene_names


def match_gene_lists(
    adata: AnnData, gene_sets: object
) -> tuple[dict[str, list[str]], dict[str, Ints]]:
    """The lists as given, and the columns of those that have genes in the data."""
    columns = _gene_columns(adata)
    lists = _lists(gene_sets, columns)
    return lists, _members(lists, columns, adata)


def _gene_columns(adata: AnnData) -> dict[str, int]:
    """Columns by symbol and id, in upper case. Of genes that share a name, the first wins."""
    ids = [adata.var[name] for name in ID_COLUMNS if name in adata.var]
    columns: dict[str, int] = {}
    for names in (gene_names(adata), adata.var_names, *ids):
        for column, name in enumerate(names):
            columns.setdefault(_plain(str(name)), column)
    return columns


def _plain(name: str) -> str:
    name = name.strip().upper()
    return re.sub(r"\.\d+$", "", name) if name.startswith("ENS") else name


def _lists(gene_sets: object, columns: Mapping[str, int]) -> dict[str, list[str]]:
    if isinstance(gene_sets, str | os.PathLike):
        from zonate.io.gene_sets import read_gene_sets  # the readers are slow to import

        return read_gene_sets(gene_sets, columns)
    if isinstance(gene_sets, Mapping) and gene_sets:
        lists = {
            str(name).strip(): [g] if isinstance(g, str) else g for name, g in gene_sets.items()
        }
        if all(name and isinstance(genes, Iterable) for name, genes in lists.items()):
            return {name: list(dict.fromkeys(map(str, genes))) for name, genes in lists.items()}
    raise InputError(
        Option("gene_sets", bare=True),
        " must map names to genes, such as {'White matter': ['MBP', 'PLP1']}, or be the path of "
        "a GMT or CSV file.",
    )


def _members(
    lists: Mapping[str, list[str]], columns: Mapping[str, int], adata: AnnData
) -> dict[str, Ints]:
    genes = dict.fromkeys(gene for genes in lists.values() for gene in genes)
    found = {gene: columns[plain] for gene in genes if (plain := _plain(gene)) in columns}
    if not found:
        raise InputError(
            f"None of the listed genes is in the data. The lists have {listing(genes, 3)}, and the "
            f"data {listing(gene_names(adata), 3)}: use the same species and kind of names."
        )
    members = {name: sorted({found[g] for g in own if g in found}) for name, own in lists.items()}
    if absent := [gene for gene in genes if gene not in found]:
        empty = [name for name, own in members.items() if not own]
        notify(
            f"The data lacks {len(absent):,} of the {len(genes):,} genes: {listing(absent)}.",
            f" That leaves none for {listing(empty)}." if empty else "",
        )
    return {name: np.array(own) for name, own in members.items() if own}
