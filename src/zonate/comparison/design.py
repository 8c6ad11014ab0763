"""The linear models that compare groups of samples. A sample is one donor in one group."""

from dataclasses import dataclass

import numpy as np

from zonate.arrays import Bools, Float64, Ints
from zonate.errors import InputError, Option, listing


@dataclass(frozen=True)
class Model:
    """The last columns of `matrix` give the difference of each of `groups` from the reference."""

    samples: Ints
    matrix: Float64
    groups: Ints
    paired: bool


@dataclass(frozen=True)
class Design:
    """Each sample's group, donor and covariates. Group 0 is the reference."""

    groups: Ints
    donors: Ints
    group_names: list[str]
    covariates: dict[str, Float64]  # each samples x columns

    def models(self, usable: Bools) -> list[Model]:
        """Models for the groups that have two usable samples. Raises if one cannot be estimated."""
        enough = np.bincount(self.groups[usable], minlength=len(self.group_names)) >= 2
        if not enough[0] or enough.sum() < 2:
            return []
        samples = np.flatnonzero(usable & enough[self.groups])
        repeats = self._repeats(samples)
        if (repeats == 1).all() or (repeats == enough.sum()).all():
            return [self._model(samples, paired=bool(repeats[0] > 1))]
        others = np.flatnonzero(enough)[1:]
        return [self._two_groups(samples[np.isin(self.groups[samples], [0, g])]) for g in others]

    def _repeats(self, samples: Ints) -> Ints:
        return np.bincount(self.donors[samples])[self.donors[samples]]

    def _two_groups(self, samples: Ints) -> Model:
        # Ignoring a few pairs errs on the safe side, and keeps the donors that have no pair.
        pairs = samples[self._repeats(samples) == 2]
        paired = len(pairs) >= max(len(samples) / 2, 4)
        return self._model(pairs if paired else samples, paired)

    def _model(self, samples: Ints, paired: bool) -> Model:
        groups = np.unique(self.groups[samples])[1:]
        effects = (self.groups[samples, None] == groups).astype(np.float64)
        donors = self.donors[samples] * paired
        base = (donors[:, None] == np.unique(donors)).astype(np.float64)
        covariates = {name: values[samples] for name, values in self.covariates.items()}
        nuisance = _basis(base, *covariates.values())
        matrix = np.column_stack([nuisance, effects])
        if nuisance.shape[1] > base.shape[1] and matrix.shape[1] >= len(samples):
            raise InputError(
                f"{len(samples)} samples are too few to estimate the groups and "
                f"{listing(covariates)} as well as the spread among donors. Text counts once for "
                "each different value, so store quantities as numbers, or give fewer ",
                Option("covariates", bare=True),
                ".",
            )
        if _basis(matrix).shape[1] < matrix.shape[1]:
            alone = [
                name
                for name, values in covariates.items()
                if _basis(base, values, effects).shape[1]
                < _basis(base, values).shape[1] + len(groups)
            ]
            raise InputError(
                f"The groups are confounded with {listing(alone or covariates)}: no test can tell "
                "their effects apart. Add donors that break the link, or leave it out of ",
                Option("covariates", bare=True),
                ", knowing that any difference found may be due to it.",
            )
        return Model(samples, matrix, groups, paired)


def _basis(*columns: Float64) -> Float64:
    """Orthonormal columns with the same span, so that redundant covariates do no harm."""
    vectors, strengths, _ = np.linalg.svd(np.column_stack(columns), full_matrices=False)
    return vectors[:, strengths > 1e-8 * strengths[0]]
