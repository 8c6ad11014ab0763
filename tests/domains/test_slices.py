import anndata
import numpy as np
import pandas as pd
import pytest

import zonate as zn


@pytest.fixture
def slices():
    return zn.datasets.simulate(5400, 200, 5, effect=1.3, n_slices=3, batch_effect=0.6, rng=1)


def test_labels_are_shared_despite_batch_depth_and_spacing(slices, score):
    last = (slices.obs["sample"] == "slice 3").to_numpy()
    counts = slices.X.toarray().astype(int)
    counts[last] = np.random.default_rng(0).binomial(counts[last], 0.4)
    slices.X = counts
    slices.obsm["spatial"][last] *= 20
    zn.tl.domains(slices, 5)
    assert score(slices) > 0.85
    shares = slices.uns["domain"]["proportions"]
    assert shares.shape == (3, 5)
    assert np.allclose(shares.sum(axis=1), 1)


def test_sece_shares_labels_too(slices, score):
    zn.tl.domains(slices, 5, method="sece", autoencoder_epochs=10)
    assert score(slices) > 0.6


def test_a_domain_of_one_slice_stays_there(slices, score):
    sample, truth = slices.obs["sample"], slices.obs["true_domain"]
    gone = ((sample != "slice 1") & (truth == "5")) | ((sample == "slice 2") & (truth == "1"))
    adata = slices[~gone].copy()
    zn.tl.domains(adata, 5)
    own = adata.obs["domain"][adata.obs["true_domain"] == "5"].mode()[0]
    assert score(adata) > 0.85
    assert adata.uns["domain"]["proportions"][own].iloc[1:].max() < 0.005
    assert adata.uns["domain"]["single_batch_domains"].to_numpy().tolist() == [[own, "slice 1"]]


def test_stacked_slices_are_noticed_without_library_key(slices, score):
    del slices.uns["zonate"]
    zn.tl.domains(slices, 5)
    assert slices.uns["domain"]["library_key"] == "sample"
    assert score(slices) > 0.85


def test_tiny_and_empty_slices_do_no_harm(tissue, score):
    tissue.obs["part"] = ["one"] + ["two"] * 2 + ["empty"] * 3 + ["rest"] * 1494
    tissue.X = tissue.X.multiply((tissue.obs["part"] != "empty").to_numpy()[:, None]).tocsr()
    zn.tl.domains(tissue, 4, library_key="part")
    assert tissue.obs["domain"].isna().sum() == 3
    assert score(tissue) > 0.85


def test_white_matter_stays_in_the_one_real_slice_that_has_it(real_data):
    whole, cut = (anndata.read_h5ad(real_data / f"dlpfc_{n}.h5ad") for n in (151673, 151675))
    adata = zn.read({"whole": whole, "cut": cut[~cut.obs["truth"].isin(["WM", "Layer6"])].copy()})
    zn.tl.domains(adata, 7)
    white = adata.obs["domain"][adata.obs["truth"] == "WM"].mode()[0]
    assert adata.uns["domain"]["proportions"].loc["cut", white] < 0.005
    assert zn.metrics.ari(adata.obs["truth"], adata.obs["domain"]) > 0.4


def in_cores(adata, n):
    x, y = (pd.cut(axis, n, labels=False) for axis in adata.obsm["spatial"].T)
    adata.obs["core"] = n * x + y
    return adata


def test_pieces_of_one_slice_are_left_alone(score):
    adata = in_cores(zn.datasets.simulate(6000, 150, 4, effect=1.3, rng=3), 3)
    zn.tl.domains(adata, 4, library_key="core")
    assert score(adata) > 0.85
    assert adata.uns["domain"]["batches"]["correction"].max() < 0.2


def test_cores_of_one_kind_each_stay_apart(tissue, score):
    tissue.obs["core"] = 3 * tissue.obs["true_domain"].cat.codes + np.arange(tissue.n_obs) % 3
    zn.tl.domains(tissue, 4, library_key="core")
    assert score(tissue) > 0.95
    assert tissue.uns["domain"]["structure_found"]


def test_batches_may_span_slices_or_be_left_uncorrected(slices, score):
    slices.obs["section"] = in_cores(slices, 2).obs["core"] + 4 * slices.obs["sample"].cat.codes
    zn.tl.domains(slices, 5, library_key="section", batch_key="sample")
    batches = slices.uns["domain"]["batches"]
    assert score(slices) > 0.8
    assert list(batches["batch"]) == ["slice 1", "slice 2", "slice 3"]
    assert batches["correction"].min() > 0.8
    zn.tl.domains(slices, 3, batch_key=False)
    assert zn.metrics.ari(slices.obs["sample"], slices.obs["domain"]) > 0.95
    with pytest.raises(zn.InputError, match="batch_key is 'donor'"):
        zn.tl.domains(slices, 3, batch_key="donor")
    slices.obs["cell"] = slices.obs_names
    with pytest.raises(zn.InputError, match="5,400 batches"):
        zn.tl.domains(slices, 3, batch_key="cell")


def test_no_tumour_collapses_into_one_domain(real_data):
    adata = zn.read([real_data / f"her2st_{name}.h5ad" for name in ("A1", "D1", "G2", "H1")])
    zn.tl.domains(adata, 6)
    assert adata.uns["domain"]["proportions"].max(axis=None) < 0.85


def test_a_trace_of_a_batch_effect_splits_no_domain_of_large_slices(score):
    options = {"depth": 180, "smallest_share": 0.005, "n_slices": 2, "batch_effect": 0.3}
    adata = zn.datasets.simulate(120_000, 500, 8, **options)
    zn.tl.domains(adata, 8)
    assert score(adata) > 0.98
