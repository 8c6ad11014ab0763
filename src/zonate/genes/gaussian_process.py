"""SOMDE's Gaussian process, y ~ N(mean, s² (K + δ I)), fitted to many genes at once."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from zonate.arrays import Float64, Floats
from zonate.genes.evidence import Evidence, log_gamma_tail
from zonate.genes.geometry import spread_evenly
from zonate.genes.spectra import EXACT_NODES, Spectrum, kernel_spectrum
from zonate.runtime.parallel import map_threads
from zonate.runtime.progress import track

N_LENGTHS = 10
_LOG_DELTAS = np.linspace(-10, 20, 76)


def kernel_spectra(points: Float64, exact_nodes: int = EXACT_NODES) -> list[Spectrum]:
    """Kernels from half the smallest distance between nodes to twice the largest."""
    gaps = KDTree(points).query(points, 2)[0][:, 1]
    widest = pdist(points[spread_evenly(len(points), EXACT_NODES)]).max()
    lengths = np.geomspace(gaps[gaps > 1e-9 * widest].min() / 2, 2 * widest, N_LENGTHS)
    spectra = map_threads(kernel_spectrum, ((points, length, exact_nodes) for length in lengths))
    return list(track(spectra, "Preparing kernels", N_LENGTHS))


def likelihood_ratios(values: Floats, spectra: list[Spectrum]) -> Evidence:
    """Each column's best Gaussian process against independent noise. `values` is nodes x genes."""
    centred = values - values.mean(axis=0, dtype=np.float64)
    norms = np.linalg.norm(centred, axis=0)
    varies = norms > 1e-5 * np.linalg.norm(values, axis=0)
    unit = (centred / np.where(varies, norms, np.inf)).astype(np.float32)
    ratios, fractions = np.array([_fit(unit, spectrum) for spectrum in spectra]).swapaxes(0, 1)
    best = ratios.argmax(axis=0), np.arange(values.shape[1])
    ratio = np.maximum(ratios[best], 0) * varies
    lengths = np.array([spectrum.length for spectrum in spectra])
    # As published, the ratio is compared with chi-square(1) without being doubled.
    log_p = log_gamma_tail(0.5, ratio / 2)
    return Evidence(
        ratio, log_p, fractions[best] * varies, np.where(varies, lengths[best[0]], np.nan)
    )


def _fit(unit: Floats, spectrum: Spectrum) -> tuple[Floats, Floats]:
    """The log-likelihood ratio and spatial fraction at the best δ, for centred unit columns."""
    n = len(unit)
    projected = spectrum.project(unit).astype(np.float64)
    ones = spectrum.project(np.ones((n, 1), np.float32))[:, 0].astype(np.float64)
    # (I + K/δ)^-1 damps each eigenvector, and leaves what lies outside them all as it is.
    signal = spectrum.values * np.exp(-_LOG_DELTAS)[:, None]
    damping = 1 / (1 + signal)

    def product(terms: Floats, plain: float) -> Floats:
        outside = plain - terms.sum(axis=0) if len(spectrum.values) < n else 0
        return damping @ terms + outside

    ones_ones = np.maximum(product(ones[:, None] ** 2, n), 1e-6 * n)
    left = product(projected**2, 1) - product(ones[:, None] * projected, 0) ** 2 / ones_ones
    ratios = -0.5 * (n * np.log(np.maximum(left, 1e-7)) + np.log1p(signal).sum(axis=1)[:, None])
    ratio, log_delta = _peak(ratios)
    spread = max(spectrum.values.sum() - spectrum.values @ ones**2 / n, 0) / (n - 1)
    return ratio, spread / (spread + np.exp(log_delta))


def _peak(ratios: Floats) -> tuple[Floats, Floats]:
    """The height and place of each column's maximum, refined by a parabola."""
    top = ratios.argmax(axis=0)
    middle = np.clip(top, 1, len(ratios) - 2)
    before, at, after = np.take_along_axis(ratios, middle + np.c_[-1, 0, 1].T, axis=0)
    slope, bend = (after - before) / 2, np.maximum(2 * at - before - after, 1e-12)
    shift = np.where(top == middle, slope / bend, 0)
    step = _LOG_DELTAS[1] - _LOG_DELTAS[0]
    return ratios.max(axis=0) + slope * shift / 2, _LOG_DELTAS[top] + step * shift
