import anndata
import numpy as np
import pytest
from scipy import sparse

import zonate as zn
from zonate.domains.shared.gene_selection import sample_genes
from zonate.inputs import read_tissue


def test_domains_are_found_and_numbered_by_size(tissue, score):
    zn.tl.domains(tissue, n_domains=4)
    sizes = tissue.obs["domain"].value_counts(sort=False)
    assert score(tissue) > 0.85
    assert list(sizes.index) == ["1", "2", "3", "4"]
    assert sizes.is_monotonic_decreasing
    assert np.isfinite(tissue.obsm["X_expression"]).all()
    assert zn.metrics.silhouette(tissue.obsm["X_niche"], tissue.obs["true_domain"]) > 0.2


def test_confidence_is_lower_where_labels_are_wrong(tissue):
    zn.tl.domains(tissue, n_domains=4)
    obs = tissue.obs
    usual = obs.groupby("domain", observed=True)["true_domain"].transform(lambda s: s.mode()[0])
    wrong = usual != obs["true_domain"]
    assert obs["domain_confidence"].between(0, 1).all()
    assert obs["domain_confidence"][wrong].mean() < obs["domain_confidence"][~wrong].mean() - 0.1


@pytest.mark.parametrize("k", [2, 4, 7])
def test_the_number_of_domains_is_recovered(k):
    adata = zn.datasets.simulate(4000, 200, k, effect=1.3, rng=k)
    zn.tl.domains(adata)
    evidence = adata.uns["domain"]["evidence"].set_index("n_domains")["score"]
    assert adata.obs["domain"].nunique() == evidence.idxmax() == k


def test_a_list_gives_every_level_and_a_refit_removes_them(tissue, score):
    zn.tl.domains(tissue, n_domains=[4, 2, 15])
    assert [tissue.obs[f"domain_{k}"].nunique() for k in (2, 4, 15)] == [2, 4, 15]
    assert tissue.obs["domain"].equals(tissue.obs["domain_4"])
    assert score(tissue) > 0.85
    zn.tl.domains(tissue, n_domains=3)
    assert "domain_15" not in tissue.obs


def test_the_result_does_not_depend_on_the_number_of_threads():
    adata = zn.datasets.simulate(26_000, 60, 4, depth=60)
    several = zn.tl.domains(adata, 4, copy=True, n_fits=18)
    with zn.resources(threads=1):
        zn.tl.domains(adata, 4, n_fits=18)
    assert adata.obs.equals(several.obs)


def test_a_thin_layer_and_a_small_island_survive():
    adata = zn.datasets.simulate(6000, 150, 2, rng=4)
    x, y = adata.obsm["spatial"].T
    # Cells are 10 µm apart.
    layer, island = np.abs(y - 600) < 10, np.hypot(x - 600, y - 150) < 45
    markers = np.zeros(adata.shape, np.float32)
    rng = np.random.default_rng(0)
    for start, members in ((0, layer), (8, island)):
        markers[members, start : start + 8] = rng.poisson(4, (members.sum(), 8))
    adata.X = adata.X + sparse.csr_matrix(markers)
    zn.tl.domains(adata, n_domains=4)
    for members in (layer, island):
        found = (adata.obs["domain"] == adata.obs["domain"][members].mode()[0]).to_numpy()
        assert (found & members).sum() / (found | members).sum() > 0.7


def test_noisier_tissue_is_smoothed_more():
    hops = []
    for depth, effect in ((2000, 4), (30, 1)):
        adata = zn.datasets.simulate(1200, 80, 9, depth=depth, effect=effect)
        zn.tl.domains(adata, 9, n_fits=6)
        hops.append(adata.uns["domain"]["params"]["smoothing"])
    assert 2 * hops[0] < hops[1]


def test_genes_are_ranked_by_morans_i(small):
    sample = sample_genes(read_tissue(small)[0], 1000, np.random.default_rng(0))
    values, links = sample.take(sample.ranked()).toarray(), sample.graph.step.toarray()
    values -= values.mean(axis=0)
    np.fill_diagonal(links, 0)
    morans = (values * (links @ values)).sum(axis=0) / np.square(values).sum(axis=0)
    assert np.diff(morans).max() < 1e-5
    assert np.allclose(values.var(axis=0), sample.variances[sample.ranked()], rtol=1e-3)


@pytest.mark.parametrize("form", ["intensities", "log", "scaled"])
def test_values_other_than_counts_are_used(tissue, score, form):
    values = tissue.X.toarray() * 37.3
    if form != "intensities":
        values = np.log1p(values / values.sum(axis=1, keepdims=True) * 150)
    tissue.X = values - values.mean(axis=0) if form == "scaled" else values
    zn.tl.domains(tissue, n_domains=4)
    assert tissue.uns["domain"]["kind"] == form
    assert score(tissue) > 0.85
    with pytest.raises(zn.InputError, match="raw counts"):
        zn.tl.domains(tissue, n_domains=4, method="sece")


def test_layers_along_the_third_axis_are_found(tissue, score):
    x, y = tissue.obsm["spatial"].T
    tissue.obsm["spatial"] = np.column_stack(
        [x, np.random.default_rng(0).uniform(0, 50, len(x)), y]
    )
    zn.tl.domains(tissue, n_domains=4)
    assert score(tissue) > 0.75


def test_cortex_layers_are_found_in_real_tissue(real_data):
    adata = anndata.read_h5ad(real_data / "dlpfc_151673.h5ad")
    zn.tl.domains(adata, n_domains=7)
    assert zn.metrics.ari(adata.obs["truth"], adata.obs["domain"]) > 0.5


def test_a_domain_with_one_cell_in_two_hundred_is_found():
    adata = zn.datasets.simulate(60_000, 300, 6, effect=1.2, smallest_share=0.005, rng=1)
    zn.tl.domains(adata, n_domains=6, sample_size=20_000)
    rare = adata.obs["true_domain"] == "6"
    found = adata.obs["domain"] == adata.obs["domain"][rare].mode()[0]
    assert (rare & found).sum() / (rare | found).sum() > 0.5
