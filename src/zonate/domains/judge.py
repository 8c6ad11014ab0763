"""Score a partition without labels, by how well it explains the spots' own features."""

from collections.abc import Sequence

import numpy as np

from zonate.domains.mixture import Points
from zonate.numerics.products import sum_by_label


def _directions(features: np.ndarray) -> np.ndarray:
    """Centred features cut to unit length, so that a few extreme spots cannot outweigh the rest."""
    if features.shape[1] <= 2:
        return features
    return features / np.sqrt(np.einsum("ij,ij->i", features, features) + 1e-30)[:, None]


class Judge:
    """Wilks' lambda on unsmoothed features: log(det total spread / det spread within domains).

    With several views of the features, it is their weighted sum.
    """

    def __init__(self, views: Sequence[np.ndarray], weights: Sequence[float]) -> None:
        self.views = [Points(_directions(view - view.mean(axis=0))) for view in views]
        self.weights = np.array(weights)
        self.volumes = np.array([np.linalg.slogdet(v.scatter + v.ridge)[1] for v in self.views])

    def merit(self, labels: np.ndarray, k: int) -> float:
        within = [np.linalg.slogdet(v.from_labels(labels, k).covariance)[1] for v in self.views]
        return float(self.weights @ (self.volumes - within))

    def merges(self, labels: np.ndarray, distinct: np.ndarray, wanted: int) -> np.ndarray:
        """Each label's group, after joining the most alike pairs until `wanted` remain.

        Pairs that are not `distinct` (labels x labels) go first.
        """
        k = len(distinct)
        totals = [sum_by_label(view.rows, labels, k) for view in self.views]
        groups = np.arange(k)
        for left in range(k, wanted, -1):
            members = np.eye(left)[groups].T
            costs = np.zeros((left, left))
            for view, weight, (sizes, sums) in zip(self.views, self.weights, totals, strict=True):
                model = view.maximise(members @ sizes, members @ sums)
                rarity = 1 / model.weights + 1 / model.weights[:, None]
                costs += weight * np.log1p(np.maximum(model.separations(), 0) / rarity)
            costs += costs.max() * (members @ ~distinct @ members.T == 0)
            np.fill_diagonal(costs, np.inf)
            kept, gone = sorted(divmod(int(costs.argmin()), left))
            groups = np.where(groups == gone, kept, groups - (groups > gone))
        return groups
