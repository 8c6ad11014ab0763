import pytest

import zonate as zn


@pytest.fixture
def small():
    return zn.datasets.simulate(400, 60, 3, effect=3, rng=2)
