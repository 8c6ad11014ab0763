"""Wilcoxon rank sums for every domain and gene, from one pass over the non-zero values.

Each value becomes one whole number, its key, that sorts by gene, then value, then domain. Few
keys are kept and sorted, which is exact. Many are counted in a table of fixed size, which ranks
the values after rounding them to as many levels as the table has room for.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from zonate.counts.blocks import Counts
from zonate.counts.normalise import depth_factors, log_normalise, typical_total
from zonate.counts.summary import Kind, Summary
from zonate.numerics.jit import kernel
from zonate.runtime.memory import require_memory

MOST_KEYS = 2**25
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
    """Tallies over the non-zero values, each genes x domains."""

    totals: np.ndarray  # of log-normalised values
    positive: np.ndarray
    negative: np.ndarray
    wins: np.ndarray  # pairs in which the domain's value beats a reference value; ties count half
    ties: np.ndarray  # t³ - t, summed over the sets of t equal values in domain and reference


def rank_sums(
    counts: Counts, summary: Summary, labels: np.ndarray, in_reference: np.ndarray
) -> RankSums:
    """Tally each domain against the reference domains. Spots labelled -1 are skipped."""
    shape = counts.shape[1], len(in_reference)
    n_values = int(summary.spot_genes[labels >= 0].sum(dtype=np.int64))
    exact = n_values <= MOST_KEYS
    scale = _Scale(0, 1.0, 2**31, 2**32) if exact else _rounding(summary, shape[0] * shape[1])
    size = n_values if exact else shape[0] * shape[1] * scale.n_levels
    require_memory(
        16 * size + 200 * shape[0] * shape[1], "Finding markers", "Use fewer domains or genes."
    )
    totals, filled = np.zeros(shape), 0
    store = np.zeros(size, np.int64 if exact else np.int32)
    per_row = depth_factors(summary.spot_totals), labels.astype(np.int32)
    for keys, block_totals in counts.map(
        _block_keys, summary.kind, shape[1], scale, per_row=per_row, step="Finding markers"
    ):
        totals += block_totals
        if exact:
            store[filled : filled + len(keys)] = keys
            filled += len(keys)
        else:
            _count(keys, store)
    repeats: np.ndarray
    if exact:
        keys, repeats = store[:filled], np.ones(filled, np.int32)
        keys.sort()
    else:
        keys = np.flatnonzero(store)
        repeats = store[keys]
    positive, negative, wins, ties = tallies = np.zeros((4, *shape))
    _scan(keys, repeats, in_reference, scale.first_positive, scale.n_levels, tallies)
    return RankSums(totals, positive, negative, wins, ties)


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
    factors: np.ndarray,
    labels: np.ndarray,
    kind: Kind,
    n_domains: int,
    scale: _Scale,
) -> tuple[np.ndarray, np.ndarray]:
    values = log_normalise(block, factors, kind).data
    keys, totals = np.empty(len(values), np.int64), np.zeros((block.shape[1], n_domains))
    bits = values.view(np.int32)
    n = _pack(values, bits, block.indices, block.indptr, labels, *scale, keys, totals)
    return keys[:n], totals


@kernel
def _pack(
    values: np.ndarray,
    bits: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    labels: np.ndarray,
    floor: int,
    slope: float,
    first_positive: int,
    n_levels: int,
    keys: np.ndarray,
    totals: np.ndarray,
) -> int:
    n = 0
    for row in range(len(labels)):
        domain = labels[row]
        if domain < 0:
            continue
        for entry in range(indptr[row], indptr[row + 1]):
            value, gene = values[entry], indices[entry]
            if value != 0:
                above = (bits[entry] & 0x7FFFFFFF) - floor
                steps = int(above * slope) if above > 0 else 0
                level = first_positive + steps if value > 0 else first_positive - 1 - steps
                keys[n] = (gene * n_levels + level) * totals.shape[1] + domain
                totals[gene, domain] += value
                n += 1
    return n


@kernel
def _count(keys: np.ndarray, table: np.ndarray) -> None:
    for key in keys:
        table[key] += 1


@kernel
def _scan(
    keys: np.ndarray,
    repeats: np.ndarray,
    in_reference: np.ndarray,
    first_positive: int,
    n_levels: int,
    tallies: np.ndarray,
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
