from pathlib import Path

import pytest
from hypothesis import settings

import zonate as zn

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("the real tissues are not in ../shared/data")
    return REAL_DATA


@pytest.fixture(scope="session")
def _simulated():
    return zn.datasets.simulate(1500, 120, 4, rng=1)


@pytest.fixture
def tissue(_simulated):
    """A small simulated slice with four domains, safe to change."""
    return _simulated.copy()


@pytest.fixture(scope="session")
def score():
    def ari(adata, key="domain"):
        return zn.metrics.ari(adata.obs["true_domain"], adata.obs[key])

    return ari


@pytest.fixture(params=["consensus", "sece"])
def method(request):
    """Options for each method, with SECE's training cut short."""
    if request.param == "sece":
        return {"method": "sece", "autoencoder_epochs": 15, "attention_epochs": 20}
    return {}
