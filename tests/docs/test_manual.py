import re
import runpy
import shutil
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
import typer.main
from matplotlib import pyplot
from typer.testing import CliRunner

import zonate as zn
from zonate.cli import app

ROOT = Path(__file__).parents[2]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def run_page(page):
    """Run a page's code in the current folder, and return the names that it defines."""
    matplotlib.use("agg")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", text(page), re.DOTALL):
        exec(block, names)
    pyplot.close("all")
    return names


def test_the_tutorial_runs_and_finds_the_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_page("docs/tutorial.md")
    for name in ("adata", "both", "second"):
        assert zn.metrics.ari(names[name].obs["true_domain"], names[name].obs["domain"]) > 0.6
    assert names["genes"]["true_spatial"].head().all()
    assert {"report.html", "domains.png", "result.h5ad"} <= {p.name for p in tmp_path.iterdir()}


@pytest.mark.parametrize("tissue", ["simulated", "synovium"])
def test_the_study_runs_in_python_and_as_a_command(tmp_path, monkeypatch, request, tissue):
    monkeypatch.chdir(tmp_path)
    page = text("docs/study.md")
    for name, content in re.findall(r"`(\S+\.csv)`[^`]*:\n\n```\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(content)
    for number, path in enumerate(pd.read_csv("samples.csv")["path"]):
        if tissue == "synovium":
            shutil.copy(request.getfixturevalue("real_data") / f"synovium_{path}", path)
        else:
            zn.io.write_h5ad(simulated_patient(number), path)
    adata = run_page("docs/study.md")["adata"]
    assert adata.uns["domain"]["replicate_shares"]["replicate"].nunique() == 6
    assert any(name.startswith("Lining") for name in adata.obs["domain"].cat.categories)
    assert {"figure.pdf", "report.html"} <= {path.name for path in tmp_path.iterdir()}
    if tissue == "simulated":
        command = re.search(r"^zonate (run .*?)\n(?!  )", page, re.DOTALL | re.MULTILINE)[1]
        assert CliRunner().invoke(app, command.replace("\\", "").split()).exit_code == 0
        assert Path("results/differences.csv").exists()


def simulated_patient(number):
    """One of six sections, with the page's markers for the lining in its first domain."""
    adata = zn.datasets.simulate(3000, 100, 5, n_slices=6, effect=2)
    means = adata.to_df().groupby(adata.obs["true_domain"], observed=True).mean() + 0.1
    raised = (means / means.mean()).iloc[0].nlargest(4).index
    lining = pd.read_csv("markers.csv")["Lining"]
    adata.var_names = adata.var.rename(dict(zip(raised, lining, strict=True))).index
    return adata[adata.obs.pop("sample").cat.codes == number].copy()


def test_the_api_reference_is_current():
    built = runpy.run_path(str(ROOT / "docs" / "build_api.py"))["page"]()
    assert text("docs/api.md").splitlines() == built.splitlines(), "run `make docs`"


def test_every_option_of_the_commands_is_documented():
    commands = typer.main.get_command(app).commands.values()
    names = {name for c in commands for p in c.params for name in (p.opts[0], *p.secondary_opts)}
    flags = {name for name in names if name.startswith("--")}
    assert flags == set(re.findall(r"`(--[a-z-]+)", text("docs/commands.md")))


def test_the_release_files_name_this_version():
    assert f"\nversion: {zn.__version__}\n" in text("CITATION.cff")
    assert f"\n## {zn.__version__}\n" in text("CHANGELOG.md")


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", text(target).lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name} links to {name}#{anchor}"
