"""Join counts to positions by id, and make the AnnData object that every reader returns."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from zonate.arrays import Bools, Floats, Ints
from zonate.errors import InputError, listing, notify
from zonate.inputs.positions import MOST_UNPLACED
from zonate.io.tables.columns import unlike_genes
from zonate.io.tables.spots import SpotTable

# More columns with fractions than this means that the values are not whole counts at all.
_MOST_MEASUREMENTS = 0.2
_CONTROL = (
    r"(?i)blank([-_. ]?\d+)?$|(negprb|negative|systemcontrol|falsecode)[-_. ]?\d+$"
    r"|negcontrol|unassignedcodeword"
)
_CONTROL_KIND = "(?i)negative control|(blank|unassigned) codeword"
_PHRASE = r"[a-z]+([_ ][a-z]+)+$"
_TOTAL = r"(?i:(grand )?total|sum)"
_DATE = r"(?i)\d\d?-(mar|sep|oct|dec)(-\d+)?$|\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d+$"


@dataclass(frozen=True)
class Expression:
    """Counts as a file holds them, before they have positions."""

    path: Path
    matrix: sparse.csr_matrix  # spots x genes
    spots: pa.ChunkedArray
    genes: pd.Index
    gene_ids: pd.Index | None = None
    obs: pd.DataFrame | None = None  # what else the file says of each spot
    n_controls: int = 0

    def keep_spots(self, kept: Bools) -> "Expression":
        if kept.all():
            return self
        obs = None if self.obs is None else self.obs[kept]
        return replace(self, matrix=self.matrix[kept], spots=self.spots.filter(kept), obs=obs)

    def keep_genes(self, kept: Bools) -> "Expression":
        if kept.all():
            return self
        if not kept.any():
            raise InputError(
                f"{self.path} holds no genes, only {listing(self.genes, 3)}; "
                "give the gene expression output."
            )
        ids = None if self.gene_ids is None else self.gene_ids[kept]
        return replace(self, matrix=self.matrix[:, kept], genes=self.genes[kept], gene_ids=ids)

    def without_controls(self, kinds: pd.Index | None = None) -> "Expression":
        """Genes alone, with the control probes summed. `kinds` are 10x's feature types."""
        is_control = _named(self.genes, _CONTROL)
        # Deprecated codewords may be real transcripts, so they say nothing of the noise.
        is_gene = ~is_control & ~_named(self.genes, "(?i)deprecatedcodeword")
        if kinds is not None:
            is_control |= _named(kinds, _CONTROL_KIND)
            is_gene &= kinds == "Gene Expression"
        if not is_control.any():
            return self.keep_genes(is_gene)
        sums = {"control_counts": self.matrix @ is_control.astype(np.float32)}
        return replace(self._with_obs(sums).keep_genes(is_gene), n_controls=int(is_control.sum()))

    def without_annotations(self, names: Collection[str]) -> "Expression":
        """Move `names` to `obs`, and the columns that neither look nor behave as counts do."""
        moved, values = self.genes.isin(names), self.matrix.data
        are_whole = True
        if (fractions := values != np.rint(values)).any():
            n_fractions = np.bincount(self.matrix.indices[fractions], minlength=len(self.genes))
            if are_whole := (n_fractions[~moved] > 0).mean() <= _MOST_MEASUREMENTS:
                moved |= n_fractions > len(self.spots) / 2
        if (odd := unlike_genes(self.genes, moved)).any():
            # Reporters and antibodies are oddly named too, so the values must stand out as well.
            everywhere = self.matrix.getnnz(axis=0) >= 0.99 * len(self.spots)
            if are_whole and everywhere[~(odd | moved)].mean() < 0.75:
                moved |= odd & (everywhere | _named(self.genes, _PHRASE))
        if not moved.any():
            return self
        notify(f"In {self.path}, {listing(self.genes[moved])} are not taken for genes.")
        names = [name.replace("/", "_") for name in self.genes[moved]]
        columns = dict(zip(names, self.matrix[:, moved].toarray().T, strict=True))
        return self._with_obs(columns).keep_genes(~moved)

    def _with_obs(self, columns: dict[str, Floats]) -> "Expression":
        obs = pd.DataFrame(index=range(len(self.spots))) if self.obs is None else self.obs
        return replace(self, obs=obs.assign(**columns))


def match_ids(wanted: pa.ChunkedArray, known: pa.ChunkedArray) -> Ints:
    """Where each wanted id is among the known ones, or -1."""
    rows = pc.index_in(wanted, known)
    for spell in (_as_r_name, _with_other_suffix):
        if rows.null_count > MOST_UNPLACED * len(wanted):
            again = pc.index_in(wanted, spelled := spell(known))
            if again.null_count < rows.null_count and len(spelled.unique()) == len(known.unique()):
                rows = again
    return rows.fill_null(-1).to_numpy()


