import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import zonate as zn
from zonate.counts.blocks import Counts
from zonate.counts.summary import summarise
from zonate.markers import ranks
from zonate.markers.wilcoxon import wilcoxon
from zonate.results.labels import find_labels
from zonate.results.markers import shown_markers


def table_of(adata, **options):
    zn.tl.markers(adata, **options)
    return adata.uns["domain"]["markers"].set_index(["domain", "gene"]).sort_index()


@pytest.mark.parametrize("tie_correct", [True, False])
def test_statistics_are_scanpys(labelled, tie_correct):
    import scanpy as sc

    ours = table_of(labelled, tie_correct=tie_correct)
    # By hand, since scanpy's own normalisation takes seconds to compile.
    totals = labelled.X.toarray().sum(axis=1, keepdims=True)
    labelled.X = np.log1p(labelled.X.toarray() * (np.median(totals) / totals))
    sc.tl.rank_genes_groups(
        labelled, "domain", method="wilcoxon", tie_correct=tie_correct, pts=True
    )
    theirs = sc.get.rank_genes_groups_df(labelled, None).set_index(["group", "names"])
    theirs = theirs.loc[ours.index]
    for own, other in {
        "score": "scores",
        "log2_fold_change": "logfoldchanges",
        "qval": "pvals_adj",
        "share_in": "pct_nz_group",
        "share_out": "pct_nz_reference",
    }.items():
        np.testing.assert_allclose(ours[own], theirs[other], atol=5e-3)


@given(st.integers(0, 10_000), st.lists(st.booleans(), min_size=4, max_size=4), st.booleans())
def test_any_reference_agrees_with_mann_whitney(seed, in_reference, signed):
    random = np.random.default_rng(seed)
    values = (random.integers(-2 * signed, 4, (60, 3)) * 0.5).astype(np.float32)
    labels = np.r_[np.arange(4), random.integers(-1, 4, 56)]
    counts, in_reference = Counts(sparse.csr_matrix(values)), np.array(in_reference)
    found = wilcoxon(counts, summarise(counts), labels, 0 * labels, in_reference)
    for domain in range(4):
        others = values[(labels >= 0) & in_reference[labels] & (labels != domain)]
        if len(others):
            own = values[labels == domain]
            test = stats.mannwhitneyu(own, others, method="asymptotic", use_continuity=False)
            np.testing.assert_allclose(found["pval"][:, domain], test.pvalue, rtol=1e-6)
            np.testing.assert_allclose(found["mean_out"][:, domain], others.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("scaled", [False, True])
def test_rounded_ranks_of_large_data_stay_close(labelled, monkeypatch, scaled):
    if scaled:
        labelled.X = stats.zscore(np.log1p(labelled.X.toarray()))
    exact = table_of(labelled)
    monkeypatch.setattr(ranks, "MOST_KEYS", 1000)
    rounded = table_of(labelled)
    assert 0 < (exact["score"] - rounded["score"]).abs().max() < 0.3
    pd.testing.assert_series_equal(exact["log2_fold_change"], rounded["log2_fold_change"])


def test_top_markers_are_the_planted_genes(labelled):
    top = table_of(labelled).query("rank == 1").reset_index()
    assert len(top) == 4
    assert labelled.var["true_spatial"][top["gene"]].all()


def test_chosen_domains_ignore_the_rest(labelled):
    table = table_of(labelled, groups=[1], reference=["2", "3"])
    labelled.obs["domain"] = labelled.obs["domain"].map({"1": "1", "2": "x", "3": "x"})
    assert set(table.index.get_level_values(0)) == {"1"}
    np.testing.assert_allclose(table["score"], table_of(labelled).loc["1", "score"])


def test_awkward_genes_and_spots(labelled):
    values = labelled.X.toarray()
    values[:, 0], values[:5] = 0, 0
    labelled.X = sparse.csc_matrix(values.astype(np.uint8))
    labelled.var_names = ["zero", "twin", "twin", *labelled.var_names[3:]]
    labelled.obs["domain"] = labelled.obs["domain"].cat.add_categories(["lone", "unused"])
    labelled.obs.loc["cell9", "domain"] = "lone"
    table = table_of(labelled)
    assert np.isfinite(table.to_numpy()).all()
    assert table.loc[("1", "zero"), "pval"] == pytest.approx(1)
    assert {"twin", "twin-1"} <= set(table.loc["lone"].index)


def test_one_domain_has_no_markers(labelled):
    labelled.obs["domain"] = "all"
    assert table_of(labelled).empty


def test_backed_data_gives_the_same_table(labelled, tmp_path):
    labelled.write_h5ad(tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    copied = zn.tl.markers(backed, copy=True)
    assert "domain" not in backed.uns
    pd.testing.assert_frame_equal(table_of(backed), table_of(labelled))
    pd.testing.assert_frame_equal(copied.uns["domain"]["markers"], backed.uns["domain"]["markers"])


def test_a_new_fit_discards_markers(analysed):
    zn.tl.domains(analysed, n_domains=2)
    assert "markers" not in analysed.uns["domain"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"key": "nope"}, "no column 'nope'"),
        ({"groups": "9"}, "no domain '9'"),
        ({"groups": "1", "reference": "1"}, "same domain"),
        ({"key_added": "analyses"}, "holds something else"),
    ],
)
def test_bad_requests(labelled, options, words):
    with pytest.raises(zn.InputError, match=words):
        zn.tl.markers(labelled, **options)


