"""Fit the default method: features, a scale of smoothing, batches, then each level's domains."""

from dataclasses import replace

import numpy as np

from zonate.arrays import Float32, Float64, Ints
from zonate.domains.consensus.ensemble import Member, fit_members, shortlist
from zonate.domains.consensus.features import fit_projection
from zonate.domains.consensus.guided import fit_guided, guided_scales
from zonate.domains.consensus.potts import Potts
from zonate.domains.consensus.predict import Consensus, ConsensusLevel, Sharpening, slice_graphs
from zonate.domains.consensus.sample import LEADING, Sample, choose_spots, smooth_sample
from zonate.domains.consensus.scale import choose_hops, correlogram, scales_around
from zonate.domains.consensus.vote import Ensemble, consensus
from zonate.domains.labelling import Labelling, too_alike
from zonate.domains.shared.alignment import (
    fit_alignment,
    lie_apart,
    need_nudging,
    real_effects,
    unrelated,
)
from zonate.domains.shared.confidence import measure_range, molecules_needed
from zonate.domains.shared.mixture import Points
from zonate.domains.shared.n_domains import candidates, chosen_levels, evidence
from zonate.domains.shared.nesting import barred_domains, choose_parents
from zonate.domains.shared.wilks import Wilks
from zonate.domains.training import Training
from zonate.numerics.products import sum_by_label
from zonate.spatial.smoothing import N_NEIGHBORS, SmoothingGraph

_VIEW_WEIGHTS = [1, 0.5]  # when fits are scored
_COUNTING_FITS = 6
_NUDGING_HOPS = 5
# Sharpening may shrink a domain, but one that keeps less than this of its spots is left as voted.
_LEAST_SURVIVAL = 0.2
_MOST_TRADED = 0.03  # of each of two domains


def fit(training: Training) -> tuple[Consensus, Labelling, Float64 | None]:
    """The predictor, its labels for this tissue, and the evidence if the number was left open."""
    tissue, batches, rng = training.study.tissue, training.study.batches, training.rng
    groups = batches.groups if batches else 0 * tissue.slices
    projection = fit_projection(tissue, training.sample, training.genes, groups, rng)
    graphs = slice_graphs(tissue, N_NEIGHBORS)
    features, effects = projection.apply(tissue, batches)
    known = None if training.guide is None else training.guide.codes
    chosen = choose_spots(graphs, len(features), max(training.numbers or [1]), known, rng)
    scales_at = scales_around if known is None else guided_scales

    width = projection.width
    hops = _hops(training, features[:, :width], graphs)
    sample = smooth_sample(features, width, graphs, chosen, scales_at(hops))
    corrected, alignment = np.square(effects).sum(axis=1), None
    if batches is not None:
        codes = batches.codes[sample.rows]
        effects = real_effects(effects, sample.features[:, :width], codes)
        others = unrelated(effects)
        if apart := lie_apart(sample.smoothed[1][:, :width], codes, others):
            # The batches' differences must not pass for a wide pattern.
            sizes, sums = sum_by_label(sample.features[:, :width], codes, len(batches.names))
            centres = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
            hops = _hops(training, features[:, :width] - centres[batches.codes], graphs)
        if apart or need_nudging(effects, batches.codes):
            reach = hops if apart else min(hops, _NUDGING_HOPS)
            (smoothed,) = smooth_sample(features, width, graphs, chosen, [reach]).smoothed
            alignment = fit_alignment(smoothed, len(projection.views), reach, codes, others, apart)
            corrected = alignment.apply(features, graphs, batches.codes, corrected)
            if apart:
                sample = smooth_sample(features, width, graphs, chosen, scales_at(hops))
            else:  # each batch moved as a whole, and its smoothed features with it
                moved = features[sample.rows] - sample.features
                sample = Sample(
                    sample.rows, features[sample.rows], [x + moved for x in sample.smoothed], width
                )

    if known is None or training.numbers is None:
        (levels, scores), ranged = _fit_levels(training, sample, hops), 2
    else:
        discriminant, usual = fit_guided(sample, known[sample.rows], training.numbers[0], rng)
        levels, scores, ranged = [ConsensusLevel(discriminant, None, usual, None)], None, 1
    scales, needed = scales_at(hops), molecules_needed(tissue.kind, projection.target_total)
    model = Consensus(projection, N_NEIGHBORS, hops, scales, ranged, needed, alignment, levels)

    labelling, moves = model.label(tissue, features, graphs, corrected)
    while known is None and (protected := _block_bad_moves(model, moves)):
        model = protected
        del labelling
        labelling, moves = model.label(tissue, features, graphs, corrected)
    return model, labelling, scores


