import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse


@pytest.fixture(scope="session")
def make_study():
    def make(samples, *, donor_sd=0.2, n_genes=300, changed=True, n_spots=150):
        """A section for each (donor, group). In the group "case", domain "x" is a third as common
        and its first 20 genes are four times as high.
        """
        random = np.random.default_rng(0)
        base, donors, parts, rows = random.lognormal(-1, 1, n_genes), {}, [], []
        for i, (donor, group) in enumerate(samples):
            own = donors.setdefault(donor, random.lognormal(0, donor_sd, n_genes))
            case = changed and group == "case"
            shares = np.array([0.3 / (1 + 2 * case), 0.4, 0.3])
            domains = random.choice(list("xyz"), n_spots, p=shares / shares.sum())
            raised = case & (domains == "x")[:, None] & (np.arange(n_genes) < 20)
            parts.append(random.poisson(base * own * np.where(raised, 4, 1)))
            columns = {"domain": domains, "donor": donor, "condition": group, "sample": f"s{i}"}
            rows.append(pd.DataFrame(columns))
        obs = pd.concat(rows, ignore_index=True).rename(index=str)
        return AnnData(sparse.csr_matrix(np.vstack(parts), dtype=np.float32), obs=obs)

    return make


@pytest.fixture
def study(make_study):
    """Four controls and four cases."""
    return make_study([(f"d{i}", "control" if i < 4 else "case") for i in range(8)])


@pytest.fixture
def run_r(tmp_path):
    """Runs R code with edgeR and limma loaded, in the test's folder."""

    def run(code):
        load = "if (!require(edgeR, quietly = TRUE)) quit(status = 77);"
        if shutil.which("Rscript") is None:
            pytest.skip("R is not installed")
        (tmp_path / "script.R").write_text(load + code)
        done = subprocess.run(["Rscript", "script.R"], cwd=tmp_path, capture_output=True, text=True)
        if done.returncode == 77:
            pytest.skip("R has no edgeR")
        assert done.returncode == 0, done.stderr

    return run
