"""Each type's profile in the reference, and as the spatial platform would measure it."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from zonate.arrays import Bools, Float64
from zonate.deconvolution.mixture import fit_molecules
from zonate.numerics.products import map_spans

_MOST_GENES = 3000
# Counts per gene of the average profile that each type gains, so that none is impossible.
_PSEUDOCOUNT = 0.5
# The variance of a log platform factor, against which a gene's counting noise is weighed.
_FACTOR_VARIANCE = 0.5
_POOLED_STEPS, _ROUNDS = 200, 6
_POOLED_PULL = 0.2
_SPAN_SPOTS = 512


def calibrate(sums: Float64, totals: Float64, sample: sparse.csr_matrix) -> tuple[Float64, Float64]:
    """The types' profiles on the tissue's platform, and each gene's weight in the likelihood.

    `sums` is the reference's types x genes; `totals` and `sample` are the tissue's.

    A gene's platform factor is its total over what the tissue's make-up predicts. The make-up
    comes from the pooled counts, and then from the spots. It is held a little to the former, since
    evenly mixed spots cannot tell a rare type from a platform that misses its markers.
    """
    average = _unit_rows(sums.sum(axis=0))
    reference = _unit_rows(sums + _PSEUDOCOUNT * len(average) * average)
    precision = 1 / (_FACTOR_VARIANCE + 1 / totals + 1 / sums.sum(axis=0))
    pooled = make_up = _pooled_make_up(reference, totals, precision)
    chosen = _telling_genes(_unit_rows(reference * totals / (pooled @ reference)))
    weights = chosen.astype(float)
    for _ in range(_ROUNDS):
        scaled = reference * (totals / (make_up @ reference))
        molecules, misfits = _fit_sample(sample, _unit_rows(scaled), weights)
        found = _unit_rows(molecules / scaled.sum(axis=1))
        make_up = (1 - _POOLED_PULL) * found + _POOLED_PULL * pooled
        # Genes that vary more than the types and counting explain have less say.
        dispersions = 1 + 2 * np.maximum(misfits, 0) / sample.shape[0]
        weights = chosen / np.sqrt(dispersions)
    return _unit_rows(reference * (totals / (make_up @ reference))), weights


def _unit_rows(values: Float64) -> Float64:
    return values / values.sum(axis=-1, keepdims=True)


def _pooled_make_up(reference: Float64, totals: Float64, precision: Float64) -> Float64:
    """The mix of types that leaves the log platform factors with the least variance."""
    n_types, log_totals = len(reference), np.log(totals)
    make_up = np.full(n_types, 1 / n_types)
    for _ in range(_POOLED_STEPS):
        expected = make_up @ reference
        log_factors = log_totals - np.log(expected)
        log_factors -= np.average(log_factors, weights=precision)
        say = precision / expected
        make_up = make_up * np.exp(reference @ (say * log_factors) / (reference @ say))
        make_up = 0.99 * _unit_rows(make_up) + 0.01 / n_types
    return make_up


def _telling_genes(profiles: Float64) -> Bools:
    """Whether each gene is among those that add most to some type's divergence from the rest."""
    mean = profiles.mean(axis=0)
    divergence = xlogy(profiles, profiles / mean) - profiles + mean
    best_rank = np.argsort(np.argsort(-divergence, axis=1), axis=1).min(axis=0)
    return best_rank <= np.sort(best_rank)[:_MOST_GENES][-1]


def _fit_sample(
    sample: sparse.csr_matrix, profiles: Float64, weights: Float64
) -> tuple[Float64, Float64]:
    """The molecules of each type, and the misfit of each gene."""

    def fit(rows: slice) -> tuple[Float64, Float64]:
        molecules, misfit = fit_molecules(sample[rows], profiles, weights)
        return molecules.sum(axis=0, dtype=float), np.ones(len(molecules), np.float32) @ misfit

    molecules, misfits = zip(*map_spans(fit, sample.shape[0], _SPAN_SPOTS), strict=True)
    return np.sum(molecules, axis=0), np.sum(misfits, axis=0)
