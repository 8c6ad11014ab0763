"""What the page says about each kind of result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import zonate as zn
from zonate.domains.methods import METHODS

MARKUP = "</script><img src=x onerror=alert(1)>$data"


def test_every_level_layer_and_slice_can_be_seen(show, study_report, study):
    page = show(study_report)
    views = [page.picture()]
    page.select_option("#level", "5 domains")
    assert page.locator(".domain").count() == 5
    views.append(page.picture())
    page.click(".domain >> nth=4")
    assert page.locator("#domain-detail .gene").count() > 0
    assert "Part of" in page.inner_text("#domain-detail")
    assert page.locator("#tree li li").count() == 5
    page.click("#tree .link")
    assert page.locator(".domain").count() == 3
    for layer in ("confidence", "pseudotime", "total_counts", "pattern:0", "types"):
        page.select_option("#layer", layer)
        views.append(page.picture())
    page.select_option("#slice", index=2)
    views.append(page.picture())
    assert len(set(views)) == len(views)
    assert page.texts("#slice option")[1:3] == ["donor0 · control", "donor1 · control"]


def test_shares_and_depth_are_written_out(show, study_report, study):
    page = show(study_report)
    shares = study.uns["domain"]["proportions"]
    assert page.inner_text("#proportions .stack span") == f"{shares.iloc[0, 0]:.0%}"
    page.click("#proportions summary")
    assert page.inner_text("#proportions td").startswith(shares.index[0])
    totals = study.X.sum(axis=1)
    for card, column in {"#quality": "sample", "#confidence": "domain"}.items():
        first = totals[study.obs[column].cat.codes == 0]
        shown = page.inner_text(f"{card} .depth").replace(",", "")
        assert float(shown) == pytest.approx(np.median(first), abs=0.5)


def test_the_methods_tell_runs_apart_and_copy_with_references(show, tissue):
    zn.tl.spatial_genes(tissue, fdr=0.01, depth=None)
    tissue.obsm["X_pca"] = np.log1p(tissue.X[:, :20].toarray())
    model = zn.DomainModel(use_rep="X_pca", smoothing=2, rng=7)
    model.fit_predict(tissue)
    page = show(tissue)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy")
    page.wait_for_selector("#copy:has-text('Copied')")
    text = page.evaluate("navigator.clipboard.readText()")
    for words in (
        *("rate of 0.01", "Depth was not corrected", "smoothing = 2", "rng = 7", "“X_pca”"),
        *("chosen from the data", "Biomolecules 14(6), 674 (2024). doi:10.3390/biom14060674"),
    ):
        assert words in text
    assert "expression features" not in text
    assert "Score (higher is better)" in page.text_content("#evidence svg")


def test_a_joint_fit_is_mentioned(show, study_report):
    text = show(study_report).inner_text("#methods")
    assert "6 slices were fitted jointly" in text and "batch" in text


def test_names_stay_text(show, study):
    study.var_names = [MARKUP] * study.n_vars
    study.obs["sample"] = study.obs["sample"].cat.rename_categories([MARKUP, "<!--", *"abcd"])
    study.uns["spatial"] = {
        MARKUP: {
            "images": {"hires": np.random.default_rng(0).random((30, 30))},
            "scalefactors": {"tissue_hires_scalef": 0.1},
        }
    }
    zn.tl.markers(study)
    zn.tl.rename_domains(study, {"1": MARKUP})
    page = show(study, title=MARKUP)
    page.click(".domain >> nth=0")
    assert page.text_content("h1") == page.text_content(".domain b") == MARKUP
    assert page.text_content(".detail .gene").startswith(MARKUP)
    assert page.locator("img").count() == 0
    assert page.is_visible("#opacity")


def test_noise_is_called_noise(show):
    adata = zn.datasets.simulate(500, 30, 3, effect=0)
    zn.tl.spatial_genes(adata)
    zn.tl.gene_patterns(adata)
    zn.tl.domains(adata, n_domains=3)
    page = show(adata)
    assert "No spatial structure was found" in page.inner_text("#findings")
    assert page.locator(".domain").count() == 3


def test_own_labels_in_three_dimensions_and_many_slices(show):
    adata = zn.datasets.simulate(1000, 30, 3, n_slices=100)
    adata.obsm["spatial"] = np.c_[adata.obsm["spatial"], np.arange(1000) % 7]
    adata.obs["region"] = adata.obs["true_domain"].astype(object).where(np.arange(1000) >= 15)
    before = repr(adata)
    page = show(adata, key="region")
    page.click(".domain >> nth=0")
    assert page.locator(".detail .gene").count() > 0
    assert page.locator("#proportions .stack").count() == 99
    assert page.locator("#proportions").bounding_box()["height"] < 720
    assert "three-dimensional" in page.inner_text("#hint")
    assert repr(adata) == before


def test_labels_without_expression(show, stripes):
    page = show(stripes[:, :0].copy())
    assert "no expression values" in page.inner_text("#quality")
    assert page.color(5, 5) == "#ff0000"


def test_a_result_of_the_first_release(show):
    page = show(zn.read(Path(__file__).parents[1] / "model" / "format1" / "analysed.h5ad"))
    assert page.texts("#level option") == ["3 domains", "4 domains"]
    page.click(".domain:has-text('Cortex')")
    assert page.locator("#domain-detail .gene").count() > 0
    assert "Borders" in page.inner_text("#domain-detail")
    assert page.is_visible("[data-pane=patterns]") and page.is_visible("#make-up")


def test_reports_have_their_own_titles(stripes, tmp_path):
    for path, title in {"ovary/report.html": "ovary", "liver.html": "liver"}.items():
        assert f"<title>{title} ·" in zn.report(stripes, tmp_path / path).read_text("utf-8")


def test_a_failure_keeps_the_earlier_report(stripes, tmp_path):
    path = zn.report(stripes, tmp_path / "report.html")
    earlier = path.read_bytes()
    with pytest.raises(zn.InputError, match="no column 'nope'"):
        zn.report(stripes, path, key="nope")
    assert path.read_bytes() == earlier
    assert list(tmp_path.iterdir()) == [path]


def test_groups_have_a_point_for_each_donor_and_lead_to_a_map(show, study_report):
    page = show(study_report)
    assert page.locator("#abundance figure >> nth=0 >> circle").count() == 6
    page.click("#abundance figcaption button")
    page.click("#compare-detail .gene:text-is('gene0')")
    assert page.drawn().inner_text("#showing-name") == "gene0"
    points = dict(text.split(": ") for text in page.texts("#changed-gene circle title"))
    assert len(points) == 6 and float(points["x (treated)"]) > float(points["u (control)"]) + 1


def test_findings_names_and_cell_types(show, stripes):
    stripes = AnnData(np.tile(stripes.X, 2), stripes.obs, obsm=dict(stripes.obsm))
    stripes.obs["cell_type"] = np.repeat(["a", "b", "c", "d"], 200)
    zn.tl.deconvolve(stripes, stripes.copy())
    zn.tl.name_domains(stripes, {"Right": ["3", "15"]})
    zn.tl.qc(stripes)
    stripes.uns["qc"]["findings"] = pd.DataFrame(
        {"slice": "", "kind": "depth", "message": [f"Finding {i}." for i in range(5)]}
    )
    page = show(stripes)
    assert "Finding 0." in page.inner_text("#findings")
    assert "2 more findings" in page.inner_text("#findings")
    page.click(".domain >> nth=3")
    assert "Cell types: d" in page.inner_text("#domain-detail")
    page.click("text=Use it")
    assert page.texts(".domain b")[3] == "Right"
    page.click("[data-pane=types]")
    page.click("#types [data-layer='type:3']")
    shares = [float(page.tip(x, 5).split("d: ")[1].strip("≥ ").split()[0]) for x in (5, 35)]
    assert shares[0] < 0.2 < 0.8 < shares[1]


def test_a_saved_model_is_not_described_as_a_fit(show, tissue):
    zn.DomainModel().fit(tissue).predict(tissue)
    page = show(tissue)
    text = page.inner_text("#methods")
    assert "a saved model labelled" in text and "chosen from the data" not in text
    assert page.locator("#evidence").count() == 0


def test_a_guided_fit_is_not_described_as_a_vote(show, tissue):
    zn.tl.domains(tissue, 2)
    assert "Potts model" in show(tissue).inner_text("#methods")
    tissue.obs["drawn"] = tissue.obs["domain"].where(np.arange(tissue.n_obs) % 10 == 0)
    zn.tl.domains(tissue, labels="drawn")
    text = show(tissue).inner_text("#methods")
    assert "linear discriminant" in text and "consensus" not in text and "n_fits" not in text


def test_a_method_needs_only_its_registration(show, tissue, monkeypatch):
    monkeypatch.setitem(METHODS, "mine", METHODS["consensus"])
    zn.tl.domains(tissue, 2, method="mine")
    assert "found with Zonate's method “mine”" in show(tissue).inner_text("#methods")


def test_lines_join_a_paired_donors_points(show, study, study_report):
    def chart(source):
        page = show(source)
        page.click("[data-pane=compare]")
        page.click("#compare-list .row >> nth=0")
        return page.locator("#compare-detail svg").first

    assert chart(study_report).locator(".paired").count() == 0
    study.obs["donor"] = study.obs["donor"].map(dict(zip("uvwxyz", "uvwwuv", strict=True)))
    zn.tl.compare(study, "condition", replicate_key="donor", reference="control")
    drawn, ends = chart(study), {}
    for point in drawn.locator("circle").all():
        place = ",".join(map(point.get_attribute, ("cx", "cy")))
        ends.setdefault(point.text_content().split()[0], []).append(place)
    lines = [line.get_attribute("points").split() for line in drawn.locator(".paired").all()]
    assert len(lines) == 3
    assert sorted(lines) == sorted(ends.values())
