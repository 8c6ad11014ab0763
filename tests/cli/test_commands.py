import json

import anndata
import numpy as np
import pandas as pd
import pytest

import zonate as zn

RESULTS = {"result.h5ad", "domains.csv", "genes.csv", "markers.csv", "model.zonate", "report.html"}


def result(folder):
    return anndata.read_h5ad(folder / "result.h5ad")


def names(folder):
    return {path.name for path in folder.iterdir()}


def accuracy(adata):
    return zn.metrics.ari(adata.obs["true_domain"], adata.obs["domain"])


def test_demo_recovers_its_tissue(zonate, out):
    zonate("demo", "--out", out)
    assert names(out) >= RESULTS | {"domains.png"}
    assert accuracy(result(out)) > 0.7


def test_run_on_several_slices_matches_the_library(finished, slices):
    listed = json.loads((finished / "zonate-run.json").read_text())["files"]
    assert names(finished) - {"zonate-run.json"} == set(listed) >= RESULTS
    adata = zn.read(slices[:2])
    zn.tl.domains(adata, 3)
    table = pd.read_csv(finished / "domains.csv", dtype=str)
    assert list(table["domain"]) == list(adata.obs["domain"])
    assert list(table["slice"].unique()) == ["a", "b"]
    assert accuracy(result(finished)) > 0.7
    assert {"Reading", "Domains"} <= set(result(finished).uns["zonate"]["timings"])


def test_apply_gives_a_new_slice_the_same_names(zonate, finished, slices, out):
    zonate("apply", finished / "model.zonate", slices[2], "--out", out)
    fitted, new = result(finished).obs, result(out).obs
    meaning = pd.crosstab(fitted["domain"], fitted["true_domain"]).idxmax(axis=1)
    assert np.mean(meaning[new["domain"]].to_numpy(str) == new["true_domain"].to_numpy(str)) > 0.8
    assert "report.html" in names(out) and "model.zonate" not in names(out)


def test_published_methods_take_their_settings(zonate, slices, out):
    pytest.importorskip("torch")
    settings = ["autoencoder_epochs=2", "attention_epochs=3", "likelihood=zinb", "gamma=0.25"]
    zonate(
        *("run", slices[0], "--out", out, "--domains", "3,2", "--seed", 4, "--device", "cpu"),
        *("--method", "sece", "--gene-method", "somde", *(f"--set={s}" for s in settings)),
    )
    adata = result(out)
    record = adata.uns["domain"]
    assert (record["method"], adata.uns["spatial_genes"]["method"]) == ("sece", "somde")
    assert (record["params"]["rng"], record["params"]["likelihood"]) == (4, "zinb")
    assert adata.uns["spatial_genes"]["params"]["gamma"] == 0.25
    assert adata.obs["domain_2"].nunique() == 2


def test_genes_writes_no_domains_even_if_the_input_has_some(zonate, finished, slices, out):
    zonate(
        *("genes", finished / "result.h5ad", "--out", out, "--patterns", 2),
        *("--covariates", "true_cell_type", "--depth", "none", "--set", "fdr=0.01"),
    )
    assert names(out) == {"result.h5ad", "zonate-run.json"} | {
        f"{name}.csv" for name in ("genes", "patterns", "qc", "qc_slices")
    }
    genes = pd.read_csv(out / "genes.csv", index_col="gene")
    assert zn.read(slices[0]).var["true_spatial"][genes.index[:5]].all()
    assert genes["spatial_pattern"].nunique() == 2
    assert genes["spatially_variable"].equals(genes["spatial_qval"] < 0.01)


@pytest.mark.parametrize("n_inputs", [1, 2])
def test_fields_may_have_any_names(zonate, slices, tmp_path, out, n_inputs):
    paths = [tmp_path / path.name for path in slices[:n_inputs]]
    for source, path in zip(slices, paths, strict=False):
        adata = anndata.read_h5ad(source)
        adata.layers["mine"], adata.X = adata.X, None
        adata.obsm["xy"] = adata.obsm.pop("spatial")
        adata.obs["half"] = np.where(adata.obsm["xy"][:, 0] < adata.obsm["xy"][:, 0].mean(), *"LR")
        zn.io.write_h5ad(adata, path)
    options = "--layer", "mine", "--spatial-key", "xy", "--sample-key", "half"
    zonate("run", *paths, "--out", out, "--domains", 3, *options)
    table = pd.read_csv(out / "domains.csv")
    assert table["slice"].nunique() == 2 * n_inputs
    assert np.allclose(table[["x", "y"]][-adata.n_obs :], adata.obsm["xy"])
    assert accuracy(result(out)) > 0.6


def test_features_without_counts(zonate, finished, tmp_path, out):
    full = result(finished)
    obsm = {"spatial": full.obsm["spatial"], "X_pca": full.obsm["X_expression"]}
    bare = anndata.AnnData(obs=full.obs[["sample", "true_domain"]], obsm=obsm)
    zn.io.write_h5ad(bare, tmp_path / "pcs.h5ad")
    options = "--use-rep", "X_pca", "--sample-key", "sample", "--domains", 3
    zonate("run", tmp_path / "pcs.h5ad", "--out", out, *options)
    assert accuracy(result(out)) > 0.7
    assert "report.html" in names(out) and "genes.csv" not in names(out)


def test_each_counts_table_has_its_own_positions(zonate, slices, tmp_path, out):
    words = []
    for path in slices[:2]:
        adata = anndata.read_h5ad(path)
        counts, positions = tmp_path / f"{path.stem}.csv", tmp_path / f"{path.stem}_xy.csv"
        adata.to_df().to_csv(counts)
        pd.DataFrame(adata.obsm["spatial"], adata.obs_names, ["x", "y"])[::-1].to_csv(positions)
        words += [counts, "--positions", positions]
    zonate("genes", *words, "--out", out)
    assert np.allclose(result(out).obsm["spatial"], zn.read(slices[:2]).obsm["spatial"])


def test_platform_and_bin_size(zonate, slices, tmp_path, out):
    adata = anndata.read_h5ad(slices[0])
    counts, (x, y) = adata.X.tocoo(), adata.obsm["spatial"].astype(int).T
    rows = {"geneID": adata.var_names[counts.col], "x": x[counts.row], "y": y[counts.row]}
    table = pd.DataFrame({**rows, "MIDCount": counts.data.astype(int)})
    table.to_csv(tmp_path / "chip.gem", sep="\t", index=False)
    options = "--platform", "Stereo-seq", "--bin-size", 30
    zonate("genes", tmp_path / "chip.gem", "--out", out, *options)
    assert result(out).uns["zonate"]["bin_size"] == 30
    assert result(out).X.sum() == adata.X.sum()


def test_noise_is_reported_as_noise(zonate, tmp_path, out):
    zn.io.write_h5ad(zn.datasets.simulate(800, 60, 3, effect=0), tmp_path / "noise.h5ad")
    assert "No spatial structure" in zonate("run", tmp_path / "noise.h5ad", "--out", out)
    assert pd.read_csv(out / "domains.csv")["domain"].nunique() == 1
    assert "report.html" in names(out)


def test_a_vendors_folder(zonate, real_data, out):
    zonate("run", real_data / "vendor" / "visium_v1_h5_seurat", "--domains", 5, "--out", out)
    assert names(out) >= RESULTS | {"loupe.csv"}
    assert result(out).obs["domain"].nunique() == 5
