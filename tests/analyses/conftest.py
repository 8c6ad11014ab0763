import matplotlib
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from matplotlib import pyplot

import zonate as zn

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def labelled(tissue):
    """The simulated slice, with its true domains as the result."""
    tissue.obs["domain"] = tissue.obs["true_domain"]
    return tissue


@pytest.fixture
def stripes():
    """A 40 x 20 grid in four upright stripes, whose embedding is a noisy arc from left to right."""
    random = np.random.default_rng(0)
    x, y = np.indices((40, 20)).reshape(2, -1)
    arc = np.column_stack([np.cos(x / 9), np.sin(x / 9), 0 * x])
    return AnnData(
        obs=pd.DataFrame(
            {"domain": pd.Categorical.from_codes(x // 10, list("abcd"))},
            index=[f"spot{i}" for i in range(len(x))],
        ),
        obsm={
            "spatial": np.column_stack([x, y]).astype(float),
            "X_niche": arc + 0.06 * random.standard_normal(arc.shape),
        },
    )


@pytest.fixture(scope="session")
def _analysed():
    adata = zn.datasets.simulate(1600, 120, 4, n_slices=2, rng=2)
    zn.tl.spatial_genes(adata)
    zn.tl.gene_patterns(adata)
    zn.tl.domains(adata)
    zn.tl.markers(adata)
    zn.tl.borders(adata)
    zn.tl.composition(adata, types="true_cell_type")
    zn.tl.trajectory(adata, root="1")
    return adata


@pytest.fixture
def analysed(_analysed):
    """Two slices with every kind of result, safe to change."""
    return _analysed.copy()
