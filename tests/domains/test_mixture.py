import numpy as np
import pytest
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from zonate.domains.shared.mixture import Points, best_mixture, kmeans, refine


@pytest.fixture
def blobs():
    rng = np.random.default_rng(0)
    x = 2 * rng.normal(size=(4, 5))[rng.integers(4, size=700)] + rng.normal(size=(700, 5))
    return x @ rng.normal(size=(5, 5)) + 100


def test_em_agrees_with_scikit_learn(blobs):
    points = Points(blobs)
    start = kmeans(points, 4, np.random.default_rng(0))
    ours = refine(points, start, tolerance=-np.inf, max_steps=30)
    theirs = GaussianMixture(
        4,
        covariance_type="tied",
        tol=1e-9,
        weights_init=ours.weights,
        means_init=ours.means,
        precisions_init=np.linalg.inv(ours.covariance),
    ).fit(blobs)
    assert ours.log_likelihood == pytest.approx(theirs.score(blobs), abs=2e-3)
    assert np.abs(softmax(ours.scores(blobs), axis=1) - theirs.predict_proba(blobs)).mean() < 1e-3


def test_the_likelihood_never_falls(blobs):
    points = Points(blobs)
    start = kmeans(points, 6, np.random.default_rng(1))
    path = [refine(points, start, tolerance=-np.inf, max_steps=n).log_likelihood for n in range(15)]
    assert np.diff(path).min() > -1e-4
    assert path[-1] > path[0]


def test_a_singular_covariance_is_no_obstacle():
    groups = np.repeat([0.0, 1, 2], 30)
    x = np.column_stack([groups, 2 * groups, np.ones(90)])
    labels = best_mixture(x, 3, np.random.default_rng(0)).assign(x).reshape(3, 30)
    assert sorted(labels[:, 0]) == [0, 1, 2]
    assert (labels == labels[:, :1]).all()


@pytest.mark.parametrize("name", ["dlpfc_151673", "starmap_cortex", "starmap_mpfc_BZ5"])
def test_the_likelihood_reaches_mclust(real_data, name):
    reference = np.load(real_data / "reference" / f"mclust_{name}.npz")
    fit = best_mixture(reference["X"], int(reference["k"]), np.random.default_rng(0))
    assert fit.log_likelihood * len(reference["X"]) > 0.998 * reference["loglik"]
