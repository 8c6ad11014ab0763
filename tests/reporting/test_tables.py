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


def test_every_table_and_column_is_documented(study, tmp_path):
    tables = written(study, tmp_path)
    assert {"genes", "patterns", "tree", "borders", "composition", "trajectory"} < set(tables)
    manual = (Path(__file__).parents[2] / "docs" / "outputs.md").read_text("utf-8")
    for name in ["genes", "domains", "borders"]:
        assert f"### {name}.csv" in manual
    assert list(tables["domains"]["domain"].astype(str)) == list(study.obs["domain"])
    np.testing.assert_allclose(tables["domains"][["x", "y"]], study.obsm["spatial"])
    assert tables["genes"]["spatial_score"].is_monotonic_decreasing


def test_genes_alone(tissue, tmp_path):
    tissue.var_names = ["=1+1", *tissue.var_names[1:]]
    zn.tl.spatial_genes(tissue)
    tables = written(tissue, tmp_path)
    assert list(tables) == ["genes"]
    assert "'=1+1" in set(tables["genes"]["gene"])


def test_results_for_other_labels_are_not_written(study, tmp_path, caplog):
    study.obs["domain"] = study.obs["true_domain"]
    tables = written(study, tmp_path)
    assert "markers" not in tables and "pseudotime" not in tables["domains"]
    assert "run tl.markers" in caplog.text


@pytest.mark.parametrize(
    ("platform", "viewer", "columns"),
    [
        ("visium", "loupe", ["Barcode", "Zonate domain", "Zonate domain_5"]),
        ("xenium", "xenium_explorer", ["cell_id", "group", "color"]),
    ],
)
def test_viewer_files_keep_the_vendors_ids(study, tmp_path, platform, viewer, columns):
    study.uns["zonate"]["platform"] = platform
    study.obs["sample"] = study.obs["sample"].cat.rename_categories(["../a b", "../A/B", *"cdef"])
    study.obs["spot_id"] = [f"id{i % 400}-1" for i in range(2400)]
    study.obs.loc["cell400", "domain"] = np.nan
    table = written(study, tmp_path)[f"{viewer}_2__A_B"]
    assert list(table.columns) == columns
    assert list(table.iloc[:, 0]) == [f"id{i}-1" for i in range(1, 400)]
    assert list(table.iloc[:, 1].astype(str)) == list(study.obs["domain"][401:800])


def test_a_runs_outputs_need_no_heavy_library_or_display(study, tmp_path):
    study.write_h5ad(tmp_path / "a.h5ad")
    script = """
import sys, zonate as zn
from zonate.reporting.picture import write_picture
from zonate.reporting.tables import write_tables
adata = zn.read("a.h5ad")
zn.tl.markers(adata), write_tables(adata, "."), write_picture(adata, "a.png")
zn.report(adata, "a.html")
assert not {"scanpy", "torch", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
