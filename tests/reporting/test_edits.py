"""Editing in the report, and reading the file that it saves."""

import json
from functools import partial

import numpy as np
import pytest

import zonate as zn
from zonate.reporting.edits import fingerprint, read_edits
from zonate.results.labels import find_labels

MARKUP = "=1+1 </script><b>Ü"


def name(page, number, text):
    page.fill(f"#names [type=text] >> nth={number}", text)
    page.keyboard.press("Enter")


def draw(page, text, *path):
    page.fill("#stroke-name", text)
    page.keyboard.press("Enter")
    page.mouse.move(*page.at(*path[0]))
    page.mouse.down()
    for position in path[1:]:
        page.mouse.move(*page.at(*position), steps=3)
    page.mouse.up()


def editing(page):
    page.click("[data-pane=edit]")
    return page


def downloaded(page, adata):
    return read_edits(page.saved("#download")[1], adata)


def test_names_and_merges_outlive_a_reload(show, stripes_report, stripes):
    page = editing(show(stripes_report))
    page.click("#download")
    assert "nothing to download" in page.inner_text("#edit-message")
    for number in (1, 2):
        page.check(f"#names [type=checkbox] >> nth={number}")
    page.click("#merge")
    name(page, 3, "Wrong")
    page.click("#undo")
    name(page, 1, "Middle")
    page.fill("#names [type=text] >> nth=0", MARKUP)
    page.reload()
    assert page.color(15, 3) == page.color(25, 3) == "#00ff00"
    assert page.texts(".domain b") == [MARKUP, "Middle", "Middle", "Domain 4"]
    edits = downloaded(editing(page), stripes)
    assert (edits.level, edits.labels, edits.title) == ("domain", None, "Stripes")
    assert edits.names == {"1": MARKUP, "2": "Middle", "3": "Middle"}


def test_strokes_replace_only_the_unnamed_domains_that_they_cross(show, stripes_report, stripes):
    page = editing(show(stripes_report))
    name(page, 0, "Cortex")
    draw(page, "Spot", (3, 3))
    draw(page, "Band", (12, 10), (17, 10))
    draw(page, "Slip", (35, 2), (35, 12))
    page.keyboard.press("Control+z")
    labels = downloaded(page, stripes).labels
    assert list(labels.cat.categories) == ["Cortex", "3", "4", "Spot", "Band"]
    x, y = stripes.obsm["spatial"].T
    drawn = (y == 10) & (x >= 12) & (x <= 17)
    assert (labels[drawn] == "Band").all()
    assert set(stripes.obs["domain"][labels == "Band"]) == {"2"}
    assert list(labels.index[labels == "Spot"]) == ["spot63"]
    assert set(stripes.obs["domain"][labels == "Cortex"]) == {"1"}
    page.check("#kept input >> nth=1")
    labels = downloaded(page, stripes).labels
    assert "2" in labels.cat.categories
    assert np.array_equal(labels == "Band", drawn)


def test_a_finer_level_takes_its_parents_names(show, study_report, study):
    page = editing(show(study_report))
    name(page, 0, "Cortex")
    page.select_option("#level", "5 domains")
    children = study.uns["domain"]["tree"].query("parent == '1'")["domain"].tolist()
    name(page, int(children[0]) - 1, "Layer 5")
    edits = downloaded(page, study)
    assert edits.level == "domain_5"
    assert edits.names == {child: f"Cortex {child}" for child in children} | {
        children[0]: "Layer 5"
    }


def test_a_stroke_belongs_to_its_slice(show, study_report, study):
    page = editing(show(study_report))
    page.select_option("#slice", index=3)
    draw(page, "Here", (15, 10), (25, 10))
    for domain in page.locator("#kept input").all():  # a replaced one would pass on its spots
        domain.check()
    labels = downloaded(page, study).labels
    assert set(study.obs["donor"][labels == "Here"]) == {"w"}


def write_edits(adata, folder, **changes):
    content = {
        **{"format": "zonate-edits", "version": 1, "title": "Stripes", "level": "domain"},
        **{"data": fingerprint(adata), "labels": find_labels(adata, "domain").checksum},
        **{"names": {"1": "Cortex"}, "strokes": [], "replaced": [], "genes": []},
    }
    (folder / "edits.json").write_text(json.dumps(content | changes), "utf-8")
    return folder / "edits.json"


