"""Wilcoxon rank sums for every domain and gene, from one pass over the non-zero values.

Each value becomes one whole number, its key, that sorts by slice, gene, value and domain. Few
keys are kept and sorted, which is exact. Many are counted in a table of fixed size, which ranks
the values after rounding them to as many levels as the table has room for.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.normalise import depth_factors, log_normalise, typical_total
from zonate.counts.summary import Kind, Summary
from zonate.groups import crosstab
from zonate.numerics.jit import kernel
from zonate.runtime.memory import require_memory

MOST_KEYS = 2**25
_MOST_TALLIES = 2**20
_FEWEST_LEVELS = 64
# Rounded magnitudes span this ratio, and smaller ones share the lowest level.
_LEVEL_RANGE = 1024


class _Scale(NamedTuple):
    """Maps a float32 to a level. A float's bits, read as an integer, grow as its logarithm."""

    floor: int
    slope: float
    first_positive: int
    n_levels: int


@dataclass(frozen=True)
class RankSums:
    """Tallies over the non-zero values, each slices x genes x domains."""

    n_spots: Float64  # slices x 1 x domains
    totals: Float64  # of log-normalised values
    positive: Float64
    negative: Float64
    wins: Float64  # pairs in which the domain's value beats a reference value; ties count half
    ties: Float64  # t³ - t, summed over the sets of t equal values in domain and reference


def rank_sums(
    counts: Counts, summary: Summary, labels: Ints, slices: Ints, in_reference: Bools
) -> Iterator[RankSums]:
    """Tally each domain against the reference domains of its slice, a few slices at a time.

    Spots labelled -1 are skipped.
    """
    n_values = np.bincount(slices, summary.spot_genes * (labels >= 0))
    labels, slices = labels.astype(np.int32), slices.astype(np.int32)
    factors = depth_factors(summary.spot_totals)
    most_slices = _MOST_TALLIES // (counts.shape[1] * len(in_reference))
    first = 0
    while first < len(n_values):
        n_fitting = np.searchsorted(n_values[first:].cumsum(), MOST_KEYS, side="right")
        stop = first + max(min(int(n_fitting), most_slices), 1)
        rows = np.flatnonzero((slices >= first) & (slices < stop))
        per_row = factors[rows], labels[rows], slices[rows] - first
        if len(rows):
            n_keys = int(n_values[first:stop].sum())
            yield _tally(counts.select(rows), summary, per_row, in_reference, n_keys)
        first = stop


def _tally(
    counts: Counts,
    summary: Summary,
    per_row: tuple[Float32, Ints, Ints],
    in_reference: Bools,
    n_values: int,
) -> RankSums:
    _, labels, slices = per_row
    shape = int(slices.max()) + 1, counts.shape[1], len(in_reference)
    n_tallies = shape[0] * shape[1] * shape[2]
    exact = n_values <= MOST_KEYS
    scale = _Scale(0, 1.0, 2**31, 2**32) if exact else _rounding(summary, n_tallies)
    size = n_values if exact else n_tallies * scale.n_levels
    require_memory(16 * size + 300 * n_tallies, "Finding markers", "Use fewer domains or genes.")
    totals, filled = np.zeros(shape), 0
    store: Ints = np.zeros(size, "i8" if exact else "i4")
    for keys, block_totals in counts.map(
        _block_keys, summary.kind, shape, scale, per_row=per_row, step="Finding markers"
    ):
        totals += block_totals
        if exact:
            store[filled : filled + len(keys)] = keys
            filled += len(keys)
        else:
            _count(keys, store)
    repeats: Ints
    if exact:
        keys, repeats = store[:filled], np.ones(filled, np.int32)
        keys.sort()
    else:
        keys = np.flatnonzero(store)
        repeats = store[keys]
    # The scan sees each slice's copy of a gene as a gene of its own.
    tallies = np.zeros((4, shape[0] * shape[1], shape[2]))
    _scan(keys, repeats, in_reference, scale.first_positive, scale.n_levels, tallies)
    n_spots = crosstab(slices, labels, (shape[0], shape[2]))[:, None].astype(np.float64)
    return RankSums(n_spots, totals, *tallies.reshape(4, *shape))


