import anndata
import numpy as np
import pandas as pd
import pytest

import zonate as zn
from zonate.comparison.design import Design
from zonate.comparison.differences import compare_genes

TABLES = ("abundance", "differences", "replicate_shares", "replicate_expression")


def called(adata, group="case", **options):
    """How many planted genes are found, and how many others."""
    zn.tl.compare(adata, "condition", **options)
    rows = adata.uns["domain"]["differences"].query("qval < 0.05")
    planted = (rows["domain"] == "x") & (rows["gene"].astype(int) < 20) & (rows["group"] == group)
    return planted.sum(), (~planted).sum()


def test_planted_changes_are_found(study):
    found, false = called(study)
    assert found >= 17 and false <= 3
    result = study.uns["domain"]
    x = result["abundance"].set_index("domain").loc["x"]
    assert x["group"] == "case" and x["qval"] < 0.01 and -1.8 < x["log2_fold_change"] < -0.9
    best = result["differences"].query("domain == 'x'").head(10)
    assert best["log2_fold_change"].mean() == pytest.approx(2, abs=0.3)
    shares = result["replicate_shares"].pivot(index="replicate", columns="domain", values="share")
    expected = pd.crosstab(study.obs["donor"], study.obs["domain"], normalize="index")
    np.testing.assert_allclose(shares, expected)
    points = result["replicate_expression"]
    points = points[(points["domain"] == "x") & (points["gene"] == best["gene"].iloc[0])]
    means = points.groupby("group", observed=True)["expression"].mean()
    assert means["case"] - means["control"] == pytest.approx(best["log2_fold_change"].iloc[0], 0.05)


def test_sections_of_a_donor_count_once(study):
    more = anndata.concat([study, *[study[study.obs["donor"] == "d0"]] * 4], index_unique="-")
    for adata in (study, more):
        zn.tl.compare(adata, "condition")
    pd.testing.assert_frame_equal(study.uns["domain"]["abundance"], more.uns["domain"]["abundance"])
    found, false = called(more)
    assert found >= 17 and false <= 3


def test_each_group_meets_the_reference(make_study):
    study = make_study([(f"d{i}", ["b", "case", "other"][i % 3]) for i in range(12)])
    found, false = called(study, reference="other")
    assert found >= 17 and false <= 3
    assert set(study.uns["domain"]["abundance"]["group"]) == {"b", "case"}


def test_pairs_remove_the_differences_between_donors(make_study):
    study = make_study([(f"d{i}", g) for i in range(4) for g in ("control", "case")], donor_sd=1.2)
    assert called(study)[0] >= 15
    assert called(study, covariates="donor")[0] >= 15
    assert called(study, replicate_key="sample")[0] <= 3


def test_paired_and_unpaired_groups_in_one_study(make_study, caplog):
    samples = [(f"d{i}", g) for i in range(4) for g in ("control", "case")]
    study = make_study(
        [*samples, ("e", "case"), *((f"h{i}", "other") for i in range(3))], donor_sd=1
    )
    found, false = called(study)
    assert found >= 15 and false <= 3
    assert set(study.uns["domain"]["differences"]["group"]) == {"case", "other"}
    assert "within each of the 4 donors" in caplog.text


@pytest.mark.parametrize("kind", [float, str])
def test_a_covariate_explains_its_own_effect(make_study, kind):
    study = make_study([(f"d{i:02}", "case" if i < 10 else "control") for i in range(20)])
    number = study.obs["donor"].str[1:].astype(int)
    study.obs["cause"] = (number < 10).astype(kind)
    study.obs["condition"] = np.where((number < 8) | (number >= 18), "case", "control")
    zn.tl.compare(study, "condition")
    assert (study.uns["domain"]["differences"].head(15)["pval"] < 0.02).all()
    assert called(study, covariates=["cause"])[0] == 0


def test_numbered_batches_and_groups_are_names(study):
    study.obs["batch"] = study.obs["donor"].str[1:].astype(int) % 3
    study.obs["text"] = study.obs["batch"].astype(str)
    study.obs["day"] = np.where(study.obs["condition"] == "case", 7.0, 0.0)
    a, b = (
        zn.tl.compare(study, "day", reference=0, covariates=name, copy=True).uns["domain"]
        for name in ("batch", "text")
    )
    pd.testing.assert_frame_equal(a["abundance"], b["abundance"])


@pytest.mark.parametrize("depth", [1, 0.02])
def test_pvalues_are_uniform_when_one_group_is_shallow(depth):
    random, groups = np.random.default_rng(0), np.repeat([0, 1], 6)
    rates = random.lognormal(3, 1.8, 4000) * np.where(groups, depth, 1)[:, None, None]
    sums = random.poisson(rates * random.gamma(12, 1 / 12, (12, 2, 4000))).astype(float)
    design = Design(groups, np.arange(12), ["a", "b"], {})
    tests = compare_genes(sums, np.full((12, 2), 50), "counts", design).tests
    assert 0.035 < (tests["pval"] < 0.05).mean() < 0.07 and (tests["qval"] < 0.05).sum() <= 1


def test_many_domains_bring_no_lone_discoveries():
    random = np.random.default_rng(0)
    design = Design(np.repeat([0, 1], 4), np.arange(8), ["a", "b"], {})
    tests = compare_genes(
        random.normal(size=(8, 60, 100)), np.full((8, 60), 10), "log", design
    ).tests
    assert (tests["pval"] * 100 < 0.05).any() and (tests["qval"] > 0.05).all()


