"""`tl.qc`: its figures, the faults that it finds, and the filter."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import zonate as zn


@pytest.fixture(scope="module")
def simulated():
    return zn.datasets.simulate(4000, 120, 4, depth=300)


@pytest.fixture
def adata(simulated):
    return simulated.copy()


def thin(adata, spots, kept):
    counts = adata.X.toarray().astype(int)
    counts[spots] = np.random.default_rng(0).binomial(counts[spots], kept)
    adata.X = sparse.csr_matrix(counts, dtype=np.float32)


def kinds(adata, **options):
    zn.tl.qc(adata, **options)
    return list(adata.uns["qc"]["findings"]["kind"])


def place(adata, shape):
    x, y = (adata.obsm["spatial"] / adata.obsm["spatial"].max()).T
    if shape == "field":
        adata.obs["fov"] = (x * 4.99).astype(int) * 10 + (y * 4.99).astype(int)
        return (adata.obs["fov"] == 21).to_numpy()
    return np.abs(x - 0.3) < 0.05 if shape == "stripe" else np.hypot(x - 0.25, y - 0.6) < 0.16


def test_figures_are_scanpys_and_survive_writing(adata, tmp_path):
    scanpy = pytest.importorskip("scanpy")
    adata.var_names = ["MT-CO1", "mt-Nd1", "MTOR", *adata.var_names[3:]]
    assert kinds(adata, key="true_domain") == []
    adata.var["mt"] = np.arange(adata.n_vars) < 2
    expected = scanpy.pp.calculate_qc_metrics(adata, qc_vars=["mt"], percent_top=None)[0]
    adata.write_h5ad(tmp_path / "checked.h5ad")
    again = anndata.read_h5ad(tmp_path / "checked.h5ad")
    names = ["total_counts", "n_genes_by_counts", "pct_counts_mt"]
    np.testing.assert_allclose(again.obs[names], expected[names], rtol=1e-5)
    medians = expected[names].groupby(adata.obs["true_domain"], observed=True).median()
    np.testing.assert_allclose(again.uns["qc"]["domains"][names], medians, rtol=1e-5)
    assert list(again.uns["qc"]["findings"].columns) == ["slice", "kind", "message"]


@pytest.mark.parametrize("shape", ["field", "stripe", "patch"])
@pytest.mark.parametrize("fault", ["depth", "makeup"])
def test_a_faulty_region_is_found_and_marked(shape, fault, adata):
    spots = place(adata, shape)
    thin(adata, spots, 0.3 if fault == "depth" else np.where(np.arange(120) % 4, 1, 0.02))
    assert kinds(adata) == [f"{shape}_{fault}"]
    flagged = adata.obs["qc_flagged"].to_numpy()
    assert (flagged & spots).sum() > 0.7 * (flagged | spots).sum()


def test_a_patch_of_mitochondrial_counts_is_found(adata):
    adata.var["mt"] = np.arange(adata.n_vars) < 6
    thin(adata, ~place(adata, "patch"), np.where(adata.var["mt"], 0.2, 1))
    assert kinds(adata) == ["patch_makeup"]
    assert "mitochondrial" in adata.uns["qc"]["findings"]["message"][0]


def test_a_shallow_kind_of_tissue_is_no_fault(adata):
    thin(adata, adata.obs["true_domain"] == "4", 0.3)
    assert kinds(adata, key="true_domain") == []


def test_shallow_slices_and_platforms():
    adata = zn.datasets.simulate(1200, 50, 2, n_slices=4)
    thin(adata, adata.obs["sample"] == "slice 2", 0.15)
    assert kinds(adata) == ["shallow_slice"]
    assert adata.uns["qc"]["findings"]["slice"][0] == "slice 2"
    assert kinds(zn.datasets.simulate(500, 50, 2, depth=6)) == ["low_depth"]


def test_control_probes(adata):
    adata.obs["control_counts"] = np.random.default_rng(0).poisson(6, adata.n_obs)
    adata.uns["zonate"] |= {"platform": "xenium", "n_controls": 20}
    assert kinds(adata) == ["control_probes"]
    share = 100 * 6 / (6 + adata.obs["total_counts"].mean())
    assert adata.uns["qc"]["slices"]["pct_counts_control"][0] == pytest.approx(share, rel=0.03)
    adata.uns["zonate"]["n_controls"] = 400
    assert kinds(adata) == []


@pytest.mark.parametrize("follows", ["field", "batch", "depth"])
def test_domains_that_follow_a_nuisance(follows, adata):
    spots = place(adata, "field") if follows == "field" else np.arange(adata.n_obs) % 5 == 0
    if follows == "batch":
        adata.obs["batch"] = np.arange(adata.n_obs) % 5
    if follows == "depth":
        thin(adata, spots, 0.3)
    adata.obs["domain"] = np.where(spots, "odd", adata.obs["true_domain"])
    assert kinds(adata) == [f"domain_follows_{follows}"]
    assert "'odd'" in adata.uns["qc"]["findings"]["message"][0]


def test_a_filtered_spot_keeps_its_row_and_takes_no_part(adata):
    totals = np.ravel(adata.X.sum(axis=1))
    subset = adata[totals >= 250].copy()
    zn.tl.qc(adata, min_counts=250)
    zn.tl.qc(adata)
    np.testing.assert_array_equal(adata.obs["total_counts"], totals)
    assert adata.uns["qc"]["slices"]["n_filtered"][0] == (totals < 250).sum()
    for each in (adata, subset):
        zn.tl.spatial_genes(each)
        zn.tl.gene_patterns(each)
    np.testing.assert_allclose(adata.var["spatial_score"], subset.var["spatial_score"], rtol=1e-4)
    scores = adata.obsm["spatial_patterns"][totals >= 250]
    np.testing.assert_allclose(scores, subset.obsm["spatial_patterns"], atol=1e-3)
    assert zn.tl.som_nodes(adata).obs["n_spots"].sum() == subset.n_obs
    zn.tl.qc(adata, min_counts=0)
    assert adata.obs["passes_qc"].all()
    with pytest.raises(zn.InputError, match="no spot reaches"):
        zn.tl.qc(adata, min_counts=1e6)


def test_a_slice_that_is_filtered_away_is_named():
    adata = zn.datasets.simulate(900, 50, 2, n_slices=3)
    thin(adata, adata.obs["sample"] == "slice 3", 0.01)
    assert kinds(adata, min_counts=30, key="true_domain") == ["filtered"]
    zn.tl.spatial_genes(adata)
    assert adata.var["spatial_n_slices"].max() == 2


def test_log_values_leave_the_users_totals_alone(adata):
    adata.obs["total_counts"] = totals = np.ravel(adata.X.sum(axis=1))
    adata.X = sparse.csr_matrix(adata.X.multiply(100 / totals[:, None])).log1p()
    assert kinds(adata) == []
    np.testing.assert_array_equal(adata.obs["total_counts"], totals)


@pytest.mark.parametrize("n_genes", [1, 3, 40])
@pytest.mark.parametrize("layout", ["tiny", "line", "stacks", "volume", "half empty"])
def test_odd_tissues_give_tables(layout, n_genes):
    rng = np.random.default_rng(0)
    points = rng.random((5 if layout == "tiny" else 1800, 3))
    counts = rng.poisson(30, (len(points), n_genes)).astype(np.float32)
    counts[points[:, 0] > 0.5] *= layout != "half empty"
    positions = {"line": points[:, :2] * [1, 0], "stacks": (points[:, :2] * 11).round()}
    adata = anndata.AnnData(counts, obsm={"spatial": positions.get(layout, points)})
    adata.obs["domain"] = pd.Categorical(rng.integers(3, size=len(points)), range(5))
    assert (kinds(adata) == []) == (layout != "half empty")
    assert adata.uns["qc"]["domains"]["n_spots"].sum() == len(points)


def test_sound_real_tissue_raises_nothing_but_xeniums_depth(real_data):
    cortex = anndata.read_h5ad(real_data / "dlpfc_151510.h5ad")
    assert kinds(cortex, key="truth") == []
    assert kinds(anndata.read_h5ad(real_data / "xenium_bone_marrow.h5ad")) == ["low_depth"]


def test_findings_follow_an_edit_and_figures_outlive_the_domains(adata):
    odd = np.arange(adata.n_obs) % 5 == 0
    thin(adata, odd, 0.3)
    adata.obs["domain"] = pd.Categorical(np.where(odd, "odd", adata.obs["true_domain"]))
    zn.tl.qc(adata)
    zn.tl.rename_domains(adata, {"odd": "faint"})
    assert "'faint'" in adata.uns["qc"]["findings"]["message"][0]
    zn.tl.domains(adata, n_domains=2)
    assert "domains" not in adata.uns["qc"]
    assert "slices" in adata.uns["qc"]
    assert "total_counts" in adata.obs


def test_a_backed_object_gives_the_same_findings(adata, tmp_path):
    thin(adata, place(adata, "stripe"), 0.3)
    adata.write_h5ad(tmp_path / "tissue.h5ad")
    copy = zn.tl.qc(anndata.read_h5ad(tmp_path / "tissue.h5ad", backed="r"), copy=True)
    assert kinds(adata) == ["stripe_depth"]
    assert copy.uns["qc"]["findings"].equals(adata.uns["qc"]["findings"])


def test_an_edit_does_not_repeat_the_findings(tissue, caplog):
    tissue.obs["domain"] = tissue.obs["true_domain"]
    zn.tl.qc(tissue, min_counts=float(np.quantile(tissue.X.sum(axis=1).A1, 0.6)))
    assert "The filter leaves out" in caplog.text
    caplog.clear()
    zn.tl.rename_domains(tissue, {tissue.obs["domain"].cat.categories[0]: "Cortex"})
    assert not caplog.records
    assert "filtered" in set(tissue.uns["qc"]["findings"]["kind"])
    assert "Cortex" in set(tissue.uns["qc"]["domains"]["domain"])


def test_a_pancreatic_tumours_acinar_patch_is_no_fault(real_data):
    adata = zn.tl.qc(zn.read(real_data / "pdac_a.h5ad"), copy=True)
    assert adata.uns["qc"]["findings"].empty
