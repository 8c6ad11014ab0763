"""Choose the number of domains from how the merit of a partition grows with it."""

import numpy as np

from zonate.arrays import Float64

MOST_TRIED = 24
_SPOTS_PER_DOMAIN = 15
_WORTH = 5.5
_LEAST_GAIN = 0.05  # of the largest gain


def candidates(n_spots: int) -> list[int]:
    most = np.clip(n_spots // _SPOTS_PER_DOMAIN, min(8, n_spots), MOST_TRIED)
    return list(range(1, int(most) + 1))


def evidence(merits: Float64) -> Float64:
    """A score for 1, 2, ... domains, given the merit of each. The highest is chosen.

    Any split adds some merit. The last few tried show how much an arbitrary one adds, and a
    domain has to add several times that.
    """
    gains = np.diff(merits)
    arbitrary = gains[-max(len(gains) // 4, 1) :].mean()
    cost = max(_WORTH * arbitrary, _LEAST_GAIN * gains.max())
    # The first split is free: the number is only chosen for tissue that has spatial structure.
    return merits - cost * np.maximum(np.arange(len(merits)) - 1, 0)


def chosen_levels(scores: Float64, n_spots: int) -> list[int]:
    """The best number and, if there are spots enough, a finer level with twice as many."""
    k = int(scores.argmax()) + 1
    return [k, 2 * k] if k <= n_spots / (2 * _SPOTS_PER_DOMAIN) else [k]
