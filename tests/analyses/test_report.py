"""The report in a real browser. Every test also fails on a console error or a network request."""

import shutil

import numpy as np
import pytest

import zonate as zn
from zonate.reporting import maps

MARKUP = "</script><img src=x onerror=alert(1)>"

# The map's colour at a spot, and that spot's place on the page.
SPOT = """([x, y]) => {
  const canvas = document.getElementById("map"), box = canvas.getBoundingClientRect();
  const scale = Math.min((box.width - 28) / 42.56, (box.height - 28) / 22.56);
  const at = [box.width / 2 + (x - 19.5) * scale, box.height / 2 + (y - 9.5) * scale];
  const pixel = canvas.getContext("2d").getImageData(2 * at[0], 2 * at[1], 1, 1).data;
  const hex = [...pixel.slice(0, 3)].map((v) => v.toString(16).padStart(2, "0")).join("");
  return { color: "#" + hex, x: box.left + at[0], y: box.top + at[1] };
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    page, faults = browser.new_page(offline=True), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda r: r.is_navigation_request() or r.url[:5] == "data:" or faults.append(r)
    )

    def show(adata, **options):
        page.goto(zn.report(adata, tmp_path / "report.html", **options).as_uri())
        return drawn(page)

    yield show
    page.close()
    assert faults == []


def drawn(page):
    page.wait_for_function("() => document.getElementById('map').ariaBusy === 'false'")
    return page


def picture(page):
    return hash(drawn(page).evaluate("document.getElementById('map').toDataURL()"))


def color_at(page, *spot):
    return drawn(page).evaluate(SPOT, spot)["color"]


def test_hovering_isolating_and_zooming(show, stripes):
    stripes.uns["domain_colors"] = ["#ff0000", "#00ff00", "#0000ff", "#000000"]
    stripes.obs.loc["spot0", "domain"] = "d"
    page = show(stripes)
    assert [color_at(page, 0, y) for y in (0, 19)] == ["#000000", "#ff0000"]
    spot = page.evaluate(SPOT, [15, 3])
    page.mouse.move(spot["x"], spot["y"])
    assert page.inner_text("#tip").split() == ["b", "spot303"]
    page.mouse.click(spot["x"], spot["y"])
    assert [color_at(page, x, 3) for x in (15, 25)] == ["#00ff00", "#e7e9ee"]
    page.keyboard.press("Escape")
    assert color_at(page, 25, 3) == "#0000ff"
    whole = picture(page)
    page.click("#zoom-in")
    assert picture(page) != whole
    page.click("#fit")
    assert picture(page) == whole
    assert "no expression values" in page.inner_text("#quality")


def test_markers_genes_patterns_and_slices(show, analysed):
    analysed.uns["zonate"]["timings"] = {"Reading": 1.5}
    page = show(analysed)
    views = [picture(page)]
    top = analysed.uns["domain"]["markers"].query("domain == '2'")["gene"].iloc[0]
    page.click(".domain >> nth=1")
    assert page.inner_text(".detail .gene >> nth=0") == top
    views.append(picture(page))

    page.click("[data-pane=genes]")
    first = "#gene-table tbody .gene >> nth=0"
    assert page.inner_text(first) == analysed.var["spatial_score"].idxmax()
    page.click("#gene-table th button >> nth=0")
    assert page.inner_text(first) == "gene0"
    page.fill("#search", "GENE11")
    assert page.locator("#gene-table tbody tr").count() == 11
    page.click(first)
    assert page.input_value("#layer") == "gene:11"
    views.append(picture(page))

    page.click("[data-pane=patterns]")
    page.click(".pattern canvas >> nth=0")
    views.append(picture(page))
    page.select_option("#slice", "slice 2")
    views.append(picture(page))
    page.select_option("#layer", "confidence")
    views.append(picture(page))
    assert len(set(views)) == len(views)
    text = page.inner_text(".cards")
    for words in ("SOMDE: a scalable", "global spatial proximity", "1.5 s", "Number of domains"):
        assert words in text


def test_names_stay_text(show, analysed):
    analysed.var_names = [MARKUP] * analysed.n_vars
    analysed.obs["sample"] = analysed.obs["sample"].cat.rename_categories([MARKUP, "<!--"])
    analysed.uns["spatial"] = {
        MARKUP: {
            "images": {"hires": np.random.default_rng(0).random((30, 30))},
            "scalefactors": {"tissue_hires_scalef": 0.1},
        }
    }
    zn.tl.markers(analysed)
    zn.tl.rename_domains(analysed, {"1": MARKUP})
    page = show(analysed, title=MARKUP)
    page.click(".domain >> nth=0")
    assert page.text_content("h1") == page.text_content(".domain b") == MARKUP
    assert page.text_content(".detail .gene").startswith(MARKUP)
    assert page.locator("img").count() == 0
    assert page.is_visible("#opacity")


def test_large_data_is_sampled_and_averaged(show, stripes, monkeypatch):
    from anndata import AnnData

    for name, limit in {"MOST_SPOTS": 799, "MOST_UNTILED": 100, "_TILES": 200}.items():
        monkeypatch.setattr(maps, name, limit)
    right = stripes.obsm["spatial"][:, 0] >= 20
    page = show(AnnData(np.c_[right, ~right] * 5.0, obsm=stripes.obsm.copy(), obs=stripes.obs[[]]))
    assert "random sample of 799 of the 800" in page.inner_text("#hint")
    assert "averaged over squares" in page.inner_text("#hint")
    assert [color_at(page, x, 5) for x in (5, 35)] == ["#eceef2", "#1c1140"]


@pytest.mark.parametrize("n_domains", [None, 3])
def test_noise_is_called_noise(show, n_domains):
    adata = zn.datasets.simulate(500, 30, 3, effect=0)
    zn.tl.spatial_genes(adata)
    zn.tl.gene_patterns(adata)
    zn.tl.domains(adata, n_domains=n_domains)
    page = show(adata)
    assert "No spatial structure was found" in page.inner_text(".warning")
    assert page.locator(".domain").count() == (n_domains or 1)


def test_own_labels_in_three_dimensions_and_many_slices(show):
    adata = zn.datasets.simulate(600, 30, 3, n_slices=60)
    adata.obsm["spatial"] = np.c_[adata.obsm["spatial"], np.arange(600) % 7]
    adata.obs["region"] = adata.obs["true_domain"].astype(object).where(np.arange(600) >= 15)
    before = repr(adata)
    page = show(adata, key="region")
    page.click(".domain >> nth=0")
    assert page.locator(".detail .gene").count() > 0
    assert page.locator("#proportions .stack").count() == 59
    assert "three-dimensional" in page.inner_text("#hint")
    assert repr(adata) == before


def test_a_failure_keeps_the_earlier_report(labelled, tmp_path):
    path = zn.report(labelled, tmp_path / "report.html")
    earlier = path.read_bytes()
    with pytest.raises(zn.InputError, match="no column 'nope'"):
        zn.report(labelled, path, key="nope")
    assert path.read_bytes() == earlier
    assert list(tmp_path.iterdir()) == [path]
