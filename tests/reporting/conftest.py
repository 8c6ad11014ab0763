"""One browser, and a few reports. A test also fails on a console error or a network request."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import zonate as zn

# Where a position of `stripes` is on the page while the whole map shows, and its colour there.
SPOT = """([x, y]) => {
  const canvas = document.getElementById("map"), box = canvas.getBoundingClientRect();
  const scale = Math.min((box.width - 28) / 42.56, (box.height - 28) / 22.56);
  const at = [box.width / 2 + (x - 19.5) * scale, box.height / 2 + (y - 9.5) * scale];
  const pixel = canvas.getContext("2d").getImageData(2 * at[0], 2 * at[1], 1, 1).data;
  const hex = [...pixel.slice(0, 3)].map((v) => v.toString(16).padStart(2, "0")).join("");
  return { color: "#" + hex, at: [box.left + at[0], box.top + at[1]] };
}"""


class Report:
    """A Playwright page, with what a reader does to the map."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def drawn(self):
        self.wait_for_selector("#map[aria-busy=false]")
        return self

    def picture(self):
        return hash(self.drawn().evaluate("document.getElementById('map').toDataURL()"))

    def color(self, *position):
        return self.drawn().evaluate(SPOT, position)["color"]

    def at(self, *position):
        return self.drawn().evaluate(SPOT, position)["at"]

    def tip(self, *position):
        self.mouse.move(*self.at(*position))
        return self.inner_text("#tip")

    def texts(self, selector):
        return self.locator(selector).all_text_contents()

    def saved(self, button):
        with self.expect_download() as download:
            self.click(button)
        return download.value.suggested_filename, Path(download.value.path())


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture(scope="package")
def _tab(browser):
    return browser.new_page(offline=True, has_touch=True, reduced_motion="reduce")


@pytest.fixture
def show(_tab, tmp_path):
    """Opens a report's file, or first makes one of an AnnData object."""
    faults, inert = [], ("data:", "blob:")
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: faults.append(dialog),
        "console": lambda message: message.type == "error" and faults.append(message.text),
        "request": lambda r: r.is_navigation_request() or r.url[:5] in inert or faults.append(r),
    }
    for event, listener in listeners.items():
        _tab.on(event, listener)

    def show(source, size=(1280, 720), **options):
        if isinstance(source, AnnData):
            source = zn.report(source, tmp_path / "report.html", **options)
        _tab.set_viewport_size({"width": size[0], "height": size[1]})
        _tab.goto(source.as_uri())
        assert faults == []
        return Report(_tab).drawn()

    yield show
    _tab.evaluate("location.protocol === 'file:' && localStorage.clear()")
    _tab.goto("about:blank")
    for event, listener in listeners.items():
        _tab.remove_listener(event, listener)
    assert faults == []


@pytest.fixture(scope="package")
def _stripes():
    x, y = np.indices((40, 20)).reshape(2, -1)
    counts = np.random.default_rng(0).poisson(2, (800, 12)).astype(np.float32)
    counts[:, :4] = 6 * (x[:, None] // 10 == np.arange(4))
    counts[:, 4] = np.arange(800) == 7
    domain = pd.Categorical.from_codes(np.where(x + y > 0, x // 10, -1), list("1234"))
    adata = AnnData(
        counts,
        pd.DataFrame({"domain": domain}, [f"spot{i}" for i in range(800)]),
        pd.DataFrame(
            {"gene_ids": [f"ENSG{i:03}" for i in range(12)]},
            ["A", "B", "C", "D", "rare", *(f"even{i}" for i in range(7))],
        ),
        obsm={"spatial": np.column_stack([x, y]).astype(float)},
        uns={"domain_colors": ["#ff0000", "#00ff00", "#0000ff", "#000000"]},
    )
    zn.tl.spatial_genes(adata)
    return adata


@pytest.fixture
def stripes(_stripes):
    """A 40 x 20 grid in four upright stripes, marked by genes A to D. One corner has no domain."""
    return _stripes.copy()


@pytest.fixture(scope="package")
def stripes_report(_stripes, tmp_path_factory):
    return zn.report(_stripes, tmp_path_factory.mktemp("stripes") / "report.html", title="Stripes")


@pytest.fixture(scope="package")
def _study():
    adata = zn.datasets.simulate(2400, 120, 4, n_slices=6, rng=2)
    number = adata.obs["sample"].cat.codes.to_numpy()
    names = [f"2024_cohort_spatial_pilot_donor{i}_section_filtered" for i in range(6)]
    adata.obs["sample"] = pd.Categorical.from_codes(number, names)
    adata.obs["donor"] = pd.Categorical.from_codes(number, list("uvwxyz"))
    adata.obs["condition"] = pd.Categorical.from_codes(number // 3, ["control", "treated"])
    counts = adata.X.toarray()
    counts[number >= 3, 0] += 20
    adata.X = counts
    zn.tl.spatial_genes(adata)
    zn.tl.gene_patterns(adata)
    zn.tl.domains(adata, [3, 5])
    zn.tl.markers(adata)
    zn.tl.borders(adata)
    zn.tl.composition(adata, types="true_cell_type")
    zn.tl.trajectory(adata, root="1")
    zn.tl.compare(adata, "condition", replicate_key="donor", reference="control")
    zn.tl.qc(adata)
    adata.uns["zonate"]["timings"] = {"Reading": 1.5}
    return adata


@pytest.fixture
def study(_study):
    """Six donors in two groups, with every kind of result, safe to change."""
    return _study.copy()


@pytest.fixture(scope="package")
def study_report(_study, tmp_path_factory):
    return zn.report(_study, tmp_path_factory.mktemp("study") / "report.html")
