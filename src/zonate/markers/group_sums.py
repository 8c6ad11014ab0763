"""Each gene's sum over groups of spots, from one pass over the counts."""

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.normalise import depth_factors, log_normalise
from zonate.counts.summary import Kind, Summary
from zonate.groups import crosstab, pair_codes
from zonate.numerics import products
from zonate.runtime.memory import require_memory


def group_sums(
    counts: Counts, summary: Summary, groups: Ints, n_groups: int, *, normalise: bool = False
) -> Float64:
    """Groups x genes, of the values as stored or log-normalised. Group -1 is skipped."""
    require_memory(16 * n_groups * counts.shape[1], "Adding up spots", "Use fewer domains.")
    sums = np.zeros((n_groups, counts.shape[1]))
    per_row = groups, depth_factors(summary.spot_totals)
    kind = summary.kind if normalise else None
    for present, part in counts.map(_block_sums, kind, per_row=per_row, step="Adding up spots"):
        sums[present] += part
    return sums


def domain_sums(
    counts: Counts,
    summary: Summary,
    samples: Ints,
    domains: Ints,
    shape: tuple[int, int],
    *,
    normalise: bool = False,
) -> tuple[Float64, Ints]:
    """Sums as samples x domains x genes, and the spots in each. Either code may be -1."""
    groups = pair_codes(samples, domains, shape[1])
    sums = group_sums(counts, summary, groups, shape[0] * shape[1], normalise=normalise)
    return sums.reshape(*shape, -1), crosstab(samples, domains, shape)


def _block_sums(
    block: sparse.csr_matrix, groups: Ints, factors: Float32, kind: Kind | None
) -> tuple[Ints, Float64]:
    values = block if kind is None else log_normalise(block, factors, kind)
    present, sums = products.group_sums(values, groups)
    return present[present >= 0], sums[present >= 0]
