"""The default test: honest p-values, power at every scale, and estimates that mean something."""

import numpy as np
import pytest
from scipy import sparse

from zonate.counts.blocks import Counts
from zonate.genes.copies import find_copies
from zonate.genes.pyramid import typical_spacing


def assert_calibrated(p):
    assert 0.03 < (p.dropna() < 0.05).mean() < 0.068
    assert (p.dropna() < 0.001).mean() < 0.0035


def uneven_depth(positions, rng):
    return np.exp(1.5 * positions[:, 0] + np.sin(9 * positions[:, 1]) / 2) * rng.lognormal(
        0, 0.4, len(positions)
    )


@pytest.mark.parametrize(
    ("depth", "power"), [("total", 1), ("known", 1), ("known", 0.6), ("known", 0)]
)
def test_genes_that_only_follow_depth_are_not_called(depth, power, build, run, rng):
    positions = rng.random((800, 2))
    known = uneven_depth(positions, rng)
    means = np.outer(known**power / (known**power).mean(), np.geomspace(0.015, 5, 4000))
    counts = rng.poisson(means * rng.gamma(3, 1 / 3, means.shape))
    assert_calibrated(run(build(counts, positions, known=known), depth=depth)["pval"])


def test_without_the_correction_depth_is_a_pattern(build, run, rng):
    positions = rng.random((500, 2))
    counts = rng.poisson(np.outer(uneven_depth(positions, rng), np.ones(20)))
    assert run(build(counts, positions), depth=None)["spatially_variable"].all()


def test_rare_genes_are_calibrated_and_rarer_ones_spoil_nothing(build, run, rng):
    counts = rng.poisson(0.006, (2000, 4000)) * rng.geometric(0.7, (2000, 4000))
    genes = run(build(counts, rng.random((2000, 2))))
    assert (genes["qval"].notna() == ((counts > 0).sum(axis=0) >= 10)).all()
    assert_calibrated(genes["pval"])


@pytest.mark.parametrize("period", [0.06, 1.0])
@pytest.mark.parametrize("n_genes", [21, 90])
def test_spatial_genes_do_not_leak_through_the_total(n_genes, period, build, run, rng):
    positions = rng.random((3000, 2))
    spatial = np.arange(n_genes) < n_genes // 3
    means = np.outer(
        uneven_depth(positions, rng), rng.lognormal(-1, 0.7, n_genes) * (1 + 3 * spatial)
    )
    means[np.ix_(positions[:, 1] % period < period / 2, spatial)] *= 6
    called = run(build(rng.poisson(means), positions))["spatially_variable"]
    assert called[spatial].all()
    assert called[~spatial].sum() <= max(0.1 * called.sum(), 1)


def test_fine_patterns_are_found_among_100_000_cells(build, run, rng):
    positions = rng.random((100_000, 2)) * 316
    x, y = positions.T
    means = np.full((100_000, 16), 0.3)
    means[np.abs(y - 150 - 20 * np.sin(x / 40)) < 0.5, 0] = 3  # a layer one cell thick
    means[np.hypot(x % 100 - 50, y % 100 - 50) < 1.5, 1] = 4  # nine spots of seven cells
    means[(x + y) % 6 < 3, 2] = 0.5  # stripes that every coarse node averages away
    genes = run(build(rng.poisson(means), positions))
    assert (genes["qval"][:3] < 1e-6).all()
    assert (genes["length"][:3] < 5).all()
    assert genes["qval"][3:].min() > 0.01


@pytest.mark.parametrize("n_axes", [2, 3])
def test_fraction_and_length_are_recovered(n_axes, build, run, rng):
    positions = rng.random((8000, n_axes)) * 1000
    lengths = np.repeat([15, 40, 100] if n_axes == 2 else [50, 80, 130], 8)
    fractions = np.tile([0.15, 0.6], 12)
    columns = []
    for length, fraction in zip(lengths, fractions, strict=True):
        phases = positions @ rng.normal(size=(n_axes, 150)) / length + rng.uniform(0, 7, 150)
        field = np.cos(phases.astype(np.float32)).sum(axis=1)
        columns.append(
            rng.poisson(50 + field / field.std() * np.sqrt(50 * fraction / (1 - fraction)))
        )
    genes = run(build(np.array(columns).T, positions), depth=None)
    assert np.abs(genes["fraction"] - fractions).mean() < 0.03
    assert np.abs(np.log(genes["length"] / lengths)).mean() < 0.15
    assert genes["score"].is_unique
    assert genes["pval"].min() == 0


