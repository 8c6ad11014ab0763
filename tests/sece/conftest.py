import numpy as np
import pytest

import zonate as zn
from zonate.domains import sece
from zonate.domains.sece.partition import choose_mixture, draw_sample
from zonate.inputs import read_tissue


@pytest.fixture(scope="session")
def run():
    """Fit and embed an AnnData object, briefly unless told otherwise."""

    def run(adata, *, seed=0, features=None, correct=None, library_key=None, **settings):
        tissue, _ = read_tissue(adata, library_key=library_key)
        settings = {"autoencoder_epochs": 10, "attention_epochs": 10, **settings}
        options = {"device": "cpu", "features": features, "correct": correct}
        network = sece.fit(tissue, sece.SeceSettings(**settings), seed=seed, **options)
        return network, *sece.embed(network, tissue, **options)

    return run


@pytest.fixture(scope="session")
def score():
    """The ARI of an embedding's clusters against the simulated domains."""

    def score(adata, rows, embedding):
        truth = adata.obs["true_domain"].iloc[rows]
        rng, positions = np.random.default_rng(0), adata.obsm["spatial"][rows]
        sample = draw_sample(embedding, positions, np.zeros(len(rows), int), rng)
        mixture = choose_mixture(sample, truth.nunique(), rng)
        return zn.metrics.ari(truth, mixture.assign(embedding))

    return score


@pytest.fixture
def small():
    return zn.datasets.simulate(400, 60, 3, rng=2)
