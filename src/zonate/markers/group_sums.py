"""Each gene's sum over groups of spots, from one pass over the counts."""

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.normalise import depth_factors, log_normalise
from zonate.counts.summary import Kind, Summary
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
    groups = _pairs(samples, domains, shape)
    sums = group_sums(counts, summary, groups, shape[0] * shape[1], normalise=normalise)
    return sums.reshape(*shape, -1), spot_table(samples, domains, shape)


def spot_table(samples: Ints, domains: Ints, shape: tuple[int, int]) -> Ints:
    """The number of spots in each sample and domain."""
    groups = _pairs(samples, domains, shape)
    return np.bincount(groups[groups >= 0], minlength=shape[0] * shape[1]).reshape(shape)


def _pairs(samples: Ints, domains: Ints, shape: tuple[int, int]) -> Ints:
    return np.where((samples >= 0) & (domains >= 0), samples * shape[1] + domains, -1)


def _block_sums(
    block: sparse.csr_matrix, groups: Ints, factors: Float32, kind: Kind | None
) -> tuple[Ints, Float64]:
    values = block if kind is None else log_normalise(block, factors, kind)
    present, local = np.unique(groups, return_inverse=True)
    # Entries that meet in one place are added as the matrix is made dense.
    places = np.repeat(local.astype(np.int32), np.diff(block.indptr)), values.indices
    shape = len(present), block.shape[1]
    sums = sparse.coo_matrix((values.data.astype(np.float64), places), shape).toarray()
    return present[present >= 0], sums[present >= 0]
