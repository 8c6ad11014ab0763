import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zonate as zn
from zonate.reporting.tables import write_tables


def written(adata, folder):
    return {path.stem: pd.read_csv(path) for path in write_tables(adata, folder)}


def test_every_table_and_column_is_documented(analysed, tmp_path):
    tables = written(analysed, tmp_path)
    names = "genes patterns domains proportions markers borders composition trajectory"
    assert list(tables) == names.split()
    manual = (Path(__file__).parents[2] / "docs" / "outputs.md").read_text("utf-8")
    for name, table in tables.items():
        section = manual.split(f"### {name}.csv")[1].split("\n##")[0]
        fixed = [column for column in table.columns if not re.search(r"\d$", column)]
        assert [column for column in fixed if f"`{column}`" not in section] == []
    assert list(tables["domains"]["domain"].astype(str)) == list(analysed.obs["domain"])
    np.testing.assert_allclose(tables["domains"][["x", "y"]], analysed.obsm["spatial"])
    assert tables["genes"]["spatial_score"].is_monotonic_decreasing


def test_genes_alone(tissue, tmp_path):
    tissue.var_names = ["=1+1", *tissue.var_names[1:]]
    zn.tl.spatial_genes(tissue)
    tables = written(tissue, tmp_path)
    assert list(tables) == ["genes"]
    assert "'=1+1" in set(tables["genes"]["gene"])


def test_results_for_other_labels_are_not_written(analysed, tmp_path, caplog):
    analysed.obs["domain"] = analysed.obs["true_domain"]
    tables = written(analysed, tmp_path)
    assert "markers" not in tables and "pseudotime" not in tables["domains"]
    assert "run tl.markers" in caplog.text


@pytest.mark.parametrize(
    ("platform", "viewer", "columns"),
    [
        ("visium", "loupe", ["Barcode", "Zonate domain"]),
        ("xenium", "xenium_explorer", ["cell_id", "group", "color"]),
    ],
)
def test_viewer_files_keep_the_vendors_ids(analysed, tmp_path, platform, viewer, columns):
    analysed.uns["zonate"]["platform"] = platform
    analysed.obs["sample"] = analysed.obs["sample"].cat.rename_categories(["../a b", "../A/B"])
    analysed.obs["spot_id"] = [f"id{i % 800}-1" for i in range(1600)]
    analysed.obs.loc["cell800", "domain"] = np.nan
    table = written(analysed, tmp_path)[f"{viewer}_2__A_B"]
    assert list(table.columns) == columns
    assert list(table.iloc[:, 0]) == [f"id{i}-1" for i in range(1, 800)]
    assert list(table.iloc[:, 1].astype(str)) == list(analysed.obs["domain"][801:])


def test_a_runs_outputs_need_no_heavy_library_or_display(analysed, tmp_path):
    analysed.write_h5ad(tmp_path / "a.h5ad")
    script = """
import sys, zonate as zn
from zonate.reporting.picture import write_picture
from zonate.reporting.tables import write_tables
adata = zn.read("a.h5ad")
zn.tl.markers(adata), write_tables(adata, "."), write_picture(adata, "a.png")
zn.report(adata, "a.html")
assert not {"scanpy", "torch", "matplotlib.pyplot"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
