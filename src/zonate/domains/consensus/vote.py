"""Turn several fits into one partition, as a rule that can label any spot."""

from dataclasses import dataclass

import numpy as np

from zonate.domains.consensus.pool import Fit
from zonate.numerics.jit import kernel
from zonate.numerics.products import map_spans

_STARTS, _STEPS = 3, 15
_SMALL_SHARE, _MOST_WEIGHT = 0.04, 40


@dataclass(frozen=True)
class Ballot:
    """Each fit puts a spot in one of its components, which then votes for every domain."""

    rungs: np.ndarray  # fits
    slopes: np.ndarray  # fits x components x features
    offsets: np.ndarray  # fits x components
    votes: np.ndarray  # fits x components x (a score for each domain, then a chance of each)

    @property
    def k(self) -> int:
        return self.offsets.shape[1]

    def count(self, rung: int, features: np.ndarray, shift: np.ndarray, tally: np.ndarray) -> None:
        """Add to `tally` (spots x 2k) the votes of the fits that read this smoothing."""
        mine = self.rungs == rung
        slopes = self.slopes[mine].reshape(-1, features.shape[1])
        offsets, votes = self.offsets[mine] - self.slopes[mine] @ shift, self.votes[mine]

        def add(rows: slice) -> None:
            _add_votes(features[rows] @ slopes.T, offsets, votes, tally[rows])

        map_spans(add, len(features), 4096)


def agree(fits: list[Fit]) -> tuple[Ballot, np.ndarray]:
    """The partition nearest to all the fits: k-means on the spots' patterns of labels."""
    k, labels = len(fits[0].offsets), np.array([fit.labels for fit in fits])
    starts = sorted(labels, key=lambda start: -_fitness(_overlaps(labels, start, k)))
    outcomes = [_settle(labels, start, k) for start in starts[:_STARTS]]
    overlaps, settled = max(outcomes, key=lambda outcome: _fitness(outcome[0]))
    chances = overlaps / np.maximum(overlaps.sum(axis=2, keepdims=True), 1)
    votes = np.concatenate([_scores(overlaps), chances], axis=2) / len(fits)
    slopes, offsets = np.array([f.slopes for f in fits]), np.array([f.offsets for f in fits])
    arrays = (array.astype(np.float32) for array in (slopes, offsets, votes))
    return Ballot(np.array([fit.rung for fit in fits]), *arrays), settled


def _overlaps(labels: np.ndarray, domains: np.ndarray, k: int) -> np.ndarray:
    """Fits x components x domains: the number of spots in both."""
    pairs = labels.astype(np.int32) * k + domains
    return np.array([np.bincount(row, minlength=k * k).reshape(k, k) for row in pairs])


def _weights(overlaps: np.ndarray) -> np.ndarray:
    """Small components count for more, or a rare domain that few fits find would be outvoted."""
    shares = overlaps.sum(axis=2, keepdims=True) / overlaps[0].sum()
    return np.maximum(1 / (shares / _SMALL_SHARE + 1 / _MOST_WEIGHT), 1)


def _fitness(overlaps: np.ndarray) -> float:
    sizes = np.maximum(overlaps[0].sum(axis=0), 1)
    return float((_weights(overlaps) * np.square(overlaps) / sizes).sum())


def _scores(overlaps: np.ndarray) -> np.ndarray:
    """Summed over the fits, this is highest for the domain whose mean pattern is nearest."""
    sizes = overlaps[0].sum(axis=0)
    centres = overlaps / np.maximum(sizes, 1)
    weighted = _weights(overlaps) * centres
    lengths = (weighted * centres).sum(axis=1, keepdims=True)
    return weighted - 0.5 * lengths - _MOST_WEIGHT * (sizes == 0)


def _settle(labels: np.ndarray, domains: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    moved = domains
    for _ in range(_STEPS):
        domains, overlaps = moved, _overlaps(labels, moved, k)
        tables = _scores(overlaps).astype(np.float32)
        tally = np.zeros((len(domains), k), np.float32)
        for table, row in zip(tables, labels, strict=True):
            tally += table.take(row, axis=0)
        moved = tally.argmax(axis=1)
        if np.array_equal(moved, domains):
            break
    return overlaps, moved


@kernel
def _add_votes(
    scores: np.ndarray, offsets: np.ndarray, votes: np.ndarray, tally: np.ndarray
) -> None:
    n_fits, k = offsets.shape
    for row in range(len(scores)):
        for fit in range(n_fits):
            best, top = 0, np.float32(-np.inf)
            for j in range(k):
                score = scores[row, fit * k + j] + offsets[fit, j]
                best = j if score > top else best
                top = max(score, top)
            for column in range(2 * k):
                tally[row, column] += votes[fit, best, column]
