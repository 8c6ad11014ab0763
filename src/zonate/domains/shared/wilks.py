"""Score a partition without labels, by how well it explains the spots' own features."""

from collections.abc import Sequence

import numpy as np

from zonate.arrays import Bools, Floats, Ints
from zonate.domains.shared.mixture import Points
from zonate.numerics.products import sum_by_label


class Wilks:
    """Minus the log of Wilks' lambda: log(det total covariance / det covariance within domains).

    The features are unsmoothed, so a partition earns nothing by following smoothed noise. With
    several views of them, the merit is a weighted sum.
    """

    def __init__(self, views: Sequence[Floats], weights: Sequence[float] = (1,)) -> None:
        # Each spot is cut to unit length, so that a few extreme spots cannot outweigh the rest.
        views = [view - view.mean(axis=0) for view in views]
        views = [v / (np.linalg.norm(v, axis=1, keepdims=True) + 1e-30) for v in views]
        self.views, self.weights = [Points(view) for view in views], np.array(weights)
        self.volumes = np.array([np.linalg.slogdet(v.scatter + v.ridge)[1] for v in self.views])

    def merit(self, labels: Ints, k: int) -> float:
        within = [np.linalg.slogdet(v.from_labels(labels, k).covariance)[1] for v in self.views]
        return float(self.weights @ (self.volumes - within))

    def merged(self, labels: Ints, alike: Bools, wanted: int) -> Ints:
        """The labels after joining the pairs that cost least merit, until `wanted` remain.

        Pairs that are `alike` (labels x labels) go first.
        """
        k = len(alike)
        totals = [sum_by_label(view.rows, labels, k) for view in self.views]
        groups = np.arange(k)
        for left in range(k, wanted, -1):
            members, costs = np.eye(left)[groups].T, np.zeros((left, left))
            for view, weight, (sizes, sums) in zip(self.views, self.weights, totals, strict=True):
                model = view.m_step(members @ sizes, members @ sums)
                rarity = 1 / model.weights + 1 / model.weights[:, None]
                costs += weight * np.log1p(np.maximum(model.separations(), 0) / rarity)
            costs += costs.max() * (members @ alike @ members.T == 0)
            np.fill_diagonal(costs, np.inf)
            kept, gone = sorted(divmod(int(costs.argmin()), left))
            groups = np.where(groups == gone, kept, groups - (groups > gone))
        return groups[labels]
