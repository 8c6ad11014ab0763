"""Turn several fits into one partition, as a rule that can label any spot."""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Bools, Float32, Float64, Ints
from zonate.domains.consensus.ensemble import Member
from zonate.numerics.jit import kernel
from zonate.numerics.products import map_spans
from zonate.records import stored

_STARTS, _STEPS = 3, 15
_SMALL_SHARE, _MOST_WEIGHT = 0.04, 40


@dataclass(frozen=True)
class Ensemble:
    """Each member puts a spot in one of its components, which then votes for every domain."""

    scales: Ints = stored("scales")  # the one that each member reads
    slopes: Float32 = stored("slopes")  # members x components x features
    offsets: Float32 = stored("offsets")  # members x components
    # Members x components x (a score for each domain, then a chance of each).
    votes: Float32 = stored("votes")

    @property
    def n_domains(self) -> int:
        return self.votes.shape[2] // 2

    def vote(self, scale: int, features: Float32, tally: Float32) -> None:
        """Add to `tally` the votes of the members that read this scale."""
        mine = self.scales == scale
        slopes = self.slopes[mine].reshape(-1, features.shape[1])
        offsets, votes = self.offsets[mine], self.votes[mine]

        def add(rows: slice) -> None:
            _add_votes(features[rows] @ slopes.T, offsets, votes, tally[rows])

        map_spans(add, len(features), 4096)

    def count(self, tally: Float32) -> tuple[Float32, Float32]:
        """Each spot's score for each domain, and its chance of each."""
        return tally[:, : self.n_domains], tally[:, self.n_domains :]


def consensus(
    members: list[Member], start: Ints | None = None, barred: Bools | None = None
) -> tuple[Ensemble, Ints]:
    """The partition nearest to all the members: k-means on the spots' patterns of labels.

    `barred` (spots x domains) keeps spots out of domains.
    """
    k, labels = len(members[0].offsets), np.array([member.labels for member in members])
    if start is None:
        starts = sorted(labels, key=lambda own: -_fitness(_overlaps(labels, own, k)))[:_STARTS]
    else:
        starts = [start]
    outcomes = [_lloyd(labels, own, k, barred) for own in starts]
    overlaps, settled = max(outcomes, key=lambda outcome: _fitness(outcome[0]))
    chances = overlaps / np.maximum(overlaps.sum(axis=2, keepdims=True), 1)
    votes = np.concatenate([_scores(overlaps), chances], axis=2) / len(members)
    slopes, offsets = [m.slopes for m in members], [m.offsets for m in members]
    arrays = (np.array(array, np.float32) for array in (slopes, offsets, votes))
    return Ensemble(np.array([member.scale for member in members]), *arrays), settled


def _overlaps(labels: Ints, domains: Ints, k: int) -> Ints:
    """Members x components x domains: the number of spots in both."""
    return np.array([np.bincount(row * k + domains, None, k * k).reshape(k, k) for row in labels])


def _weights(overlaps: Ints) -> Float64:
    """Small components count for more, or a rare domain that few fits find would be outvoted."""
    shares = overlaps.sum(axis=2, keepdims=True) / overlaps[0].sum()
    return np.maximum(1 / (shares / _SMALL_SHARE + 1 / _MOST_WEIGHT), 1)


def _fitness(overlaps: Ints) -> float:
    sizes = np.maximum(overlaps[0].sum(axis=0), 1)
    return float((_weights(overlaps) * np.square(overlaps) / sizes).sum())


def _scores(overlaps: Ints) -> Float64:
    """Summed over the members, this is highest for the domain whose mean pattern is nearest."""
    sizes = overlaps[0].sum(axis=0)
    centres = overlaps / np.maximum(sizes, 1)
    weighted = _weights(overlaps) * centres
    lengths = (weighted * centres).sum(axis=1, keepdims=True)
    return weighted - 0.5 * lengths - _MOST_WEIGHT * (sizes == 0)


def _lloyd(labels: Ints, domains: Ints, k: int, barred: Bools | None) -> tuple[Ints, Ints]:
    moved = domains
    for _ in range(_STEPS):
        domains, overlaps = moved, _overlaps(labels, moved, k)
        tally = np.zeros((len(domains), k), np.float32)
        if barred is not None:
            tally[barred] = -np.inf
        for table, row in zip(_scores(overlaps).astype(np.float32), labels, strict=True):
            tally += table.take(row, axis=0)
        moved = tally.argmax(axis=1)
        if np.array_equal(moved, domains):
            break
    return overlaps, moved


@kernel
def _add_votes(scores: Float32, offsets: Float32, votes: Float32, tally: Float32) -> None:
    n_members, k = offsets.shape
    for row in range(len(scores)):
        for member in range(n_members):
            best, top = 0, np.float32(-np.inf)
            for j in range(k):
                score = scores[row, member * k + j] + offsets[member, j]
                best = j if score > top else best
                top = max(score, top)
            for column in range(tally.shape[1]):
                tally[row, column] += votes[member, best, column]
