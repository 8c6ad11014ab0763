"""What a run does once, and what it leaves of an input's earlier results."""

from pathlib import Path

import anndata
import pytest

from zonate.inputs import expression

FORMAT1 = Path(__file__).parents[1] / "model" / "format1"


@pytest.mark.parametrize("stored", [False, True])
def test_an_earlier_results_genes_are_not_written_as_new(zonate, finished, out, stored):
    folder, model = (FORMAT1, "result.zonate") if stored else (finished, "model.zonate")
    zonate("apply", folder / model, folder / "result.h5ad", "--out", out)
    assert {path.name for path in out.glob("*.csv")} & {"genes.csv", "patterns.csv"} == set()
    result = anndata.read_h5ad(out / "result.h5ad")
    assert "spatial_score" in result.var and "original_domain" not in result.obs


def test_a_run_checks_its_counts_once(zonate, slices, out, monkeypatch):
    calls, summarise = [], expression.summarise
    monkeypatch.setattr(
        expression, "summarise", lambda counts: calls.append(1) or summarise(counts)
    )
    zonate("run", slices[0], "--domains", 3, "--out", out)
    assert len(calls) == 1


def test_sece_without_its_extra_fails_before_reading(spawn, slices, out):
    hidden = "import sys; sys.modules['torch'] = None"
    done = spawn("run", slices[0], "--method", "SECE", "--out", out, before=hidden)
    assert done.returncode == 1 and 'pip install ".[sece]"' in done.stderr
    assert "Reading" not in done.stderr
