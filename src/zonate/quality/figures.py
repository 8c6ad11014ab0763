"""Each spot's figures, and their summaries for slices and domains."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from zonate.arrays import Bools, Float32, Float64, Floats, Ints
from zonate.counts.blocks import Counts
from zonate.quality.tiles import group_sums
from zonate.spatial.neighbors import slice_rows


@dataclass(frozen=True)
class SpotFigures:
    totals: Float64
    n_genes: Ints
    mitochondrial: Float64 | None  # counts, if there are such genes
    controls: Float64 | None  # counts of control probes, which are not in the totals
    background: Float64 | None  # what the genes would count if all were controls

    @property
    def columns(self) -> dict[str, Floats | Ints]:
        """Under scanpy's names. An empty spot has no percentage."""
        mitochondrial = 0 if self.mitochondrial is None else self.mitochondrial
        columns: dict[str, Floats | Ints] = {
            "total_counts": self.totals,
            "n_genes_by_counts": self.n_genes,
            "pct_counts_mt": 100 * ratio(mitochondrial, self.totals),
        }
        if self.controls is not None:
            columns["pct_counts_control"] = 100 * ratio(self.controls, self.totals + self.controls)
        return columns

    def by_group(self, groups: Ints, n_groups: int) -> dict[str, Float64]:
        """Medians, without group -1. Controls are too rare for a median, and are pooled."""
        members = (slice_rows(groups + 1)[1:] + [np.zeros(0, int)] * n_groups)[:n_groups]
        table = {
            name: np.array([_median(values[rows]) for rows in members])
            for name, values in list(self.columns.items())[:3]
        }
        if self.mitochondrial is None:
            table["pct_counts_mt"][:] = np.nan
        if self.controls is not None:
            whole = self.totals + self.controls
            table["pct_counts_control"] = 100 * pooled(self.controls, whole, groups, n_groups)
        return table


def ratio(part: Float64 | int, whole: Float64) -> Float64:
    return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)


def pooled(part: Float64, whole: Float64, groups: Ints, n_groups: int) -> Float64:
    sums = [group_sums(groups + 1, values, n_groups + 1)[1:] for values in (part, whole)]
    return ratio(*sums)


def _median(values: Floats | Ints) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def sum_genes(counts: Counts, genes: Bools) -> Float64 | None:
    if not genes.any():
        return None
    sums = counts.map(_sum_block, genes.astype(np.float32), step="Checking quality")
    return np.concatenate(list(sums), dtype=np.float64)


def _sum_block(block: sparse.csr_matrix, genes: Float32) -> Float32:
    return block @ genes