@pytest.mark.parametrize("scaled", [False, True])
def test_normalised_values_are_averaged(study, scaled):
    values = np.log1p(study.X.toarray())
    study.X = (values - values.mean(axis=0)) / values.std(axis=0) if scaled else values
    found, false = called(study)
    assert found >= 15 and false <= 4
    with pytest.raises(zn.InputError, match="sums mean nothing"):
        zn.tl.pseudobulk(study)


def test_a_domain_that_one_group_lacks(study, caplog):
    study.obs.loc[(study.obs["domain"] == "x") & (study.obs["condition"] == "case"), "domain"] = "y"
    zn.tl.compare(study, "condition")
    assert study.uns["domain"]["abundance"].set_index("domain").loc["x", "qval"] < 1e-4
    assert set(study.uns["domain"]["differences"]["domain"]) == {"y", "z"}
    assert "domains 'x'" in caplog.text


def test_two_against_two_is_tested_only_if_it_is_the_whole_study(study):
    few = study.obs["donor"].isin(["d0", "d1", "d4", "d5"])
    small = study[few].copy()
    study.obs.loc[(study.obs["domain"] == "x") & ~few, "domain"] = "y"
    assert called(study)[0] == 0 and called(small)[0] > 10


def test_one_domain_and_too_few_spots(make_study):
    study = make_study([(i, i % 2) for i in range(6)], n_spots=5)
    study.obs["domain"] = "all"
    zn.tl.compare(study, "condition", reference=1)
    assert study.uns["domain"]["differences"].empty
    assert study.uns["domain"]["abundance"]["pval"].item() == pytest.approx(1)


def test_results_are_stored_and_follow_edits(study, tmp_path):
    copied = zn.tl.compare(study, "condition", copy=True)
    assert "domain" not in study.uns
    copied.write_h5ad(tmp_path / "a.h5ad")
    again = anndata.read_h5ad(tmp_path / "a.h5ad")
    zn.tl.merge_domains(again, ["y", "z"], name="rest")
    zn.tl.rename_domains(again, {"x": "islet"})
    for name in TABLES:
        assert set(again.uns["domain"][name]["domain"]) == {"islet", "rest"}


def test_slices_are_not_taken_for_donors(make_study, caplog):
    study = make_study([(f"d{i // 2}", "ab"[i // 4]) for i in range(8)])
    zn.tl.compare(study, "condition", replicate_key="sample")
    assert "replicate_key='donor'" in caplog.text
    del study.obs["donor"]
    with pytest.raises(zn.InputError, match="only if each slice comes from a different donor"):
        zn.tl.compare(study, "condition")


@pytest.mark.parametrize(
    ("column", "options", "words"),
    [
        (lambda o: o["donor"] == "d0", {"group_key": "new"}, "'True' has only one replicate"),
        (lambda o: "same", {"group_key": "new"}, "only the group"),
        (lambda o: None, {"group_key": "new"}, "No labelled spot"),
        (lambda o: o["condition"] + "!", {"covariates": "new"}, "confounded with 'new'"),
        (lambda o: o["sample"], {"covariates": "new"}, "too few"),
        (lambda o: np.arange(len(o)), {"covariates": "new"}, "varies within"),
        (lambda o: np.where(o["donor"] == "d1", np.nan, 3), {"covariates": "new"}, "for 'd1'"),
        (lambda o: o.index, {"replicate_key": "new"}, "1,200 samples"),
        (lambda o: o["donor"].where(o["donor"] != "d1"), {"replicate_key": "new"}, "no donor for"),
        (lambda o: 1, {"replicate_key": "condition"}, "only one replicate"),
        (lambda o: 1, {"reference": "Control"}, "no group 'Control'"),
        (lambda o: 1, {"group_key": "nope"}, "no column 'nope'"),
        (lambda o: 1, {"group_key": "domain"}, "use tl.markers"),
    ],
)
def test_refusals(study, column, options, words):
    study.obs["new"] = column(study.obs)
    with pytest.raises(zn.InputError, match=words):
        zn.tl.compare(study, **{"group_key": "condition", **options})
    assert "domain" not in study.uns


def test_pseudobulk_holds_the_sums(study):
    study.obs.loc[study.obs.index[:5], "domain"] = None
    study.obs["depth"] = study.X.sum(axis=1).A1
    bulk = zn.tl.pseudobulk(study, replicate_key="donor")
    expected = study.to_df().groupby([study.obs["donor"], study.obs["domain"]]).sum()
    np.testing.assert_array_equal(bulk.X, expected)
    assert set(bulk.obs) == {"donor", "condition", "sample", "domain", "n_spots"}
    assert bulk.obs_names[0] == "d0_x" and bulk.obs["n_spots"].sum() == study.n_obs - 5


def test_pseudobulk_keeps_a_donors_groups_apart(make_study):
    study = make_study([(f"d{i}", g) for i in range(2) for g in ("pre", "post")])
    assert zn.tl.pseudobulk(study, group_key="condition").obs_names[0] == "d0_post_x"


def test_the_pancreas_is_twelve_donors_who_lose_beta_cells(real_data):
    adata = anndata.read_h5ad(real_data / "pancreas_t1d_imc.h5ad")
    zn.tl.compare(adata, "condition", key="cell_type")
    result = adata.uns["cell_type"]
    assert result["replicate_shares"]["replicate"].nunique() == 12
    lost = result["abundance"].query("qval < 0.05 and log2_fold_change < 0")
    assert set(lost["domain"]) == {"beta"} and "Long-duration" in set(lost["group"])
