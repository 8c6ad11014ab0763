"""The likeliest shares of known profiles in each spot's counts, by accelerated EM."""

import numpy as np
from scipy import sparse

from zonate.arrays import Float32, Floats, Ints
from zonate.numerics.jit import kernel

_MOST_STEPS = 60
_TOLERANCE = 1e-3  # on a step's largest change in a share
_LEAST_SHARE = 1e-8  # keeps subnormal numbers out


def fit_molecules(
    block: sparse.csr_matrix, profiles: Floats, weights: Floats
) -> tuple[Float32, sparse.csr_matrix]:
    """Spots x types of molecules, and each count's part in the misfit.

    The molecules maximise sum(weight x (count x log(mean) - mean)), where mean = molecules @
    profiles, and `profiles` is positive for every gene with a weight.

    The misfit of a count x is x (log x - E log(1 + Y)), with Y Poisson at the fitted mean. It
    averages zero if the model is right, at any depth, and tends to half the deviance.
    """
    n_types, masses = len(profiles), profiles @ weights
    # The kernel takes four types at a time.
    by_gene = np.zeros((profiles.shape[1], n_types + -n_types % 4), np.float32)
    by_gene[:, :n_types] = (profiles / masses[:, None]).T
    weighted, misfit = _em(
        block.data, block.indices, block.indptr, weights.astype(np.float32), by_gene
    )
    np.log(misfit, out=misfit)
    misfit *= block.data
    molecules = np.divide(weighted[:, :n_types], masses, dtype=np.float32)
    return molecules, sparse.csr_matrix((misfit, block.indices, block.indptr), block.shape)


@kernel
def _em(
    data: Float32, indices: Ints, indptr: Ints, weights: Float32, by_gene: Float32
) -> tuple[Float32, Float32]:
    """Each type's weighted counts, and x / exp(E log(1 + Y)) for each entry."""
    n_genes, k = by_gene.shape
    result, surprises = np.zeros((len(indptr) - 1, k), np.float32), np.ones(len(data), np.float32)
    # One spot's genes, packed so that its steps run in the processor's cache.
    packed = np.empty(k * n_genes, np.float32)
    counts, ratios = np.empty(n_genes, np.float32), np.empty(n_genes, np.float32)
    genes, entries = np.empty(n_genes, np.uint32), np.empty(n_genes, np.uint32)
    ahead, gains = np.empty(k, np.float32), np.empty(k, np.float32)
    for row in range(len(result)):
        n, total = 0, np.float32(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene = np.uint32(indices[entry])
            count = data[entry] * weights[gene]
            slot = np.uint32(n)
            genes[slot], entries[slot], counts[slot] = gene, entry, count
            total += count
            n += count > 0
        if n == 0:
            continue
        own, shares = packed[: k * n].reshape(k, n), result[row]
        for t in range(0, k, 4):
            a, b, c, d = own[t], own[t + 1], own[t + 2], own[t + 3]
            for i in range(n):
                gene = genes[i]
                a[i], b[i] = by_gene[gene, np.uint32(t)], by_gene[gene, np.uint32(t + 1)]
                c[i], d[i] = by_gene[gene, np.uint32(t + 2)], by_gene[gene, np.uint32(t + 3)]
        for t in range(k):
            shares[t] = ahead[t] = 1 / k
        for step in range(_MOST_STEPS):
            _score(own, counts, ahead, ratios, gains)
            # Nesterov's momentum, on ratios, so that shares stay positive.
            momentum, change = np.float32(step / (step + 3)), np.float32(0)
            for t in range(k):
                new = max(ahead[t] * gains[t] / total, np.float32(_LEAST_SHARE))
                change = max(change, abs(new - shares[t]))
                ahead[t] = new * (1 + momentum * (min(new / shares[t], np.float32(2)) - 1))
                shares[t] = new
            if change < _TOLERANCE:
                break
        _score(own, counts, shares, ratios, gains)
        for i in range(n):
            ratios[i] = _typical_count(total * counts[i] / ratios[i])
        for i in range(n):
            surprises[entries[i]] = data[entries[i]] / ratios[i]
        for t in range(k):
            shares[t] *= total
    return result, surprises


@kernel
def _typical_count(mean: np.float32) -> np.float32:
    """exp(E log(1 + Y)) for a Poisson Y, to within 0.5%."""
    half = np.float32(0.5)
    return mean + half + half / (np.float32(1) + mean * (np.float32(0.61) + np.float32(0.2) * mean))


@kernel
def _score(own: Float32, counts: Float32, shares: Float32, ratios: Float32, gains: Float32) -> None:
    """Fill `gains` with own @ (counts / (shares @ own))."""
    k, n = own.shape
    for i in range(n):
        ratios[i] = 0
    for t in range(0, k, 4):
        a, b, c, d = own[t], own[t + 1], own[t + 2], own[t + 3]
        p, q, r, s = shares[t], shares[t + 1], shares[t + 2], shares[t + 3]
        for i in range(n):
            ratios[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]
    for i in range(n):
        ratios[i] = counts[i] / ratios[i]
    for t in range(0, k, 4):
        a, b, c, d = own[t], own[t + 1], own[t + 2], own[t + 3]
        p = q = r = s = np.float32(0)
        for i in range(n):
            p += a[i] * ratios[i]
            q += b[i] * ratios[i]
            r += c[i] * ratios[i]
            s += d[i] * ratios[i]
        gains[t], gains[t + 1], gains[t + 2], gains[t + 3] = p, q, r, s
