"""Joining keeps what can be joined, and says what could not."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import zonate as zn


def test_annotations_are_joined_and_the_rest_is_named(tissue, tmp_path, caplog):
    tissue.var["chromosome"] = pd.Categorical(np.arange(120) % 5)
    tissue.obsm["protein"] = sparse.csr_matrix(np.ones((1500, 3)))
    a, b = tissue[:100, :118].copy(), tissue[100:300, :0:-1].copy()
    for own, kind in ((a, "T"), (b, "B")):
        own.var["n_cells"] = own.X.getnnz(axis=0)
        own.obsm["shares"] = pd.DataFrame({"all": 1.0, kind: 0.5}, own.obs_names)
    a.obsm["X_pca"], a.layers["spliced"] = np.ones((100, 4)), a.X
    zn.io.write_h5ad(zn.read({"a": a, "b": b}), tmp_path / "joined.h5ad")
    adata = anndata.read_h5ad(tmp_path / "joined.h5ad")
    np.testing.assert_array_equal(adata.var["chromosome"], np.arange(1, 118) % 5)
    assert adata.obsm["shares"].count().to_dict() == {"all": 300, "T": 100, "B": 200}
    assert adata.obsm["protein"].shape == (300, 3)
    assert "not joined: var['n_cells'], obsm['X_pca'], layers['spliced']." in caplog.text
    lost = adata.uns["zonate"]["lost_genes"]
    assert list(lost["gene"]) == list(tissue.var_names[[0, 119, 118]])
    assert list(lost["missing_from"]) == ["b", "a", "a"]


def test_inputs_named_by_id_meet_those_named_by_symbol(tissue):
    by_id = tissue[:100, ::-1].copy()
    by_id.var["feature_name"] = by_id.var_names
    by_id.var_names = [f"ENSG{i:011}" for i in range(120)]
    adata = zn.read([tissue[:100], by_id])
    assert (adata.X[:100] != adata.X[100:]).nnz == 0 and adata.n_vars == 120


def test_background_keeps_its_counts_and_its_missing_positions(tissue):
    tissue.obs["in_tissue"] = np.arange(1500) > 9
    tissue.obsm["spatial"][20] = np.nan
    adata = zn.read([tissue, tissue[100:]])
    assert (adata.X[:1500] != tissue.X).nnz == 0
    assert np.isnan(adata.obsm["spatial"]).any(axis=1).nonzero()[0].tolist() == [20]
