"""Scoring, voting, sharpening and the other steps, each on its own."""

import numpy as np
import pytest

from zonate.domains.consensus.depth import DEPTHS, poisson_means
from zonate.domains.consensus.ensemble import Member, shortlist
from zonate.domains.consensus.potts import Potts
from zonate.domains.consensus.vote import consensus
from zonate.domains.shared.batch_effect import BatchEffect
from zonate.domains.shared.harmony import fit_harmony
from zonate.domains.shared.mixture import Points
from zonate.domains.shared.wilks import Wilks
from zonate.metrics import ari
from zonate.spatial.smoothing import build_graph

TRUTH = np.arange(900) // 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def features(rng):
    return (3 * np.eye(5)[TRUTH] + rng.standard_normal((900, 5))).astype(np.float32)


def member(labels, merit=1.0, scale=0, alike=False):
    return Member(scale, np.zeros((3, 1)), np.zeros(3), labels, merit, np.full((3, 3), alike))


def test_the_merit_is_minus_log_wilks_lambda(features, rng):
    unit = features - features.mean(axis=0)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    within = np.mean([np.cov(unit[j == TRUTH].T, bias=True) for j in range(3)], axis=0)
    expected = np.log(np.linalg.det(np.cov(unit.T, bias=True)) / np.linalg.det(within))
    wilks = Wilks([features])
    assert wilks.merit(TRUTH, 3) == pytest.approx(expected, rel=1e-3)
    assert wilks.merit(rng.permutation(TRUTH), 3) < 0.05


def test_merging_joins_the_halves_of_one_domain(features):
    split = np.where(np.arange(900) < 150, 3, TRUTH)
    assert ari(TRUTH, Wilks([features]).merged(split, np.zeros((4, 4), bool), 3)) == 1


def test_the_vote_is_better_than_any_voter(rng):
    noisy = [np.where(rng.random(900) < 0.2, rng.integers(3, size=900), TRUTH) for _ in range(9)]
    voters = [member(rng.permutation(3)[labels]) for labels in noisy]
    assert max(ari(TRUTH, labels) for labels in noisy) < 0.7
    assert ari(TRUTH, consensus(voters)[1]) > 0.98


def test_the_shortlist_keeps_each_scale_s_best_distinct_fit():
    fits = [
        member(TRUTH, merit + 10 * scale, scale, merit == 3)
        for scale in (0, 1)
        for merit in (1, 2, 3)
    ]
    assert sorted(fit.merit for fit in shortlist(fits)) == [2, 12]


def test_sharpening_moves_a_border_back_and_keeps_no_stray_cell(features):
    positions = np.column_stack(np.divmod(np.arange(900), 15)).astype(float)
    graph = build_graph(positions, np.arange(900), reorder=False)
    blurred = np.minimum((np.arange(900) + 30) // 300, 2)
    features[100] = [0, 0, 50, 0, 0]
    domains = Points(features).from_labels(blurred, 3)
    sharpened = Potts.for_smoothing(4, np.arange(5)).sharpen(blurred, features, domains, graph)
    assert (sharpened == TRUTH).mean() > 0.99 > (blurred == TRUTH).mean()
    assert sharpened[100] == 0


@pytest.mark.parametrize("row", [6, 14, 24])
def test_the_depth_curve_is_the_mean_of_poisson_counts(rng, row):
    shares = np.array([1e-3, 1e-2, 0.2])
    counts = rng.poisson(shares * DEPTHS[row], (400_000, 3))
    simulated = np.log1p(counts * 500 / DEPTHS[row]).mean(axis=0)
    assert poisson_means(shares, 500)[row] == pytest.approx(simulated, rel=0.05)


def test_a_batch_effect_is_told_from_a_difference_in_tissue(rng):
    axes = rng.standard_normal((300, 4)).astype(np.float32)
    tissue, technical = axes @ rng.standard_normal(4), 0.3 * rng.standard_normal(300)
    model = BatchEffect(np.ones(300, np.float32), axes)
    none, found = model.estimate(np.array([tissue, tissue + technical]), np.array([1000, 1000]))
    assert np.abs(none).max() < 0.01
    assert np.corrcoef(found, technical)[0, 1] > 0.97


def test_harmony_moves_each_kind_of_niche_its_own_way(rng):
    kinds = 4 * np.eye(4)[np.arange(32) % 2] - [2, 2, 0, 0]
    own_way = np.outer(np.arange(32) % 2, [0, 0, 0.8, 0])
    batches = [kinds + sign * own_way + 0.2 * rng.standard_normal((32, 4)) for sign in (1, -1)]
    weights = np.full(32, 1 / 32)
    harmony = fit_harmony(batches, [weights, weights])
    first, second = (niches - harmony.offsets(niches, weights) for niches in batches)
    assert np.abs((first - second)[1::2].mean(axis=0)).max() < 0.5
    assert np.abs((first - batches[0])[::2].mean(axis=0)).max() < 0.3