@pytest.fixture
def write(stripes, tmp_path):
    return partial(write_edits, stripes, tmp_path)


def test_edits_for_other_data_or_another_run_are_refused(write, stripes, tmp_path):
    path = write()
    stripes.write_h5ad(tmp_path / "result.h5ad")
    assert read_edits(path, zn.read(tmp_path / "result.h5ad")).names == {"1": "Cortex"}
    with pytest.raises(zn.InputError, match="other data, in the report 'Stripes'"):
        read_edits(path, stripes[1:].copy())
    stripes.obs.loc["spot5", "domain"] = "2"
    with pytest.raises(zn.InputError, match="another run"):
        read_edits(path, stripes)


def stroke(**changes):
    return {"name": "A", "slice": "tissue", "width": 2, "points": [[5, 5]]} | changes


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": "other"}, "no file of edits"),
        ({"version": 2}, "upgrade Zonate"),
        ({"names": {}}, "holds no edits"),
        ({"names": {"9": "A"}}, "no such domain"),
        ({"names": {"1": " "}}, "damaged"),
        ({"names": ["1"]}, "damaged"),
        ({"strokes": [stroke(points=[])]}, "damaged"),
        ({"strokes": [stroke(width=0)]}, "damaged"),
        ({"strokes": [stroke(slice="other")]}, "no slice 'other'"),
        ({"strokes": [stroke(points=[[500, 5]])]}, "cover no spot"),
        ({"strokes": [stroke()], "replaced": ["Cortex", "2", "3", "4"]}, "second region"),
    ],
)
def test_a_bad_file_names_the_cause(write, stripes, changes, cause):
    with pytest.raises(zn.InputError, match=cause):
        read_edits(write(**changes), stripes)


def test_a_cut_or_missing_file(write, stripes):
    path = write()
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(zn.InputError, match="not whole JSON"):
        read_edits(path, stripes)
    with pytest.raises(zn.InputError, match="no file at"):
        read_edits(path.with_name("none.json"), stripes)


def test_a_refit_follows_the_stroke_and_keeps_the_other_domains(tissue, tmp_path):
    truth = tissue.obs["true_domain"].astype(str)
    first, second, *_ = truth.value_counts().index
    zn.tl.domains(tissue, 4)
    parts = [tissue.obs["domain"][truth == name].mode()[0] for name in (first, second)]
    zn.tl.merge_domains(tissue, parts, name="Both")
    inner = np.flatnonzero((truth == second) & (tissue.obs["domain_confidence"] > 0.9))[:8]
    dabs = [
        stroke(name="Lost", width=30, points=[p]) for p in tissue.obsm["spatial"][inner].tolist()
    ]
    labels = read_edits(write_edits(tissue, tmp_path, names={}, strokes=dabs), tissue).labels
    tissue.obs["strokes"] = labels
    zn.tl.domains(tissue, labels="strokes")
    for old, new in {first: "Both", second: "Lost"}.items():
        assert (tissue.obs["domain"][truth == old] == new).mean() > 0.8
    assert zn.metrics.ari(truth, tissue.obs["domain"]) > 0.7


def test_one_small_stroke_takes_over_the_domain_that_it_replaces(real_data, tmp_path):
    adata = zn.read(real_data / "dlpfc_151510.h5ad")
    zn.tl.domains(adata, 7)
    old = adata.obs["domain"].astype(str)
    inner = adata.obs["domain_confidence"].where(old == "1").argmax()
    positions = adata.obsm["spatial"]
    width = 2 * np.sort(np.linalg.norm(positions - positions[inner], axis=1))[10]
    dab = stroke(name="Drawn", width=float(width), points=[positions[inner].tolist()])
    path = write_edits(adata, tmp_path, names={}, strokes=[dab], replaced=["1"])
    adata.obs["strokes"] = read_edits(path, adata).labels
    zn.tl.domains(adata, labels="strokes")
    assert (adata.obs["domain"][old == "1"] == "Drawn").mean() > 0.85
    assert (adata.obs["domain"].astype(str) == old)[old != "1"].mean() > 0.85