@pytest.mark.parametrize("covariates", ["kind", ["kind", "size"]])
def test_covariates_explain_away_their_own_pattern_only(covariates, build, run, rng):
    positions = rng.random((2500, 2))
    kind = (3 * positions[:, 0] + rng.normal(0, 0.6, 2500)).clip(0, 2).round().astype(int)
    size = positions[:, 1] + rng.normal(0, 0.2, 2500)
    means = uneven_depth(positions, rng)[:, None] * rng.lognormal(-1, 0.8, (3, 600))[kind]
    if "size" in covariates:
        means *= np.exp(np.outer(size, rng.normal(0, 0.6, 600)))
    means[np.sin(20 * positions[:, 1]) > 0, :10] *= 2
    adata = build(rng.poisson(means), positions, kind=np.array(list("abc"))[kind], size=size)
    assert run(adata)["spatially_variable"].mean() > 0.8
    genes = run(adata, covariates=covariates)
    assert genes["spatially_variable"][:10].sum() >= 9
    assert (genes["pval"][10:] < 0.05).mean() < 0.065


@pytest.mark.parametrize("kind", ["intensities", "log", "scaled"])
def test_values_other_than_counts_rank_genes_alike(kind, tissue, run):
    expected = run(tissue)["score"]
    values = tissue.X.toarray()
    values *= 1000 / values.sum(axis=1, keepdims=True)
    if kind != "intensities":
        values = np.log1p(values)
    if kind == "scaled":
        values = (values - values.mean(axis=0)) / values.std(axis=0)
    tissue.X = sparse.csr_matrix(values)
    assert np.corrcoef(run(tissue)["score"], expected)[0, 1] > 0.9
    assert tissue.uns["spatial_genes"]["kind"] == kind


@pytest.mark.parametrize("depth", ["total", "umis"])
def test_scaled_values_with_uneven_depth_are_calibrated(depth, build, run, rng):
    positions = rng.random((2000, 2))
    means = np.outer(np.where(positions[:, 0] > 0.5, 3, 0.7), rng.lognormal(-0.5, 1, 300))
    means[positions[:, 1] > 0.5, 0] += 2
    counts = rng.poisson(means * rng.lognormal(0, 0.3, (2000, 1)))
    values = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    genes = run(build(scaled, positions, umis=counts.sum(axis=1)), depth=depth)
    assert genes["spatially_variable"].iloc[0]
    assert genes["spatially_variable"][1:].sum() <= 2
    assert (genes["pval"][1:] < 0.05).mean() < 0.08


@pytest.mark.parametrize(("n_twice", "shift"), [(40, 0), (40, 0.002)])
def test_cells_present_twice_count_once(n_twice, shift, build, run, rng):
    positions, counts = rng.random((2000, 2)), rng.poisson(0.5, (2000, 200))
    once = run(build(counts, positions))
    twice = run(
        build(np.r_[counts, counts[:n_twice]], np.r_[positions, positions[:n_twice] + shift])
    )
    assert (twice["pval"] < 0.05).mean() < 0.08
    assert shift or np.allclose(twice["pval"], once["pval"], atol=1e-3)


def test_neighbours_that_match_by_chance_are_no_copies(rng):
    positions, counts = rng.random((20_000, 2)), rng.poisson(0.3, (20_000, 10)).astype(np.float32)
    spacing = typical_spacing(positions)
    assert find_copies(Counts(counts), positions, spacing).sum() <= 1
    rows = np.r_[:20_000, :400]
    assert find_copies(Counts(counts[rows]), positions[rows], spacing).sum() >= 380
