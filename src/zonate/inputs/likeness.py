"""Tell sections from cell types by their expression, where cells lie too randomly to show it.

Cell types share the tissue's map and differ much, or in a few markers. Sections each have a map of
their own, or differ a little in most genes.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Floats, Ints
from zonate.inputs.expression import as_counts
from zonate.inputs.stacking import Overlap, Pattern, clear_sign

_GENES = 200
_COMPONENTS = 10
# Groups differ if their means vary this many times more than chance makes them.
_LEAST_F = 3
# The median squared shift over the mean one: 0.45 if every gene shifts, near 0 for markers.
_BROAD = 0.2
# How well another group's spots foretell a spot, relative to its own group's. It is about 0 for
# sections that are not aligned, and a third or more for cell types.
_OWN_MAP = 0.2
# The variance between groups over that of the strongest pattern within them.
_WEAK, _STRONG = 1, 3


class Likeness:
    """The expression of the sampled spots, which is loaded only if it is asked for."""

    def __init__(self, adata: AnnData, rows: Ints) -> None:
        self.adata, self.rows = adata, rows

    @cached_property
    def values(self) -> Floats:
        counts = as_counts(self.adata.X).select(self.rows)
        seen = counts.select(np.arange(min(len(self.rows), 1000))).load().getnnz(axis=0)
        values = counts.select(genes=np.sort(np.argsort(-seen)[:_GENES])).load().toarray()
        values = np.arcsinh(np.nan_to_num(values))
        values -= values.mean(axis=1, keepdims=True)  # sections differ in depth
        return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-6)

    def overlap(self, groups: Ints, pattern: Pattern, *, in_runs: bool) -> Overlap:
        """Rows that are not `in_runs` are sections only if each group has a map of its own."""
        doubt = Overlap.UNCLEAR if in_runs and not pattern.attracts(groups) else Overlap.MINGLED
        if self.adata.X is None or self.adata.n_vars < 2:
            return doubt
        _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        means = pd.DataFrame(self.values).groupby(groups).mean().to_numpy()
        rest = self.values - means[groups]
        variances, axes = np.linalg.eigh(rest.T @ rest)
        between = sizes @ np.square(means)
        differ = between.mean() > _LEAST_F * (len(sizes) - 1)
        strength = between.sum() / max(variances[-1], 1e-6)
        shared = _shared_map(rest @ axes[:, -_COMPONENTS:], groups, pattern)
        if not differ:  # then they are no cell types, and with one map they are as good as one
            return Overlap.STACKED if shared < 1 - _OWN_MAP else Overlap.MINGLED
        if shared < _OWN_MAP and pattern.mixes(groups):
            return Overlap.STACKED if strength < (_STRONG if in_runs else _WEAK) else doubt
        shifts = np.square(means - np.median(means, axis=1, keepdims=True))
        is_broad = sizes @ np.median(shifts, axis=1) > _BROAD * sizes @ shifts.mean(axis=1)
        if not is_broad or strength > _STRONG:
            return Overlap.MINGLED
        is_batch = strength < _WEAK and shared > 1 - _OWN_MAP and doubt == Overlap.UNCLEAR
        return Overlap.STACKED if is_batch else doubt


def _shared_map(scores: Floats, groups: Ints, pattern: Pattern) -> float:
    """How alike neighbours of other groups are, relative to its own; 1 unless clearly less."""
    same = groups[pattern.neighbors.index] == groups[:, None]
    both = same.any(axis=1) & ~same.all(axis=1)
    if not both.any():
        return 1.0
    alike = np.einsum("sc,snc->sn", scores[both], scores[pattern.neighbors.index[both]])
    own, other = (alike.mean(axis=1, where=kind) for kind in (same[both], ~same[both]))
    # Each pair of neighbours counts twice, and near spots share theirs.
    is_less = clear_sign((own - other)[::2]) > 0 and clear_sign(own[::2]) > 0
    return float(other.mean() / own.mean()) if is_less else 1.0
