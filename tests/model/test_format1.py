"""Release 0.1.0 wrote everything in format1/, from simulated tissue. Never make it again.

Beside the counts, each data file has the labels that each model gave, under the model's name.
"""

from pathlib import Path

import anndata
import pytest

import zonate as zn

STORED = Path(__file__).parent / "format1"
ON_ITS_SLICE, ELSEWHERE = 0.99, 0.95


def agreement(adata, model, column, key="domain"):
    stored = adata.obs[column].dropna()
    found = zn.DomainModel.load(STORED / f"{model}.zonate").predict(adata, copy=True).obs[key]
    return (found[stored.index].astype(str) == stored.astype(str)).mean()


@pytest.fixture(scope="module")
def one_slice():
    return anndata.read_h5ad(STORED / "one_slice.h5ad")


@pytest.mark.parametrize("model", ["noisy", "light_smoothing", "use_rep", "sece", "sece_use_rep"])
def test_a_model_keeps_its_labels_on_its_training_slice(one_slice, model):
    assert agreement(one_slice, model, model) >= ON_ITS_SLICE


@pytest.mark.parametrize("k", [3, 6])
def test_every_level_keeps_its_labels(one_slice, k):
    assert agreement(one_slice, "levels", f"levels_{k}", f"domain_{k}") >= ON_ITS_SLICE


@pytest.mark.parametrize("model", ["noisy", "sece"])
def test_a_model_keeps_its_labels_with_genes_missing(one_slice, model):
    fewer = one_slice[:, one_slice.var["kept"]].copy()
    assert agreement(fewer, model, f"{model}_missing_genes") >= ELSEWHERE


@pytest.mark.parametrize("model", ["batches", "sece_batches"])
@pytest.mark.parametrize("name", ["slice 1", "slice 2", "slice 3"])
def test_a_model_keeps_its_labels_across_batches(model, name):
    """The models were fitted on the first two slices."""
    adata = anndata.read_h5ad(STORED / "three_slices.h5ad")
    assert agreement(adata[adata.obs["sample"] == name].copy(), model, model) >= ELSEWHERE


@pytest.mark.parametrize("method", ["consensus", "sece"])
def test_a_model_of_a_tiny_slice_keeps_its_labels(method):
    adata = anndata.read_h5ad(STORED / "format1.h5ad")
    assert agreement(adata, f"format1_{method}", method) >= ON_ITS_SLICE


def test_the_model_of_a_run_labels_that_run_s_result():
    adata = zn.read(STORED / "result.h5ad")
    assert agreement(adata, "result", "domain_4", "domain_4") >= ELSEWHERE
