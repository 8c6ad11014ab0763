import re
import runpy
from pathlib import Path

import matplotlib
import typer.main
from matplotlib import pyplot

import zonate as zn
from zonate.cli import app

ROOT = Path(__file__).parents[2]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_tutorial_runs_and_finds_the_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", text("docs/tutorial.md"), re.DOTALL):
        exec(block, names)
    pyplot.close("all")
    for name in ("adata", "both", "second"):
        assert zn.metrics.ari(names[name].obs["true_domain"], names[name].obs["domain"]) > 0.6
    assert names["genes"]["true_spatial"].head().all()
    assert {"report.html", "domains.png", "result.h5ad"} <= {p.name for p in tmp_path.iterdir()}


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
