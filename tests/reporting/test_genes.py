"""The table of genes, and their maps."""

import numpy as np
import pytest
from scipy import sparse

import zonate as zn
from zonate.reporting import gene_maps, maps

ROWS = "#gene-table tbody tr"


def look_up(page, text):
    page.click("[data-pane=genes]")
    page.fill("#search", text)
    page.keyboard.press("Enter")
    return page.drawn()


def test_the_table_says_which_genes_are_spatial_and_which_mark(show, stripes_report):
    page = show(stripes_report)
    page.click("[data-pane=genes]")
    rows = {
        cells[0]: cells for i in range(12) for cells in [page.texts(f"{ROWS} >> nth={i} >> td")]
    }
    assert [rows[gene][1] for gene in ("A", "even3", "rare")] == ["strongly", "no", "not tested"]
    assert rows["rare"][2:4] == ["–", "–"]
    assert {gene: row[-1] for gene, row in rows.items() if row[-1]} == dict(
        zip("ABCD", "1234", strict=True)
    )
    page.select_option("#gene-list", "Spatial")
    assert sorted(page.texts(f"{ROWS} .gene")) == list("ABCD")


def test_ids_are_found_and_enter_opens_the_map(show, stripes_report):
    page = look_up(show(stripes_report), " ensg002")
    assert page.inner_text("#showing-name") == "C"


def test_searching_and_sorting_return_to_the_top(show, study_report, study):
    page = show(study_report)
    page.click("[data-pane=genes]")
    scroller = page.locator("#gene-scroll")
    for act in (lambda: page.fill("#search", "GENE"), lambda: page.click("#gene-table th button")):
        scroller.evaluate("(node) => node.scrollTo(0, 900)")
        act()
        assert scroller.evaluate("(node) => node.scrollTop") == 0
    assert page.texts(f"{ROWS} .gene")[:3] == ["gene0", "gene1", "gene2"]
    page.click("[data-pane=patterns]")
    page.click(".pattern .link")
    own = study.var_names[study.var["spatial_pattern"] == "1"]
    assert len(own) > 6 and set(page.texts(f"{ROWS} .gene")) == set(own)


def test_a_gene_without_a_map_says_why_and_how_to_get_it(show, stripes, monkeypatch):
    monkeypatch.setattr(gene_maps, "ROOM", 5800)
    page = look_up(show(stripes), "A")
    assert page.is_hidden("#lacking")
    assert look_up(page, "even3").color(5, 5) == "#e7e9ee"
    assert "keep the file small" in page.inner_text("#lacking")
    page.click("#lacking button")
    page.click("text=Go to Edit")
    edits = zn.reporting.edits.read_edits(page.saved("#download")[1], stripes)
    assert edits.genes == ["even3"]
    assert look_up(show(stripes, genes=edits.genes), "even3").is_hidden("#lacking")


@pytest.mark.parametrize("kind", ["counts", "log", "scaled"])
def test_maps_hold_the_values(show, stripes, kind, monkeypatch):
    monkeypatch.setattr(gene_maps, "_BUNDLE_ENTRIES", 1500)
    stripes.X[[7, 700], 4] = 3, 1000
    totals = stripes.X.sum(axis=1, keepdims=True)
    values = np.log1p(stripes.X * np.median(totals) / totals)
    values -= values.mean(axis=0) * (kind == "scaled")
    stripes.X = sparse.csr_matrix(stripes.X if kind == "counts" else values)
    page = show(stripes)
    for gene in ("rare", "even6"):
        look_up(page, gene)
        own = values[:, stripes.var_names.get_loc(gene)]
        for spot in (7, 8, 700, 799):
            shown = page.tip(*stripes.obsm["spatial"][spot].tolist()).split(f"{gene}: ")[1]
            assert float(shown.split()[0]) == pytest.approx(own[spot], abs=0.04)


def test_large_data_is_sampled_and_pooled(show, stripes, monkeypatch):
    monkeypatch.setattr(maps, "MOST_SPOTS", 799)
    for name, limit in {"MOST_UNTILED": 100, "TILES": (200,), "_TILES_FOR_A_SLICE": 1}.items():
        monkeypatch.setattr(gene_maps, name, limit)
    del stripes.obs["domain"]
    page = look_up(show(stripes), "D")
    assert "random sample of 799 of the 800" in page.inner_text("#hint")
    assert "pooled over squares" in page.inner_text("#hint")
    assert page.color(5, 5) == "#eceef2"
    assert float(page.tip(35, 5).split()[1]) == pytest.approx(np.log1p(6), abs=0.3)


def test_every_spatial_gene_of_a_slide_fits(real_data, tmp_path, show):
    adata = zn.read(real_data / "slideseq_ovary_untreated.h5ad")
    zn.tl.spatial_genes(adata)
    page = show(adata)
    page.click("[data-pane=genes]")
    page.select_option("#gene-list", "Spatial")
    page.click("#gene-table th:nth-child(3) button")
    page.click("#gene-table th:nth-child(3) button")
    assert page.locator(ROWS).count() == 100 and page.locator(".gene.lacking").count() == 0
    assert (tmp_path / "report.html").stat().st_size < 25e6