def _rounding(summary: Summary, n_pairs: int) -> _Scale:
    largest = max(summary.largest, -summary.smallest)
    if summary.kind in ("counts", "intensities"):
        largest = np.log1p(typical_total(summary.spot_totals))
    smallest = largest / _LEVEL_RANGE
    if summary.kind == "counts":
        # One count in a deep spot, so that no levels go to values that hardly occur.
        deep = max(np.quantile(summary.spot_totals, 0.999), 1)
        smallest = np.log1p(typical_total(summary.spot_totals) / deep)
    floor, top = np.array([smallest, largest * 1.001], np.float32).view(np.int32)
    signed = summary.smallest < 0
    per_sign = min(max(MOST_KEYS // n_pairs // (1 + signed), _FEWEST_LEVELS), 4096)
    return _Scale(int(floor), per_sign / float(top - floor), per_sign * signed, per_sign << signed)


def _block_keys(
    block: sparse.csr_matrix,
    factors: Float32,
    labels: Ints,
    slices: Ints,
    kind: Kind,
    shape: tuple[int, int, int],
    scale: _Scale,
) -> tuple[Ints, Float64]:
    values = log_normalise(block, factors, kind).data
    keys, totals = np.empty(len(values), np.int64), np.zeros(shape)
    bits = values.view(np.int32)
    n = _pack(values, bits, block.indices, block.indptr, labels, slices, *scale, keys, totals)
    return keys[:n], totals


@kernel
def _pack(
    values: Float32,
    bits: Ints,
    indices: Ints,
    indptr: Ints,
    labels: Ints,
    slices: Ints,
    floor: int,
    slope: float,
    first_positive: int,
    n_levels: int,
    keys: Ints,
    totals: Float64,
) -> int:
    n, n_genes, n_domains = 0, totals.shape[1], totals.shape[2]
    for row in range(len(labels)):
        domain, part = labels[row], slices[row]
        if domain < 0:
            continue
        for entry in range(indptr[row], indptr[row + 1]):
            value, gene = values[entry], indices[entry]
            if value != 0:
                above = (bits[entry] & 0x7FFFFFFF) - floor
                steps = int(above * slope) if above > 0 else 0
                level = first_positive + steps if value > 0 else first_positive - 1 - steps
                keys[n] = ((part * n_genes + gene) * n_levels + level) * n_domains + domain
                totals[part, gene, domain] += value
                n += 1
    return n


@kernel
def _count(keys: Ints, table: Ints) -> None:
    for key in keys:
        table[key] += 1


@kernel
def _scan(
    keys: Ints,
    repeats: Ints,
    in_reference: Bools,
    first_positive: int,
    n_levels: int,
    tallies: Float64,
) -> None:
    """Walk the sorted keys, one run of equal values at a time."""
    n_domains = len(in_reference)
    start = 0
    for gene in range(tallies.shape[1]):
        below, reference_ties = 0.0, 0.0
        while start < len(keys) and keys[start] < (gene + 1) * n_levels * n_domains:
            base = keys[start] // n_domains * n_domains
            sign = 0 if base >= (gene * n_levels + first_positive) * n_domains else 1
            stop, tied = start, 0.0
            while stop < len(keys) and keys[stop] < base + n_domains:
                tied += repeats[stop] * in_reference[keys[stop] - base]
                stop += 1
            while start < stop:
                key, n = keys[start], 0.0
                while start < stop and keys[start] == key:
                    n += repeats[start]
                    start += 1
                domain = key - base
                tallies[sign, gene, domain] += n
                tallies[2, gene, domain] += n * (below + tied / 2)
                if not in_reference[domain]:
                    tallies[3, gene, domain] += n * (3 * tied * (tied + n) + n * n - 1)
            below += tied
            reference_ties += tied * (tied * tied - 1)
        for domain in range(n_domains):
            tallies[3, gene, domain] += reference_ties
