"""Domains that follow fields of view, a batch or depth, and not biology."""

import numpy as np
from scipy.optimize import nnls

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.groups import crosstab

FEWEST_SPOTS = 20
_FILLED, _SPILL, _SPILL_PER_FIELD = 0.8, 0.2, 0.01  # shares of a field
_MOSTLY = 0.75
_ONE_BATCH = 0.95
_DEPTH_STEP = np.log(1.8)
# A domain is told apart by depth if its genes change by less than this for each e-fold in depth.
_CHANGE_PER_STEP = 0.12
_DEPTH_ALONE = 0.99
_SAMPLE = 50_000


def filled_fields(spots: Ints, field_sizes: Ints) -> Ints:
    """The fields that a domain fills, if its outline is theirs, and otherwise none.

    A large natural domain fills fields too, but its border also cuts through others, and so
    leaves more than a part of one field's worth of spots outside them.
    """
    filled = (spots >= _FILLED * field_sizes) & (spots >= FEWEST_SPOTS)
    if not filled.any() or spots.sum() > field_sizes.sum() / 2:
        return np.zeros(0, int)
    spill = spots[~filled].sum() / field_sizes[filled].mean()
    return np.flatnonzero(filled & (spill <= _SPILL + _SPILL_PER_FIELD * filled.sum()))


def single_batch(table: Ints) -> Ints:
    """For each domain of a domains x batches table: the one batch that it lies in, or -1."""
    sizes = table.sum(axis=0)
    main = table.argmax(axis=1)
    alone = table.max(axis=1) >= np.maximum(_ONE_BATCH * table.sum(axis=1), FEWEST_SPOTS)
    # A batch that holds nearly all the spots also holds nearly all of a domain that is shared.
    shares = table / np.maximum(sizes, 1)
    own = shares[np.arange(len(main)), main]
    elsewhere = (table.sum(axis=1) - table.max(axis=1)) / np.maximum(sizes.sum() - sizes[main], 1)
    several = (sizes >= FEWEST_SPOTS).sum() > 1
    return np.where(alone & (elsewhere < (1 - _ONE_BATCH) * own) & several, main, -1)


def depth_steps(domains: Ints, totals: Float64, counts: Float32) -> Float64:
    """Each domain's depth over that of the rest, where only depth sets it apart. Otherwise NaN.

    `counts` is domains x genes. A domain is set against the blend of the others that is most
    like it, since a fault may cross several.
    """
    labelled = np.flatnonzero(domains >= 0)
    labelled = labelled[:: len(labelled) // _SAMPLE + 1]
    domains, totals = domains[labelled], totals[labelled]
    sizes = np.bincount(domains, minlength=len(counts))
    molecules = counts.sum(axis=1, dtype=np.float64)
    usable = np.flatnonzero((sizes >= FEWEST_SPOTS) & (molecules > 0))
    steps = np.full(len(counts), np.nan)
    if len(usable) < 2:
        return steps
    depth = np.bincount(domains, np.log(totals + 0.5), len(counts)) / np.maximum(sizes, 1)
    shares = counts / np.maximum(molecules, 1e-30)[:, None]
    level = shares[usable].mean(axis=0) + 1e-30
    weights = np.minimum(level, np.median(level))
    scale = np.sqrt(weights / weights.sum()) / level
    noise = shares @ scale**2 / np.maximum(molecules, 1)
    separation = _separation(domains, totals, sizes)
    for domain in usable:
        others = usable[usable != domain]
        blend, change = nnls((shares[others] * scale).T, shares[domain] * scale)
        blend = (blend + 1e-9) / (blend + 1e-9).sum()
        step = depth[domain] - blend @ depth[others]
        change = np.sqrt(max(change**2 - noise[domain] - blend**2 @ noise[others], 0))
        alike = change < _CHANGE_PER_STEP * abs(step) and step < -_DEPTH_STEP
        if alike or separation[domain] >= _DEPTH_ALONE:
            steps[domain] = np.exp(step)
    return steps


def _separation(domains: Ints, totals: Float64, sizes: Ints) -> Float64:
    """How often depth alone tells one of a domain's spots from another spot: the AUC or 1 - it."""
    _, place, ties = np.unique(totals, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[place]
    wins = np.bincount(domains, ranks, len(sizes)) - sizes * (sizes + 1) / 2
    return 0.5 + np.abs(wins / np.maximum(sizes * (len(domains) - sizes), 1) - 0.5)


def inside_faults(domains: Ints, flagged: Bools, n_domains: int) -> Bools:
    """The domains that lie mostly within flagged regions."""
    table = crosstab(domains, flagged.astype(np.int8), (n_domains, 2))
    return table[:, 1] >= np.maximum(_MOSTLY * table.sum(axis=1), FEWEST_SPOTS)
