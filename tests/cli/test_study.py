"""The flags for whole studies: sheets, quality, names, cell types and comparisons."""

import json
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest

import zonate as zn


def result(folder):
    return anndata.read_h5ad(folder / "result.h5ad")


def test_groups_are_compared_by_donor(studied):
    out, printed = studied
    record = result(out).uns["domain"]
    params = record["analyses"]["abundance"]["params"]
    assert (params["reference"], list(params["covariates"])) == ("well", ["age"])
    assert record["batch_key"] == "donor" and "ill against well" in printed
    assert set(pd.read_csv(out / "abundance.csv")["group"]) == {"ill"}
    counts = pd.read_csv(out / "pseudobulk_counts.csv", index_col=0)
    samples = pd.read_csv(out / "pseudobulk_samples.csv", index_col=0)
    assert list(counts) == list(samples.index) and samples["donor"].nunique() == 6
    assert counts.to_numpy().sum() == result(out).X.sum()


def test_names_types_and_groups_describe_the_new_domains(studied):
    out, printed = studied
    obs, names = result(out).obs, pd.read_csv(out / "names.csv", dtype=str)
    meaning = pd.crosstab(obs["domain"], obs["true_domain"]).idxmax(axis=1)
    assert list(names["name"]) == [f"Zone {meaning[domain]}" for domain in names["domain"]]
    assert f"1: {names['name'][0]}" in printed
    assert np.mean(obs["likely_type"].astype(str) == obs["true_cell_type"].astype(str)) > 0.7
    for table, column in (("composition", "domain"), ("genes_by_group", "group")):
        assert set(pd.read_csv(out / f"{table}.csv")[column]) == {1, 2, 3}


def test_each_level_has_its_markers_once(studied):
    uns = result(studied[0]).uns
    assert ["markers" in uns[key] for key in ("domain", "domain_3", "domain_5")] == [1, 0, 1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--compare stage", "no column 'stage'"),
        ("--compare donor --replicate sample", "only one replicate"),
        ("--compare condition --baseline fine", "set --baseline to one of 'ill', 'well'"),
        ("--compare condition --adjust-for site", "leave it out of --adjust-for"),
        ("--compare condition --reference well", "The group to compare with is --baseline"),
        ("--adjust-for age", "--adjust-for needs --compare"),
        ("--replicate mouse", "no column 'mouse'"),
        ("--batch-key chip", "--batch-key is 'chip'"),
        ("--groupby domain_9", "no column 'domain_9'"),
        ("--covariates domain --covariates kind", "no column 'kind'"),
        ("--labels strokes.csv", "neither a file of labels nor a column"),
        ("--labels true_domain --method sece", "--labels needs --method consensus"),
        ("--gene-sets other.gmt", "None of the listed genes"),
        ("--reference cells.h5ad", "with --cell-type-key"),
        ("--min-counts 1e9", "which no spot reaches"),
    ],
)
def test_faults_are_refused_before_the_long_steps(
    zonate, study, out, monkeypatch, options, expected
):
    monkeypatch.chdir(study)
    (study / "other.gmt").write_text("Layer 5\t\tPCP4\tRORB")
    printed = zonate("run", "--samples", "samples.csv", "--out", out, *options.split(), status=1)
    assert expected in printed.splitlines()[-1]
    assert "Spatial genes" not in printed and not out.exists()


def test_inputs_come_from_the_sheet_or_the_line(zonate, study, out):
    assert "with --samples" in zonate("run", study / "samples.csv", "--out", out, status=1)
    zonate("run", "--out", out, status=2)
    zonate("run", study / "s0.h5ad", "--samples", study / "samples.csv", "--out", out, status=2)


def test_no_result_replaces_a_sheets_file_or_a_list(refused, finished, slices, study, out):
    shutil.copytree(finished, out)
    (out / "sheet.csv").write_text("sample,path\nA,result.h5ad")
    options = "--out", out, "--overwrite"
    assert "is an input" in refused("genes", "--samples", out / "sheet.csv", *options)
    (out / "names.csv").write_text("name,gene\nA,B")
    assert "is an input" in refused("run", slices[0], "--gene-sets", out / "names.csv", *options)


