import anndata
import numpy as np
import pytest

import zonate as zn


@pytest.fixture
def programmes():
    """Counts drawn from known means."""
    rng = np.random.default_rng(0)
    means = rng.gamma(2, 0.5, (4, 80))[rng.integers(4, size=1000)]
    means[:, 5] = np.where(means[:, 6] == means[0, 6], 0.04, 0)
    means[:, 7] = means[3] = 0
    adata = anndata.AnnData(rng.poisson(means).astype(np.float32))
    adata.obsm["spatial"] = rng.random((1000, 2))
    return adata, means


@pytest.mark.parametrize("likelihood", ["nb", "zinb"])
def test_denoised_values_are_nearer_the_true_means(programmes, likelihood, tmp_path):
    adata, means = programmes
    genes = [*range(79, 69, -1), 5, 7]
    zn.tl.denoise(adata, map(str, genes), n_genes=60, latent_size=4, likelihood=likelihood)
    found = adata.obsm["denoised"]
    assert list(found.columns) == list(map(str, genes))
    assert np.flatnonzero(found.isna().any(axis=1)).tolist() == [3]
    error = np.nanmean((found.to_numpy() - means[:, genes]) ** 2)
    assert error < 0.2 * np.mean((adata.X - means)[:, genes] ** 2)
    # A gene too rare for the filter is modelled all the same.
    assert found["5"].mean() == pytest.approx(adata.X[:, 5].mean(), rel=0.5)
    assert found["7"].max() < 1e-3

    adata.write_h5ad(tmp_path / "a.h5ad")
    assert anndata.read_h5ad(tmp_path / "a.h5ad").uns["denoised"]["params"]["n_genes"] == 60


def test_copy_leaves_the_input_alone(programmes):
    adata, _ = programmes
    result = zn.tl.denoise(adata, "12", autoencoder_epochs=1, key_added="smooth", copy=True)
    assert list(result.obsm["smooth"].columns) == ["12"]
    assert "smooth" not in adata.obsm
    assert not adata.uns


def test_bad_requests_are_refused(programmes):
    adata, _ = programmes
    for genes, options, message in [
        ("ACTB", {}, "no gene 'ACTB'"),
        ([], {}, "empty"),
        ("1", {"epochs": 3}, "'epochs'"),
        ("1", {"key_added": "spatial"}, "replace an input"),
    ]:
        with pytest.raises(zn.InputError, match=message):
            zn.tl.denoise(adata, genes, **options)
    adata.X = np.log1p(adata.X)
    with pytest.raises(zn.InputError, match="raw counts"):
        zn.tl.denoise(adata, "1")
