import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, silhouette_score

import zonate as zn


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=60))
def test_ari_agrees_with_scikit_learn(pairs):
    truth, labels = np.transpose(pairs)
    assert zn.metrics.ari(truth, labels) == pytest.approx(adjusted_rand_score(truth, labels))


def test_missing_labels_are_left_out():
    truth = pd.Categorical(["a", "a", "b", "b", None, "a"])
    labels = [1, 1, 2, 2, 2, np.nan]
    assert zn.metrics.ari(truth, labels) == zn.metrics.accuracy(truth, labels) == 1


def test_accuracy_matches_labels_one_to_one():
    assert zn.metrics.accuracy([0, 0, 0, 1, 1, 1], list("xxyzzz")) == pytest.approx(5 / 6)


def test_silhouette_skips_unlabelled_rows():
    points = np.random.default_rng(0).normal(size=(90, 3))
    labels = (points[:, 0] > 0).astype(int)
    expected = silhouette_score(points[1:], labels[1:])
    points[0] = np.nan
    assert zn.metrics.silhouette(points, labels) == pytest.approx(expected)


def test_lisi_runs_from_one_to_the_number_of_labels():
    rng = np.random.default_rng(0)
    points = rng.random((3000, 2))
    assert zn.metrics.lisi(points, points[:, 0] > 0.5) < 1.1
    assert 2.7 < zn.metrics.lisi(points * 1e-6, rng.integers(3, size=3000)) <= 3


def test_labels_of_another_length_are_refused():
    with pytest.raises(zn.InputError, match="2 labels for 3 spots"):
        zn.metrics.ari([1, 2, 3], [1, 2])


def test_lisi_of_an_even_sample_is_close_to_that_of_every_spot():
    points = np.random.default_rng(0).random((8000, 2))
    labels = (5 * points[:, 0]).astype(int)
    every = zn.metrics.lisi(points, labels)
    assert zn.metrics.lisi(points, labels, max_spots=2000) == pytest.approx(every, abs=0.005)
