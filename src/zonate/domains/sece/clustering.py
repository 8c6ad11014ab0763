"""SECE as a domain method: a shared-covariance mixture on its spatial embedding."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from zonate.arrays import Float32, Float64, Ints
from zonate.domains import sece
from zonate.domains.labelling import (
    Labelling,
    Study,
    check_enough_spots,
    slice_members,
    too_alike,
)
from zonate.domains.sece.correction import Corrector, LatentCorrection
from zonate.domains.sece.partition import choose_mixture, draw_sample
from zonate.domains.shared.confidence import DomainRange, measure_range
from zonate.domains.shared.mixture import Mixture, best_mixture
from zonate.domains.shared.n_domains import candidates, chosen_levels, evidence
from zonate.domains.shared.nesting import barred_domains, choose_parents
from zonate.domains.shared.wilks import Wilks
from zonate.domains.training import Training
from zonate.numerics.products import map_spans
from zonate.records import stored

_COUNTING_STARTS = 4


@dataclass(frozen=True)
class MixtureLevel:
    mixture: Mixture = stored("mixture")
    range: DomainRange = stored("range")
    parents: Ints | None = stored("parents")  # in the level before, if the levels nest

    def posterior(self, spatial: Float32, coarse: Ints | None) -> Float64:
        scores = self.mixture.scores(spatial)
        if (barred := barred_domains(self.parents, coarse)) is not None:
            scores[barred] = -np.inf
        return softmax(scores, axis=1)


@dataclass(frozen=True)
class Sece:
    network: sece.Network = stored("network")
    correction: LatentCorrection = stored("correction")
    levels: list[MixtureLevel] = stored("levels")

    def params(self) -> dict[str, Any]:
        return asdict(self.network.settings)

    def predict(self, study: Study) -> Labelling:
        correct = Corrector(study, self.correction)
        embedded = sece.embed(
            self.network, study.tissue, device=None, features=study.embedding, correct=correct
        )
        return self.label(study, *embedded, correct.corrected)

    def label(
        self, study: Study, rows: Ints, expression: Float32, spatial: Float32, corrected: Float64
    ) -> Labelling:
        blank = np.full((len(study.tissue.slices), spatial.shape[1]), np.nan, np.float32)
        result = Labelling.blank(len(self.levels), blank)
        result.expression[rows], result.spatial[rows] = expression, spatial
        result.corrected = corrected

        def fill(span: slice) -> None:
            labels = None
            for i, level in enumerate(self.levels):
                posterior = level.posterior(spatial[span], labels)
                result.labels[i, rows[span]] = labels = posterior.argmax(axis=1)
                result.confidence[i, rows[span]] = posterior.max(axis=1)

        map_spans(fill, len(rows))
        for own in slice_members(study.tissue, rows):
            for i, level in enumerate(self.levels):
                labels = result.labels[i, own]
                result.confidence[i, own] *= level.range.confidence(result.spatial[own], labels)
        return result


def fit(training: Training) -> tuple[Sece, Labelling, Float64 | None]:
    """The predictor, its labels for this tissue, and the evidence if the number was left open."""
    study, numbers, rng = training.study, training.numbers, training.rng
    tissue, settings = study.tissue, training.settings
    training.sample.values.clear()
    if study.embedding is None:
        check_enough_spots(int((tissue.summary.spot_totals >= settings.min_counts).sum()), numbers)
    correct = Corrector(study, None)
    options: dict[str, Any] = {"device": training.device, "features": study.embedding}
    network = sece.fit(tissue, settings, seed=int(rng.integers(2**31)), correct=correct, **options)
    rows, expression, spatial = sece.embed(network, tissue, correct=correct, **options)
    check_enough_spots(len(rows), numbers)
    drawn = draw_sample(spatial, tissue.positions[rows], tissue.slices[rows], rng)
    points, scores = spatial[drawn.rows], None
    if numbers is None:
        wilks = Wilks([expression[drawn.rows]])
        tried = [
            best_mixture(points, k, rng, starts=_COUNTING_STARTS) for k in candidates(len(points))
        ]
        scores = evidence(np.array([wilks.merit(m.assign(points), len(m.weights)) for m in tried]))
        numbers = chosen_levels(scores, len(points))
    levels: list[MixtureLevel] = []
    coarse: Ints | None = None
    for k in numbers:
        mixture = choose_mixture(drawn, k, rng)
        labels = mixture.assign(points)
        parents = None if coarse is None else choose_parents(labels, k, coarse, coarse.max() + 1)
        levels.append(MixtureLevel(mixture, measure_range(points, labels, k), parents))
        coarse = levels[-1].posterior(points, coarse).argmax(axis=1)
        if (n_found := len(np.unique(coarse))) < k:
            raise too_alike(k, n_found)
    assert correct.correction is not None
    model = Sece(network, correct.correction, levels)
    return model, model.label(study, rows, expression, spatial, correct.corrected), scores
