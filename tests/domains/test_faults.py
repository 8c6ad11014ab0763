"""Ordinary faults of real data must not become domains."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from scipy.spatial import KDTree

import zonate as zn


@pytest.fixture(scope="module")
def _clean():
    return zn.datasets.simulate(4000, 150, 4, effect=1.2, rng=3)


@pytest.fixture
def clean(_clean):
    return _clean.copy()


def thin(adata, kept):
    adata.X = np.random.default_rng(0).binomial(adata.X.toarray().astype(int), kept)


def left_half(adata):
    return adata.obsm["spatial"][:, :1] < np.median(adata.obsm["spatial"][:, 0])


def test_spill_over_between_touching_cells(clean, score):
    counts, positions = clean.X.toarray().astype(int), clean.obsm["spatial"]
    shares = np.random.default_rng(0).multinomial(counts, [0.8, *[0.05] * 4])
    counts[:] = 0
    for i, cells in enumerate(KDTree(positions).query(positions, 5)[1].T):
        np.add.at(counts, cells, shares[:, :, i])
    clean.X = counts
    zn.tl.domains(clean, 4)
    assert score(clean) > 0.85


def test_a_step_in_depth(clean, score):
    thin(clean, np.where(left_half(clean), 0.2, 1))
    zn.tl.domains(clean, 4)
    assert score(clean) > 0.85


def test_a_step_in_depth_alone_is_no_structure(clean):
    clean.obsm["spatial"] = np.random.default_rng(0).permutation(clean.obsm["spatial"])
    thin(clean, np.where(left_half(clean), 0.3, 1))
    zn.tl.domains(clean)
    assert not clean.uns["domain"]["structure_found"]
    assert clean.obs["domain"].nunique() == 1


def test_fields_of_view_in_which_genes_read_low(clean, score):
    x, y = (pd.cut(axis, 4, labels=False) for axis in clean.obsm["spatial"].T)
    dim = np.isin(4 * x + y, [1, 6, 14])[:, None] & (np.arange(clean.n_vars) % 4 == 0)
    thin(clean, np.where(dim, 0.2, 1))
    assert score(zn.tl.domains(clean, 4, copy=True)) < 0.8
    clean.obs["fov"] = 4 * x + y
    assert score(zn.tl.domains(clean, 4, copy=True)) > 0.85


def test_confidence_falls_with_the_molecules(clean):
    left = left_half(clean)[:, 0]
    thin(clean, np.where(left[:, None], 0.004, 1))
    zn.tl.domains(clean, 4)
    confidence = clean.obs["domain_confidence"]
    assert confidence[left].median() < confidence[~left].median() - 0.2


def test_rare_cell_types_do_not_become_domains(score):
    """Each cell has only its type, as from imaging mass cytometry."""
    rng = np.random.default_rng(0)
    positions = rng.random((5000, 2))
    islet = np.hypot(*(positions % 0.5 - 0.25).T) < 0.12
    types = np.where(islet, rng.choice([2, 3], 5000), rng.choice([0, 1], 5000))
    types = np.where(rng.random(5000) < 0.04, rng.integers(4, 10, 5000), types)
    adata = AnnData(sparse.csr_matrix(np.eye(10)[types]), obsm={"spatial": positions})
    adata.obs["true_domain"] = islet
    zn.tl.domains(adata)
    assert score(adata) > 0.85


def test_few_faint_spatial_genes_are_not_called_no_structure(caplog):
    noise = zn.datasets.simulate(600, 100, 3, effect=0)
    noise.var["spatially_variable"] = np.arange(100) == 0
    zn.tl.domains(noise)
    assert "too few or faint" in caplog.text
    assert "No spatial structure" not in caplog.text


def test_a_step_in_depth_is_no_structure_in_real_cells(real_data):
    """Real cell types differ in depth, which a plain depth covariate does not allow for."""
    adata = zn.read(real_data / "starmap_cortex.h5ad")
    test_a_step_in_depth_alone_is_no_structure(adata)
