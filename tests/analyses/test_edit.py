import anndata
import numpy as np
import pandas as pd
import pytest

import zonate as zn


def colors_of(adata):
    return dict(zip(adata.obs["domain"].cat.categories, adata.uns["domain_colors"], strict=True))


def assert_tables_follow(adata):
    fresh = adata.copy()
    zn.tl.markers(fresh)
    zn.tl.borders(fresh)
    zn.tl.composition(fresh, types="true_cell_type")
    for name in ("markers", "borders", "composition"):
        pd.testing.assert_frame_equal(adata.uns["domain"][name], fresh.uns["domain"][name])
    names = adata.obs["domain"].cat.categories
    assert adata.uns["domain"]["proportions"].shape == (2, len(names))
    assert list(adata.uns["domain"]["trajectory"]["domain"].cat.categories) == list(names)


@pytest.mark.filterwarnings("error:.*slash")
def test_renaming_survives_a_file(analysed, tmp_path):
    before = colors_of(analysed)
    zn.tl.rename_domains(analysed, {1: "L2/3", "2": "1"})
    analysed.write_h5ad(tmp_path / "a.h5ad")
    analysed = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert (colors_of(analysed)["L2/3"], colors_of(analysed)["1"]) == (before["1"], before["2"])
    assert list(analysed.uns["domain"]["analyses"]["trajectory"]["params"]["root"]) == ["L2/3"]
    zn.tl.rename_domains(analysed, {"3": "deep"})
    assert_tables_follow(analysed)


def test_merging(analysed):
    merged = zn.tl.merge_domains(analysed, ["3", "2"], copy=True)
    assert ((merged.obs["domain"] == "2+3") == analysed.obs["domain"].isin(["2", "3"])).all()
    assert colors_of(merged)["2+3"] == colors_of(analysed)["2"]
    assert merged.uns["domain"]["n_domains"] == analysed.uns["domain"]["n_domains"] - 1
    assert_tables_follow(merged)


def test_a_comparison_that_a_merge_undoes_is_dropped(analysed, caplog):
    zn.tl.markers(analysed, groups="1", reference="2", key_added="pair")
    zn.tl.merge_domains(analysed, [1, 2])
    assert "pair" not in analysed.uns["domain"]
    assert "no longer applies" in caplog.text


def test_subdividing_undoes_a_merge(analysed):
    original = analysed.obs.copy()
    zn.tl.merge_domains(analysed, [1, 2], name="both")
    zn.tl.subdivide_domain(analysed, "both", n_domains=2)
    assert list(analysed.obs["domain"].cat.categories[:3]) == ["both.1", "both.2", "3"]
    assert zn.metrics.ari(original["domain"], analysed.obs["domain"]) > 0.85
    assert len(set(analysed.uns["domain_colors"])) == analysed.obs["domain"].nunique()
    assert np.all(analysed.obs["domain_confidence"] <= original["domain_confidence"] + 1e-6)
    assert_tables_follow(analysed)


def test_subdividing_uses_the_embedding_that_the_fit_used(stripes):
    stripes.obsm["features"] = stripes.obsm.pop("X_niche")
    zn.tl.domains(stripes, n_domains=2, use_rep="features")
    zn.tl.subdivide_domain(stripes, 2, n_domains=2)
    assert list(stripes.obs["domain"].cat.categories) == ["1", "2.1", "2.2"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda adata: zn.tl.rename_domains(adata, {"z": "x"}), "no domain 'z'"),
        (lambda adata: zn.tl.rename_domains(adata, {"a": " "}), "empty"),
        (lambda adata: zn.tl.merge_domains(adata, "a"), "two or more"),
        (lambda adata: zn.tl.merge_domains(adata, ["a", "b"], name="c"), "already called"),
    ],
)
def test_a_bad_edit_changes_nothing(stripes, edit, words):
    with pytest.raises(zn.InputError, match=words):
        edit(stripes)
    assert list(stripes.obs["domain"].cat.categories) == list("abcd")


def test_subdividing_keeps_the_fits_settings_and_every_label():
    pytest.importorskip("torch")
    adata = zn.datasets.simulate(400, 30, 3, effect=2.5, depth=8)
    quick = {"autoencoder_epochs": 2, "attention_epochs": 2, "hidden_size": 8, "latent_size": 4}
    zn.tl.domains(adata, 2, method="sece", min_counts=1, **quick)
    labelled = adata.obs["domain"].notna()
    zn.tl.subdivide_domain(adata, "1", n_domains=2)
    assert adata.obs["domain"].notna().equals(labelled)
    assert (adata.obs["domain_confidence"][labelled] > 0).mean() > 0.9
