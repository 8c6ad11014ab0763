"""Inputs that break other tools, tried on both domain methods."""

import anndata
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import zonate as zn


def labels(adata, method, k=3, **options):
    return zn.tl.domains(adata, k, copy=True, **method, **options).obs["domain"]


def test_nothing_of_the_callers_is_changed(small, method):
    before, state = small.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    first = labels(small, method)
    assert list(small.obs) == list(before.obs)
    zn.tl.domains(small, 3, **method)
    assert first.equals(small.obs["domain"])
    assert (small.X != before.X).nnz == 0
    assert np.array_equal(small.obsm["spatial"], before.obsm["spatial"])
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002


@pytest.mark.parametrize("form", ["8-bit", "dense", "csc", "read-only", "backed", "view"])
def test_storage_makes_no_difference(small, method, form, tmp_path):
    expected = labels(small, method)
    if form == "backed":
        small.write_h5ad(tmp_path / "a.h5ad")
        small = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    elif form == "view":
        small = anndata.concat([small, small], index_unique="_")[: small.n_obs]
    elif form == "read-only":
        for array in (small.X.data, small.X.indices, small.X.indptr, small.obsm["spatial"]):
            array.flags.writeable = False
    else:
        x = small.X
        small.X = {"8-bit": x.astype(np.uint8), "dense": x.toarray(), "csc": x.tocsc()}[form]
    assert list(labels(small, method)) == list(expected)


def test_empty_cells_keep_their_rows_without_a_label(small, method, score):
    counts = small.X.toarray()
    counts[:5], counts[:, 0] = 0, 0
    counts[5:, 1] = 3
    small.X = counts
    small.var_names = ["same"] * 10 + list(small.var_names[10:])
    small.obs_names = ["spot"] * small.n_obs
    zn.tl.domains(small, 3, **method)
    missing = small.obs["domain"].isna().to_numpy()
    assert np.flatnonzero(missing).tolist() == list(range(5))
    assert np.array_equal(np.isnan(small.obsm["X_niche"]).any(axis=1), missing)
    assert score(small) > 0.5


def _huge_count(adata):
    adata.X.data[7] = 1e9


def _under_poisson(adata):
    means = adata.to_df().groupby(adata.obs["true_domain"], observed=True).transform("mean")
    adata.X = np.floor(means.to_numpy() + np.random.default_rng(0).random(adata.shape))


def _stray_cells(adata):
    adata.obsm["spatial"][:3] += [[1e5, 0], [0, 1e6], [-1e7, 0]]


def _pieces(adata):
    adata.obsm["spatial"][adata.obsm["spatial"][:, 0] > 100, 0] += 1e4


def _piled_up(adata):
    adata.obsm["spatial"] = (adata.obsm["spatial"] / 35).round()


def _line(adata):
    place = np.argsort(np.argsort(adata.obs["true_domain"].cat.codes.to_numpy(), kind="stable"))
    adata.obsm["spatial"] = np.column_stack([place, 2 * place])


def _flat_z(adata):
    adata.obsm["spatial"] = np.column_stack([adata.obsm["spatial"], np.full(adata.n_obs, 5)])


@pytest.mark.parametrize(
    "spoil", [_huge_count, _under_poisson, _stray_cells, _pieces, _piled_up, _line, _flat_z]
)
def test_awkward_tissue_is_still_divided_rightly(small, method, score, spoil):
    spoil(small)
    zn.tl.domains(small, 3, **method)
    assert score(small) > 0.5
    assert np.isfinite(small.obs["domain_confidence"]).all()


@pytest.mark.parametrize(("n_cells", "n_genes"), [(257, 50), (60, 50), (400, 20)])
def test_small_inputs(method, score, n_cells, n_genes):
    adata = zn.datasets.simulate(n_cells, n_genes, 2, effect=3, rng=5)
    zn.tl.domains(adata, 2, **method)
    assert score(adata) > 0.5


def test_one_gene_is_refused_because_depth_is_all_that_varies(small, method):
    with pytest.raises(zn.InputError, match="gene"):
        labels(small[:, small.X.sum(axis=0).argmax()], method)


def test_as_many_domains_as_spots(small):
    assert labels(small[:6], {}, 6).nunique() == 6


def test_a_sparse_embedding_can_replace_the_counts(small, method, score):
    features = sparse.csr_matrix(np.log1p(small.X.toarray()))
    adata = anndata.AnnData(obs=small.obs, obsm={**small.obsm, "own": features})
    zn.tl.domains(adata, 3, use_rep="own", **method)
    assert score(adata) > 0.5


def test_an_embedding_that_is_used_is_not_replaced(small):
    zn.tl.domains(small, 3)
    used = small.obsm["X_expression"].copy()
    zn.tl.domains(small, 3, use_rep="X_expression")
    assert np.array_equal(small.obsm["X_expression"], used)


def test_noise_has_one_domain_or_no_confidence(method):
    noise = zn.datasets.simulate(600, 100, 3, effect=0)
    assert labels(noise, method, None).nunique() == 1
    zn.tl.domains(noise, 4, **method)
    assert noise.obs["domain"].nunique() == 4
    assert noise.obs["domain_confidence"].max() == 0
    assert not noise.uns["domain"]["structure_found"]


@settings(max_examples=6)
@given(st.floats(0, 6.28), st.sampled_from([1e-6, 1.0, 4.7]), st.integers(0, 99))
def test_units_rotation_origin_and_order_do_not_matter(_simulated, angle, unit, seed):
    rng = np.random.default_rng(seed)
    moved = _simulated[rng.permutation(1500), rng.permutation(120)].copy()
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    moved.obsm["spatial"] = ((moved.obsm["spatial"] @ turn + 1e5) * unit).astype(np.float32)
    expected = labels(_simulated, {}, 4)
    assert zn.metrics.ari(expected[moved.obs_names], labels(moved, {}, 4)) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_domains": 0}, "n_domains is 0"),
        ({"n_domains": 2.5}, "whole number"),
        ({"n_domains": []}, "n_domains"),
        ({"n_domains": 150}, "Only 100 spots"),
        ({"n_domains": 10**6}, "to 200"),
        ({"epochs": 3}, "no setting 'epochs'"),
        ({"use_rep": "absent"}, "obsm has no 'absent'"),
        ({"library_key": "absent"}, "no column 'absent'"),
        ({"key_added": "a/b"}, "key_added"),
        ({"rng": -1}, "rng"),
    ],
)
def test_impossible_settings_are_refused(small, method, options, message):
    with pytest.raises(zn.InputError, match=message):
        zn.tl.domains(small[:100].copy(), **method, **options)


def test_bad_values_are_refused(small, method):
    small.X.data[0] = -1
    with pytest.raises(zn.InputError, match="negative counts"):
        labels(small, method)
    small.obsm["spatial"][:100, 0] = np.nan
    with pytest.raises(zn.InputError, match="coordinates for 100 spots"):
        labels(small, method)