def shown(adata, key="domain"):
    zn.tl.markers(adata, key=key)
    return shown_markers(adata.uns[key]["markers"], find_labels(adata, key))


def study(domains, slices, batch_effect=0.7):
    """Genes 0 to 4 are three times as high in domain 0, 5 to 9 in domain 1, and so on."""
    random = np.random.default_rng(0)
    batches = np.exp(batch_effect * random.standard_normal((slices.max() + 1, 200)))
    rates = batches[slices] * np.where(np.arange(200) // 5 == domains[:, None], 3, 1)
    obs = pd.DataFrame({"domain": domains, "sample": slices}).astype("category").rename(index=str)
    adata = anndata.AnnData(sparse.csr_matrix(random.poisson(rates).astype("f4")), obs=obs)
    adata.obsm["spatial"] = random.random((len(obs), 2))
    adata.uns["zonate"] = {"library_key": "sample"}
    return adata


def are_planted(rows):
    return rows["gene"].astype(int) // 5 == rows["domain"].astype(int)


def test_shown_markers_are_significant_raised_and_highest(labelled):
    rows, table = shown(labelled), labelled.uns["domain"]["markers"]
    highest = table.loc[table.groupby("gene", observed=True)["mean_in"].idxmax()]
    assert set(rows.index) <= set(highest.index)
    assert (rows["qval"] < 0.05).all() and (rows["share_in"] >= 0.1).all()
    assert list(rows.query("rank == 1")["domain"]) == list("1234")


def test_arbitrary_labels_show_no_markers(labelled):
    labelled.obs["domain"] = np.random.default_rng(0).integers(0, 4, labelled.n_obs)
    assert shown(labelled).empty


def test_a_table_of_scanpys_columns_shows_the_same_markers(labelled):
    rows, table = shown(labelled), labelled.uns["domain"]["markers"]
    plain = table.drop(columns=["auc", "margin", "marker_rank"])
    assert list(shown_markers(plain, find_labels(labelled, "domain")).index) == list(rows.index)


def test_four_spots_give_a_small_fold_change(labelled):
    values = labelled.X.toarray()
    values[:, 0] = 0
    values[np.flatnonzero(labelled.obs["domain"] == "1")[:4], 0] = 1
    labelled.X = values
    row = table_of(labelled).loc[("1", "gene0")]
    assert 2 < row["log2_fold_change"] < 3.5 and row["marker_rank"] == 0


def test_a_domain_of_one_slice_is_not_marked_by_its_batch():
    slices = np.repeat([0, 1, 2], 400)
    adata = study(np.arange(1200) % np.where(slices == 2, 3, 2), slices)
    rows, table = shown(adata), adata.uns["domain"]["markers"]
    assert are_planted(rows).all() and (rows["domain"] == "2").sum() == 5
    assert table["score"][~are_planted(table)].max() < 4


def test_slices_are_combined_by_van_elterens_rule(monkeypatch):
    random = np.random.default_rng(1)
    values = random.integers(0, 4, (90, 3)) * 0.5
    labels, slices = random.integers(0, 2, 90), random.choice(3, 90, p=[0.2, 0.3, 0.5])
    excess = variance = 0
    for rows in (slices == s for s in range(3)):
        ranked, inside = stats.rankdata(values[rows], axis=0), labels[rows] == 0
        n, m, w = inside.sum(), (~inside).sum(), 1 / (rows.sum() + 1)
        excess += w * (ranked[inside].sum(axis=0) - n * (n + m + 1) / 2)
        variance += w**2 * n * m / (n + m) * ranked.var(axis=0, ddof=1)
    counts = Counts(sparse.csr_matrix(values))
    for most in (2**20, 1):
        monkeypatch.setattr(ranks, "_MOST_TALLIES", most)
        found = wilcoxon(counts, summarise(counts), labels, slices, np.ones(2, bool))
        np.testing.assert_allclose(found["score"][:, 0], excess / np.sqrt(variance))


@pytest.mark.parametrize("strays", [0, 0.02])
def test_cores_of_one_domain_are_marked_by_what_the_cores_share(strays, caplog):
    slices = np.repeat(np.arange(12), 100)
    stray = np.random.default_rng(0).random(1200) < strays
    adata = study((slices + stray) % 3, slices, batch_effect=0.2)
    rows = shown(adata)
    assert are_planted(rows).mean() > 0.85 and are_planted(rows).sum() >= 12
    assert adata.uns["domain"]["markers"][["pval", "qval"]].isna().all(axis=None)
    assert "tl.compare" in caplog.text


def test_a_condition_is_ranked_without_pvalues():
    adata = study(np.arange(800) % 2, np.repeat(np.arange(4), 200))
    adata.obs["half"] = adata.obs["sample"].astype(int) // 2
    assert shown(adata, "half").empty
    table = adata.uns["half"]["markers"]
    assert table["pval"].isna().all() and table["score"].max() > 5


@pytest.mark.parametrize(
    ("name", "known"),
    [
        (
            "dlpfc_151673",
            {"Layer2": "HPCAL1", "Layer4": "RORB", "Layer5": "PCP4", "Layer6": "KRT17"},
        ),
        ("slideseq_ovary_untreated", {"Antral": "Inhbb", "Preantral": "Zp3"}),
    ],
)
def test_known_markers_come_out_on_top(real_data, name, known):
    top = shown(anndata.read_h5ad(real_data / f"{name}.h5ad"), "truth").query("rank <= 10")
    assert set(known.items()) <= set(zip(top["domain"], top["gene"], strict=True))
