"""Fields, slices, large-data paths and refusals."""

import subprocess
import sys

import anndata
import numpy as np
import pytest

import zonate as zn
from zonate.genes import columns


def test_results_survive_writing_and_the_input_is_kept(method, tissue, tmp_path):
    before = tissue.copy()
    result = zn.tl.spatial_genes(tissue, method=method, copy=True)
    zn.tl.gene_patterns(result)
    assert tissue.var.equals(before.var)
    assert (result.X != before.X).nnz == 0
    result.write_h5ad(tmp_path / "result.h5ad")
    again = anndata.read_h5ad(tmp_path / "result.h5ad")
    assert again.var.equals(result.var)
    assert again.uns["spatial_genes"]["method"] == method
    top = again.var.nlargest(10, "spatial_score")
    assert top["true_spatial"].sum() >= 7
    assert top["spatially_variable"].all()


def test_a_second_key_keeps_the_first_result(tissue, run):
    first = run(tissue)
    both = run(tissue, covariates="true_domain", key_added="within")
    assert both["score"].equals(first["score"])
    assert both["within_variable"].sum() <= 1 < first["spatially_variable"].sum()


def test_backed_dask_and_grouped_reading_agree(method, tissue, run, tmp_path, monkeypatch):
    import dask.array

    tissue.write_h5ad(tmp_path / "tissue.h5ad")
    expected = run(tissue, method=method)["score"]
    monkeypatch.setattr(columns, "_GROUP_ENTRIES", 20_000)
    tissue.X = dask.array.from_array(tissue.X.toarray(), chunks=(400, -1))
    for adata in (tissue, anndata.read_h5ad(tmp_path / "tissue.h5ad", backed="r")):
        np.testing.assert_allclose(run(adata, method=method)["score"], expected, 1e-3, 1e-3)


def test_slices_are_tested_apart_and_combined(method, build, run, rng):
    positions, sample = rng.random((2403, 2)), np.r_[np.repeat([0, 1, 2], 800), 3, 3, 3]
    means = np.full((2403, 40), 2.0)
    right = positions[:, 0] > 0.5
    means[right, 0] *= 3
    means[~right, 39] *= 3
    means[right & (sample == 1), 1] *= 3
    means[~right & (sample == 1), 38] *= 3
    means[sample == 2, 2] *= 10  # differs between slices only
    means[sample == 0, 3] = 0  # not measured in one slice
    positions = positions * (1 + sample[:, None]) + 5 * sample[:, None]
    genes = run(
        build(rng.poisson(means), positions, part=sample), method=method, library_key="part"
    )
    assert genes["spatially_variable"].tolist() == [True] * 2 + [False] * 36 + [True] * 2
    assert genes["n_slices"][:4].tolist() == [3, 1, 0, 0]


def test_many_slices_of_noise_stay_calibrated(build, run, rng):
    counts = rng.poisson(np.geomspace(0.005, 1, 1500), (3000, 1500))
    genes = run(build(counts, rng.random((3000, 2)), part=np.arange(3000) % 15), library_key="part")
    assert (genes["pval"].notna() == ((counts > 0).sum(axis=0) >= 10)).all()
    assert 0.02 < (genes["pval"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("gamma", [0, 0.3, 1])
def test_nodes_blend_the_maximum_and_the_mean(gamma):
    adata = zn.datasets.simulate(900, 20, 3, n_slices=2)
    nodes = zn.tl.som_nodes(adata, spots_per_node=10, gamma=gamma)
    groups = adata.to_df().groupby(nodes.uns["spot_node"])
    np.testing.assert_allclose(nodes.X, gamma * groups.max() + (1 - gamma) * groups.mean(), 1e-5)
    assert nodes.obs["n_spots"].tolist() == groups.size().tolist()
    assert nodes.obs["sample"].iloc[nodes.uns["spot_node"]].tolist() == adata.obs["sample"].tolist()
    assert nodes.n_obs == 2 * 6**2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "moran"}, "choose one of"),
        ({"depth": "umis"}, "no column 'umis'"),
        ({"depth": "true_domain"}, "is no depth"),
        ({"covariates": ["type"]}, "no column 'type'"),
        ({"covariates": "name"}, "merge the rare"),
        ({"covariates": "area"}, "missing or infinite"),
        ({"fdr": 5}, "from 0 to 1"),
        ({"method": "somde", "gamma": 2}, "gamma"),
        ({"method": "somde", "spots_per_node": 1000}, "lower spots_per_node"),
        ({"method": "somde", "covariates": "true_domain"}, "no covariates"),
        ({"method": "somde", "layer": "log"}, "raw counts"),
        ({"library_key": "name"}, "at least 10"),
    ],
)
def test_bad_requests_are_refused(options, message, tissue):
    tissue.obs["name"], tissue.obs["area"] = tissue.obs_names, np.nan
    tissue.layers["log"] = tissue.X.log1p()
    with pytest.raises(zn.InputError, match=message):
        zn.tl.spatial_genes(tissue, **options)


def test_no_heavy_library_is_imported():
    code = """import sys, zonate as zn
adata = zn.datasets.simulate(500, 30, 3)
zn.tl.spatial_genes(adata, method="somde"); zn.tl.spatial_genes(adata); zn.tl.gene_patterns(adata)
assert not {"torch", "scanpy", "sklearn"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_backed_object_is_copied_into_memory(tissue, tmp_path):
    tissue.write_h5ad(tmp_path / "tissue.h5ad")
    backed = anndata.read_h5ad(tmp_path / "tissue.h5ad", backed="r")
    assert zn.tl.spatial_genes(backed, copy=True).var["spatially_variable"].any()
    assert "spatially_variable" not in backed.var


def test_workers_give_what_threads_give(run):
    from dask import array, distributed

    adata = zn.datasets.simulate(900, 30, 3, n_slices=3)
    expected = run(adata)["score"]
    zn.tl.spatial_genes(adata, groupby="true_domain")
    table = adata.uns["spatial_genes_by_group"]["table"]
    adata.X = array.from_array(adata.X.toarray(), (250, -1))
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None):
        np.testing.assert_allclose(run(adata)["score"], expected, rtol=1e-4)
        zn.tl.spatial_genes(adata, groupby="true_domain")
    again = adata.uns["spatial_genes_by_group"]["table"]
    np.testing.assert_allclose(again["score"], table["score"], rtol=1e-4)