def place(
    counts: Expression,
    table: SpotTable,
    ids: pa.ChunkedArray,
    *,
    id_columns: Collection[str] = (),
    expected: Bools | None = None,
    **facts: Any,
) -> AnnData:
    """Give each spot the row of `table` that has its id in `ids`.

    `expected` marks the rows that should have counts: by default, those on the tissue.
    `facts` go in `uns`.
    """
    expected = table.in_tissue() if expected is None else expected
    check_unique(counts.spots, counts.path)
    check_unique(ids, table.path)
    rows = match_ids(counts.spots, ids)
    placed = (rows >= 0) & np.isfinite(table.positions[rows]).all(axis=1)
    if n_lost := int((~placed).sum()):
        lost = listing(counts.spots.filter(~placed)[:4].to_pylist(), 3)
        if n_lost > MOST_UNPLACED * len(rows):
            raise InputError(
                f"Only {placed.sum():,} of the {len(rows):,} spots in {counts.path} have a "
                f"position in {table.path}. {lost} have none, and that file has ids like "
                f"{listing(ids[:2].to_pylist())}. Give whole files from the same run."
            )
        notify(f"Left out {n_lost:,} spots that have no position in {table.path}: {lost}.")
    absent = np.ones(len(ids), bool) if expected is None else expected.copy()
    absent[rows[rows >= 0]] = False
    if absent.any():
        notify(
            f"{absent.sum():,} spots in {table.path} have no counts in {counts.path} and are left "
            "out. Unless the counts were filtered, that file is cut short."
        )
    rows = rows[placed]
    counts = replace(counts.keep_spots(placed), spots=ids.take(rows))
    return build(counts, table.positions[rows], table.annotations(rows, id_columns), **facts)


def build(
    counts: Expression, positions: Floats, obs: pd.DataFrame | None = None, **facts: Any
) -> AnnData:
    if 0 in counts.matrix.shape:
        raise InputError(f"{counts.path} holds no spots or no genes; export it again.")
    if (odd := _named(counts.genes, f"{_TOTAL}?$")).any():
        raise InputError(
            f"{counts.path} has a gene named {counts.genes[odd][0]!r}; "
            "name every gene, and remove any row or column of totals."
        )
    if re.fullmatch(_TOTAL, last := counts.spots[-1].as_py()):
        raise InputError(f"{counts.path} ends with a spot named {last!r}; remove the totals.")
    if (dates := _named(counts.genes, _DATE)).any():
        notify(
            f"{counts.path} has gene names that a spreadsheet turned into dates: "
            f"{listing(counts.genes[dates], 3)}. Their counts are kept under those names."
        )
    names = pd.Index(counts.spots.to_numpy())
    obs = pd.DataFrame(index=names) if obs is None else obs.set_axis(names)
    if counts.obs is not None:
        own = counts.obs.set_axis(names)
        obs = pd.concat([obs, own.drop(columns=own.columns.intersection(obs.columns))], axis=1)
    facts["n_controls"] = counts.n_controls or None
    var = pd.DataFrame(index=make_index_unique(counts.genes))
    if counts.gene_ids is not None:
        var["gene_ids"] = counts.gene_ids
    known = {name: value for name, value in facts.items() if value is not None}
    obsm = {"spatial": np.ascontiguousarray(positions, np.float64)}
    return AnnData(counts.matrix, obs=obs, var=var, obsm=obsm, uns={"zonate": known})


def _named(genes: pd.Index, pattern: str) -> Bools:
    match = re.compile(pattern).match
    return np.array([match(gene) is not None for gene in genes], bool)


def _as_r_name(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """As R spells column names: AAAC-1 becomes AAAC.1, and 10x12 becomes X10x12."""
    dotted = pc.replace_substring_regex(ids, r"[^\w.]", ".")
    return pc.replace_substring_regex(dotted, r"^(\d)", r"X\1", max_replacements=1)


def _with_other_suffix(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Some tools drop the "-1" that 10x puts after every barcode."""
    if pc.all(pc.ends_with(ids, "-1")).as_py():
        return pc.utf8_slice_codeunits(ids, 0, -2)
    return pc.binary_join_element_wise(ids, pa.scalar("1", ids.type), pa.scalar("-", ids.type))


def check_unique(ids: pa.ChunkedArray, path: Path) -> None:
    tally = ids.value_counts()
    if len(tally) == len(ids):
        return
    repeated = tally.field("values").filter(pc.greater(tally.field("counts"), 1))
    remedy = "Give each spot one id of its own, and each slice its own files."
    if "e+" in repeated[0].as_py().lower():
        remedy = "A spreadsheet has rounded them; use the original file."
    raise InputError(f"{path} repeats spot ids: {listing(repeated[:4].to_pylist(), 3)}. {remedy}")
