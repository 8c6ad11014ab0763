"""`zonate edit`, with edits as the report saves them."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest

import zonate as zn
from zonate.reporting.edits import fingerprint
from zonate.results.labels import find_labels


def result(folder):
    return anndata.read_h5ad(folder / "result.h5ad")


def files(folder):
    return {path.name for path in folder.iterdir()}


@pytest.fixture
def saved(tmp_path):
    def saved(folder, level="domain", **edits):
        adata = result(folder)
        content = {"format": "zonate-edits", "version": 1, "title": "My study", "level": level}
        content |= {"data": fingerprint(adata), "labels": find_labels(adata, level).checksum}
        content |= {"names": {}, "strokes": [], "replaced": [], "genes": [], **edits}
        (tmp_path / "edits.json").write_text(json.dumps(content))
        return tmp_path / "edits.json"

    return saved


def predicted(folder, study):
    adata = zn.read_samples(study / "samples.csv")
    zn.DomainModel.load(folder / "model.zonate").predict(adata, batch_key="donor")
    return adata.obs["domain"].astype(str)


@pytest.mark.parametrize("level", ["domain", "domain_5"])
def test_names_and_merges_reach_every_table_and_the_model(
    zonate, contents, saved, studied, study, out, level
):
    folder, names = studied[0], {"1": "Cortex", "2": "=Rim", "3": "=Rim"}
    before = contents(folder)
    printed = zonate("edit", folder, saved(folder, level, names=names), "--out", out)
    assert "removed" not in printed and contents(folder) == before
    edited, expected = result(out), result(folder).obs[level].astype(str).replace(names)
    assert list(edited.obs["domain"]) == list(expected)
    assert np.mean(predicted(out, study) == expected) > 0.99
    assert (
        not edited.uns["domain"]["applied"] and "1 to Cortex" in edited.uns["domain"]["edits"][-1]
    )
    for name in (
        "markers",
        "abundance",
        "names",
        "composition",
        "pseudobulk_samples",
        "qc_domains",
    ):
        assert pd.read_csv(out / f"{name}.csv")["domain"].nunique() == expected.nunique()
    assert "Cortex" in set(pd.read_csv(out / "genes_by_group.csv")["group"])
    assert {"genes.csv", "cell_type_shares.csv", "edits.json"} <= files(out)
    assert "<title>My study" in (out / "report.html").read_text("utf-8")


def test_an_edited_result_can_be_edited_again(zonate, saved, studied, study, tmp_path, out):
    first = tmp_path / "first"
    zonate("edit", studied[0], saved(studied[0], names={"1": "A", "2": "A"}), "--out", first)
    zonate("edit", first, saved(first, "domain_5", names={"5": "B"}), "--out", out)
    obs = result(out).obs
    assert set(obs["domain"]) == {*"1234B"} and set(obs["domain_3"]) == {*"A3"}
    assert set(predicted(out, study)) == {*"1234B"}
    assert "markers_domain_3.csv" in files(out) and "markers_domain_5.csv" not in files(out)


def test_strokes_fit_the_domains_again(zonate, saved, studied, study, out):
    adata = result(studied[0])
    first = adata[adata.obs["sample"] == "S0"]
    strokes = [
        {"name": f"Zone {name}", "slice": "S0", "width": 1, "points": [point]}
        for name, point in zip(
            first.obs["true_domain"], first.obsm["spatial"].tolist(), strict=True
        )
    ]
    edits = saved(studied[0], strokes=strokes[::4], replaced=[*"123"])
    assert "removed" not in zonate("edit", studied[0], edits, "--out", out)
    edited = result(out)
    truth = "Zone " + edited.obs["true_domain"].astype(str)
    assert np.mean(edited.obs["domain"] == truth) > 0.8 < np.mean(predicted(out, study) == truth)
    assert edited.uns["domain"]["batch_key"] == "donor"
    assert set(pd.read_csv(out / "abundance.csv")["domain"]) == set(truth)


def test_an_applied_result_takes_its_model_by_name(zonate, saved, finished, slices, tmp_path, out):
    model, applied = finished / "model.zonate", tmp_path / "applied"
    zonate("apply", model, slices[2], "--out", applied)
    edits = saved(applied, names={"1": "Cortex"})
    assert "add --model" in zonate("edit", applied, edits, "--out", tmp_path / "bare")
    zonate("edit", applied, edits, "--model", model, "--out", out)
    labelled = zn.DomainModel.load(out / "model.zonate").predict(zn.read(slices[2]), copy=True)
    assert list(labelled.obs["domain"]) == list(result(out).obs["domain"])


def test_genes_beyond_the_domains_are_tested_again(zonate, saved, slices, tmp_path, out):
    first = tmp_path / "first"
    zonate("run", slices[0], "--domains", 3, "--covariates", "domain", "--out", first)
    edits = saved(first, names={"1": "A", "2": "A"})
    assert "removed" not in zonate("edit", first, edits, "--out", out)
    before, after = (result(folder).var["spatial_score"].sum() for folder in (first, out))
    assert after > 2 * before


def test_edits_for_other_data_or_into_their_own_folder(refused, saved, studied, finished, out):
    edits = saved(studied[0], names={"1": "Cortex"})
    assert "made for other data" in refused("edit", finished, edits, "--out", out)
    assert "has no result.h5ad" in refused("edit", edits.parent, edits, "--out", out)
    assert "is an input" in refused("edit", studied[0], edits, "--out", studied[0], "--overwrite")