def _hops(training: Training, features: Float32, graphs: list[SmoothingGraph]) -> float:
    if training.settings.smoothing is not None:
        return training.settings.smoothing
    tissue, depth = training.study.tissue, training.sample.target_total
    correlations = correlogram(tissue.positions, features, [graph.rows for graph in graphs])
    return choose_hops(correlations, molecules_needed(tissue.kind, depth) / depth)


def _fit_levels(
    training: Training, sample: Sample, hops: float
) -> tuple[list[ConsensusLevel], Float64 | None]:
    settings, numbers, rng, scores = training.settings, training.numbers, training.rng, None

    def wilks(n: int) -> Wilks:
        views = [sample.features[:, columns] for columns in sample.leading(n)]
        return Wilks(views, _VIEW_WEIGHTS[: len(views)])

    if numbers is None:
        tried = fit_members(
            sample, candidates(len(sample.rows)), wilks(LEADING), _COUNTING_FITS, rng
        )
        scores = evidence(np.array([np.mean([m.merit for m in members]) for members in tried]))
        numbers = chosen_levels(scores, len(sample.rows))

    columns = np.concatenate(sample.leading(LEADING))
    potts, own = Potts.for_smoothing(hops, columns), Points(sample.features[:, columns])
    levels, labels = [], None
    for k in numbers:
        # k domains differ along fewer than k directions; many more would only add noise.
        (members,) = fit_members(sample, [k], wilks(max(k + 5, 12)), settings.n_fits, rng)
        ensemble, labels, parents = _vote(members, labels)
        sharpening = Sharpening(potts, own.from_labels(labels, k), np.zeros((k, k), bool))
        usual = measure_range(sample.smoothed[-1], labels, k)
        wanted = settings.sharpen and k > 1
        levels.append(ConsensusLevel(ensemble, sharpening if wanted else None, usual, parents))
    return levels, scores


def _vote(members: list[Member], coarse: Ints | None) -> tuple[Ensemble, Ints, Ints | None]:
    """The ensemble, its labels of the sample, and each domain's parent among `coarse`."""
    k = len(members[0].offsets)
    best = max(
        members, key=lambda member: (np.count_nonzero(np.bincount(member.labels)), member.merit)
    )
    for voters in (shortlist(members), [best]):
        ensemble, labels = consensus(voters)
        parents = None
        if coarse is not None:
            parents = choose_parents(labels, k, coarse, coarse.max() + 1)
            ensemble, labels = consensus(voters, labels, barred_domains(parents, coarse))
        if len(np.unique(labels)) == k:
            break
    return ensemble, labels, parents


def _block_bad_moves(model: Consensus, moves: list[Ints]) -> Consensus | None:
    """A model whose sharpening neither wipes out domains nor sorts cells by type, if this one does.

    Moving a border takes spots one way. Domains that trade many hold the same types of cell.
    """
    for i, (level, moved) in enumerate(zip(model.levels, moves, strict=True)):
        before, after = moved.sum(axis=1), moved.sum(axis=0)
        if not before.all():
            raise too_alike(len(before), int(np.count_nonzero(before)))
        large = moved > _MOST_TRADED * before[:, None]
        bad = (large & large.T) | (after < _LEAST_SURVIVAL * before)[:, None]
        np.fill_diagonal(bad, False)
        if level.sharpening and (bad & ~level.sharpening.blocked).any():
            sharpening = replace(level.sharpening, blocked=level.sharpening.blocked | bad)
            levels = list(model.levels)
            levels[i] = replace(level, sharpening=sharpening)
            return replace(model, levels=levels)
    return None
