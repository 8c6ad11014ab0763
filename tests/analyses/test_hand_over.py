import re
import shutil
import subprocess
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import zonate as zn
from zonate.reporting.tables import write_tables

PAGE = Path(__file__).parents[2] / "docs" / "hand-over.md"


@pytest.fixture
def labelled(tissue):
    codes = tissue.obs["true_domain"].cat.codes.to_numpy().copy()
    codes[::10] = -1
    tissue.obs["domain"] = pd.Categorical.from_codes(codes, ["2", "10", "NA", "Zone é", "unused"])
    return tissue


@pytest.mark.parametrize("lazy", [False, True])
def test_scanpy_sees_the_markers(labelled, tmp_path, lazy):
    sc = pytest.importorskip("scanpy")
    labelled.var["feature_name"] = labelled.var_names
    labelled.var_names = [f"ENSG{i:011}" for i in range(120)]
    zn.io.write_h5ad(labelled, tmp_path / "in.h5ad")
    adata = zn.read(tmp_path / "in.h5ad", lazy=lazy)
    zn.tl.for_scanpy(adata).write_h5ad(tmp_path / "out.h5ad")
    handed = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert handed.n_obs == 1350 and len(handed.uns["domain_colors"]) == 4
    assert (handed.layers["counts"] != labelled.X[np.arange(1500) % 10 > 0]).nnz == 0
    assert (adata.X[:] != labelled.X).nnz == 0 and adata.var_names.equals(labelled.var_names)
    ours = sc.get.rank_genes_groups_df(handed, "10")
    sc.pl.rank_genes_groups(handed, show=False)
    sc.pl.rank_genes_groups_dotplot(handed, n_genes=2, show=False)
    sc.tl.rank_genes_groups(handed, "domain", method="wilcoxon", tie_correct=True, pts=True)
    theirs = sc.get.rank_genes_groups_df(handed, "10")
    pd.testing.assert_frame_equal(ours[:10], theirs[:10], check_dtype=False, rtol=1e-3)


def test_a_stored_marker_table_is_the_one_handed_over(labelled):
    zn.tl.markers(labelled, groups=["10"])
    assert zn.tl.for_scanpy(labelled).uns["rank_genes_groups"]["names"].dtype.names == ("10",)


@pytest.mark.parametrize("several", [False, True])
def test_the_recipe_gives_seurat_a_factor(labelled, tmp_path, several):
    check = "quit(status = !nzchar(system.file(package = 'SeuratObject')))"
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", check]).returncode:
        pytest.skip("R with SeuratObject is not installed")
    labelled.obs_names = [f"{i:05}" for i in range(1500)]
    adata = zn.read({"other": labelled[::-1], "first": labelled}) if several else labelled
    write_tables(adata, tmp_path / "results")
    recipe, one_slice = re.findall(r"```r\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    script = f"""
        library(SeuratObject)
        cells <- c(sprintf("%05d", 1499:0), "absent")
        object <- CreateSeuratObject(matrix(1, 2, 1501, dimnames = list(c("a", "b"), cells)))
        {recipe.replace("rows <-", one_slice * several + "rows <-")}
        stopifnot(is.factor(object$domain), identical(levels(object), levels(object$domain)))
        cat(as.integer(object$domain))
    """
    (tmp_path / "recipe.R").write_text(script)
    done = subprocess.run(["Rscript", "recipe.R"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    codes = labelled.obs["domain"].cat.codes[::-1]
    assert done.stdout.split() == [str(code + 1) if code >= 0 else "NA" for code in [*codes, -1]]