def test_a_failed_comparison_keeps_the_rest(refused, studied, study, out, monkeypatch):
    monkeypatch.setattr(zn.tl, "compare", lambda *given, **options: 1 / 0)
    cause = refused(
        *("apply", studied[0] / "model.zonate", "--samples", study / "samples.csv"),
        *("--compare", "condition", "--batch-key", "none", "--out", out),
    )
    assert "Comparison failed: ZeroDivisionError" in cause and str(out) in cause
    assert (out / "report.html").exists() and not result(out).uns["domain"]["batch_key"]


def test_filtered_spots_keep_their_rows_and_a_shallow_slice_is_named(zonate, slices, tmp_path, out):
    shallow = anndata.read_h5ad(slices[2])
    shallow.X.data = np.random.default_rng(0).binomial(shallow.X.data.astype(int), 0.1).astype("f4")
    zn.io.write_h5ad(shallow, tmp_path / "failed.h5ad")
    inputs = *slices[:2], tmp_path / "failed.h5ad"
    printed = zonate("run", *inputs, "--min-counts", 8, "--domains", 3, "--out", out)
    obs, findings = result(out).obs, pd.read_csv(out / "qc.csv")
    assert len(obs) == 3000 and obs["domain"].isna().equals(obs["total_counts"] < 8)
    assert "failed" in set(findings["slice"])
    assert all(message in printed for message in findings["message"])


def test_genes_beyond_the_domains_are_tested_after_them(zonate, finished, slices, out):
    printed = zonate("run", *slices[:2], "--domains", 3, "--covariates", "domain", "--out", out)
    assert printed.index("Domains") < printed.index("Spatial genes")
    beyond, plain = (result(folder).var["spatial_score"].sum() for folder in (out, finished))
    assert beyond < plain / 2


def test_scaled_values_that_a_gene_test_refuses_still_give_domains(zonate, slices, tmp_path, out):
    adata = anndata.read_h5ad(slices[0])
    values = np.log1p(adata.X.toarray())
    adata.X = (values - values.mean(axis=0)) / values.std(axis=0)
    zn.io.write_h5ad(adata, tmp_path / "scaled.h5ad")
    options = "--gene-method", "somde", "--domains", 3, "--replicate", "true_cell_type"
    printed = zonate("run", tmp_path / "scaled.h5ad", *options, "--out", out)
    assert "Spatial genes were left out" in printed and "pseudobulk was left out" in printed
    assert result(out).obs["domain"].nunique() == 3


@pytest.mark.parametrize("source", ["column", "files"])
def test_labels_name_the_domains_on_every_slice(zonate, slices, tmp_path, out, source):
    adata, inputs = anndata.read_h5ad(slices[0]), list(slices[:2])
    adata.obs["drawn"] = ("Zone " + adata.obs["true_domain"].astype(str))[::10]
    if source == "column":
        zn.io.write_h5ad(adata, tmp_path / "a.h5ad")
        words = [tmp_path / "a.h5ad", inputs[1], "--labels", "drawn"]
    else:
        drawn = adata.obs["drawn"].dropna().rename_axis("Barcode")
        drawn[:-1].to_csv(tmp_path / "loupe.csv")
        x, y = adata[drawn.index[-1]].obsm["spatial"][0].tolist()
        ring = [[(x + dx) / 2, (y + dy) / 2] for dx, dy in [(-1, -1), (-1, 1), (2, 0), (-1, -1)]]
        shape = {"type": "Polygon", "coordinates": [ring]}
        feature = {"type": "Feature", "geometry": shape, "properties": {"name": drawn.iloc[-1]}}
        (tmp_path / "qupath.geojson").write_text(json.dumps(feature))
        files = [f"--labels=a={tmp_path / name}" for name in ("loupe.csv", "qupath.geojson")]
        words = [*inputs, *files, "--pixel-size", 2]
    zonate("run", *words, "--out", out)
    found = result(out)
    assert found.uns["domain"]["label_agreement"]["n_labelled"].sum() == 100
    assert np.mean(found.obs["domain"] == "Zone " + found.obs["true_domain"].astype(str)) > 0.8
