"""Check a single-cell reference, and sum its counts by type over the genes that a tissue shares."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Bools, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.summary import Summary
from zonate.errors import InputError, Option, listing, notify
from zonate.inputs import find_expression
from zonate.inputs.gene_names import ID_COLUMNS, gene_names
from zonate.markers.group_sums import group_sums
from zonate.results.fields import label_codes

MAX_TYPES = 1000
_FEWEST_GENES, _LEAST_SHARED = 20, 0.1  # the share is of the shorter list of genes
_ENSEMBL = r"ENS[A-Z]*\d{6}"


@dataclass(frozen=True)
class Reference:
    types: list[str]
    n_cells: Ints
    genes: Ints  # ascending columns of the tissue
    sums: Float64  # types x `genes`


def read_reference(
    reference: AnnData | str | os.PathLike[str],
    adata: AnnData,
    seen: Bools,
    cell_type_key: str,
    layer: str | None,
) -> Reference:
    """`seen` tells which of `adata`'s genes have counts."""
    with _opened(reference) as cells:
        codes, names = _cell_types(cells, cell_type_key)
        columns = _match_genes(adata, cells)
        try:
            counts, summary = linear_counts(cells, layer, "reference_layer", "In the reference, ")
        except InputError as error:
            raise InputError("In the reference: ", error.message) from error
        sums = group_sums(counts, summary, codes, len(names))
    genes = np.flatnonzero((columns >= 0) & seen & (sums.sum(axis=0)[columns] > 0))
    if len(genes) < _FEWEST_GENES:
        raise InputError(
            f"Only {len(genes)} genes have counts in both the reference and the data, and "
            f"{_FEWEST_GENES} are needed; use a reference of the same tissue."
        )
    sums, n_cells = sums[:, columns[genes]], np.bincount(codes[codes >= 0], minlength=len(names))
    kept, types = sums.any(axis=1), np.array(names, object)
    if (silent := ~kept & (n_cells > 0)).any():
        notify(f"The types {listing(types[silent])} express no shared gene, and are left out.")
    if kept.sum() < 2:
        raise InputError(
            f"The reference's obs[{cell_type_key!r}] needs two types or more, and has "
            f"{listing(types[kept])}; name another column with ",
            Option("cell_type_key"),
            ".",
        )
    return Reference(list(types[kept]), n_cells[kept], genes, sums[kept])


def linear_counts(
    adata: AnnData, layer: str | None, option: str, owner: str = ""
) -> tuple[Counts, Summary]:
    """Counts or intensities: only on a linear scale is a spot the sum of its cells."""
    counts, summary, source = find_expression(adata, layer, owner=owner)
    if summary.kind in ("log", "scaled"):
        raise InputError(
            f"{source} holds {summary.kind} values, but cell types are found from raw counts. "
            "Name the counts with ",
            Option(option),
            ".",
        )
    return counts, summary


@contextmanager
def _opened(reference: AnnData | str | os.PathLike[str]) -> Iterator[AnnData]:
    """An `.h5ad` file's matrix stays on disk, since an atlas can be larger than memory."""
    if isinstance(reference, AnnData):
        yield reference
        return
    if not isinstance(reference, str | os.PathLike):
        raise InputError(f"The reference is a {type(reference).__name__}; give AnnData or a path.")
    path = Path(reference).expanduser()
    if not path.exists():
        raise InputError(f"The reference {path} does not exist; check the path.")
    try:
        cells = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path, backed="r")
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The reference {path} could not be read as AnnData ({error}); save it as an .h5ad "
            "file, with counts in X and each cell's type in obs."
        ) from error
    try:
        yield cells
    finally:
        cells.file.close()


def _cell_types(cells: AnnData, key: str) -> tuple[Ints, list[str]]:
    if key not in cells.obs:
        raise InputError(
            f"The reference's obs has no column {key!r}; name the cell types with ",
            Option("cell_type_key"),
            f" (it has {listing(cells.obs.columns, 30)}).",
        )
    codes, names = label_codes(cells.obs[key].mask(cells.obs[key].astype(str).str.strip() == ""))
    if len(names) > MAX_TYPES:
        raise InputError(
            f"The reference's obs[{key!r}] has {len(names):,} types, and the limit is "
            f"{MAX_TYPES:,}; name a coarser annotation with ",
            Option("cell_type_key"),
            ".",
        )
    # In a file, "L2/3" is stored in a folder "L2", which a type of that name would block.
    parents = {name.rsplit("/", n)[0] for name in names for n in range(1, name.count("/") + 1)}
    if parents & {"", *names}:
        notify("Some types' names could not be saved with '/' in them; it has become '|'.")
        names = [name.replace("/", "|") for name in names]
    return codes, names


def _match_genes(adata: AnnData, cells: AnnData) -> Ints:
    """For each of the tissue's genes, its column in the reference, or -1."""
    own, theirs = _spellings(adata), _spellings(cells)
    columns = max((_pair(a, b) for a in own for b in theirs), key=lambda c: (c >= 0).sum())
    n_shared = int((columns >= 0).sum())
    needed = max(_FEWEST_GENES, int(_LEAST_SHARED * min(adata.n_vars, cells.n_vars)))
    if n_shared >= needed:
        return columns
    a, b = own[0], theirs[0]
    if (_pair(a.str.upper(), b.str.upper()) >= 0).sum() >= needed:
        cause = (
            "The names differ in letter case, as those of mouse and human do; use a reference of "
            "the same species, or rename its genes to their orthologues."
        )
    elif a.str.match(_ENSEMBL).any() != b.str.match(_ENSEMBL).any():
        cause = "One has Ensembl ids and the other symbols; give both the same kind of names."
    elif a.str.isdigit().all() or b.str.isdigit().all():
        cause = "One has numbers in place of names; put the genes' names in var_names."
    else:
        cause = "They are of different species or gene panels; use a reference with these genes."
    raise InputError(
        f"The reference shares {n_shared:,} genes with the data, and {needed:,} are needed. It "
        f"has names like {listing(gene_names(cells), 2)}, and the data "
        f"{listing(gene_names(adata), 2)}. {cause}"
    )


def _spellings(adata: AnnData) -> list[pd.Index]:
    """Symbols, then ids. Ensembl's versions go, and R's dots stand for hyphens."""
    ids = [adata.var[name] for name in ID_COLUMNS if name in adata.var]
    lists = [pd.Index(names).astype(str) for names in (gene_names(adata), adata.var_names, *ids)]
    plain = [names.str.replace(rf"^({_ENSEMBL}\d*)\.\d+$", r"\1", regex=True) for names in lists]
    return [names.str.replace(".", "-") for names in plain]


def _pair(wanted: pd.Index, available: pd.Index) -> Ints:
    """Of genes that share a name, only the first is paired."""
    first = np.flatnonzero(~available.duplicated())
    found = np.r_[first, -1][available[first].get_indexer(wanted)]
    return np.where(wanted.duplicated(), -1, found)
