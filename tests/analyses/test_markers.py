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
from zonate.markers.wilcoxon import marker_statistics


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
    found = marker_statistics(counts, summarise(counts), labels, in_reference)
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
