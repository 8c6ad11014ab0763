import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor

import zonate as zn
from zonate.reporting.tables import write_tables


def written(adata, folder):
    return {path.stem: pd.read_csv(path) for path in write_tables(adata, folder)}


def test_every_table_and_column_is_documented(study, tmp_path):
    study.obs["type"] = study.obs["true_cell_type"]
    zn.tl.deconvolve(study, study.copy(), cell_type_key="type")
    zn.tl.name_domains(study, {"First": ["gene1", "gene2", "gene3"]})
    zn.tl.spatial_genes(study, groupby="condition")
    study.uns["zonate"]["lost_genes"] = pd.DataFrame({"gene": ["x"], "n_inputs": [5]})
    tables = written(study, tmp_path)
    elsewhere = {"names", "abundance", "differences", "replicate_shares", "replicate_expression"}
    finer = {"markers_domain_5", "proportions_domain_5"}
    manual = (Path(__file__).parents[2] / "docs" / "tables.md").read_text("utf-8")
    sections = dict(re.findall(r"\n## (\w+)\.csv\n(.*?)(?=\n## )", manual, re.DOTALL))
    assert set(tables) == set(sections) | elsewhere | finer
    for name, section in sections.items():
        fixed = [column for column in tables[name] if not re.search(r"\d|^type ", column)]
        assert [column for column in fixed if f"`{column}`" not in section] == []
    assert list(tables["domains"]["domain"].astype(str)) == list(study.obs["domain"])
    np.testing.assert_allclose(tables["domains"][["x", "y"]], study.obsm["spatial"])
    assert tables["genes"]["spatial_score"].is_monotonic_decreasing


def test_every_level_of_a_first_release_result_has_its_tables(tmp_path):
    adata = zn.read(Path(__file__).parents[1] / "model" / "format1" / "analysed.h5ad")
    tables = written(adata, tmp_path)
    assert {"genes", "patterns", "markers", "borders", "composition", "trajectory"} < set(tables)
    assert list(tables["domains"]["domain_4"].astype(str)) == list(adata.obs["domain_4"])
    assert set(tables["markers_domain_4"]["domain"]) == {1, 2, 3, 4}
    assert "Cortex" in set(tables["tree"]["parent"])


def test_results_for_other_spots_are_not_written(study, tmp_path, caplog):
    tables = written(study[:2000].copy(), tmp_path)
    assert not {"qc", "genes", "patterns", "abundance", "markers"} & set(tables)
    assert "domains" in tables and "run tl.qc" in caplog.text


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
    zn.tl.rename_domains(study, {"1": "Two\nlines"})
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
    colors = {color for _, color in Image.open(tmp_path / "a.png").getcolors(2**24)}
    assert set(map(ImageColor.getrgb, study.uns["domain_colors"])) < colors
