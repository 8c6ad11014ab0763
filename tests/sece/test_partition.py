import numpy as np
import pytest

import zonate as zn
from zonate.domains.sece.partition import choose_mixture, draw_sample


def divide(x, positions, slices, k, seed=0):
    rng = np.random.default_rng(seed)
    return choose_mixture(draw_sample(x.astype(np.float32), positions, slices, rng), k, rng).assign(
        x
    )


@pytest.mark.parametrize("seed", range(3))
def test_scattered_extreme_spots_do_not_take_a_domain(seed):
    rng = np.random.default_rng(seed)
    positions, x = rng.random((3000, 2)), rng.normal(size=(3000, 8))
    halves = positions[:, 0] > 0.5
    x[:, 0] += 4 * halves
    x[:, 1] += 10 * (rng.random(3000) < 0.05)
    assert zn.metrics.ari(halves, divide(x, positions, np.zeros(3000, int), 2, seed)) > 0.85


def test_partners_are_of_the_same_slice_however_small():
    rng = np.random.default_rng(0)
    slices = rng.permutation(np.repeat([0, 2, 3], [200, 5, 1]))
    sample = draw_sample(np.c_[slices].astype(np.float32), rng.random((206, 2)), slices, rng)
    assert (sample.values[sample.pairs, 0] == slices[:, None]).all()


def test_domains_with_no_spatial_order_are_still_found():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=900)
    x = rng.normal(size=(900, 8)) + 8 * np.eye(8)[groups]
    assert zn.metrics.ari(groups, divide(x, rng.random((900, 2)), np.zeros(900, int), 3)) > 0.99
