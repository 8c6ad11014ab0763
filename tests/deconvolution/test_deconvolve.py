import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize

import zonate as zn
from zonate.deconvolution.mixture import fit_molecules

NAMES = np.array(["B", "L2/3", "T", "Tumour", "Fat"])
GENES = pd.DataFrame(index=[f"Gene-{i}" for i in range(200)])


@pytest.fixture
def study():
    """Spots, a reference from another platform, and the true shares."""
    rng = np.random.default_rng(0)
    profiles = rng.lognormal(0, 1, 200) * rng.lognormal(0, 1, (5, 200))
    profiles /= profiles.sum(axis=1, keepdims=True)
    shares = rng.dirichlet([0.6, 0.3, 0.3, 0.1, 0.1], 600)
    counts = rng.poisson(rng.uniform(300, 3000, (600, 1)) * shares @ profiles)
    spots = anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32), var=GENES.copy())
    types = np.arange(250) % 5
    counts = rng.poisson(1000 * profiles[types] * rng.lognormal(0, 0.8, 200))
    cells = anndata.AnnData(counts.astype(np.float32), var=GENES.copy())
    cells.obs["cell_type"] = NAMES[types]
    return spots, cells, pd.DataFrame(shares, spots.obs_names, NAMES)


def shares_of(spots, cells, **options):
    return zn.tl.deconvolve(spots, cells, copy=True, **options).obsm["cell_type_shares"]


def test_the_fit_is_the_weighted_poisson_optimum():
    rng = np.random.default_rng(1)
    profiles, weights = rng.dirichlet(np.ones(60), 3), rng.random(60) * (np.arange(60) > 5)
    counts = rng.poisson([[300, 100, 0], [50, 50, 400]] @ profiles).astype(np.float32)
    found, _ = fit_molecules(sparse.csr_matrix(counts), profiles, weights)

    def loss(molecules, x):
        return weights @ (molecules @ profiles - x * np.log(molecules @ profiles))

    for molecules, x in zip(found, counts, strict=True):
        best = minimize(loss, np.full(3, 100.0), x, bounds=[(1e-6, None)] * 3).x
        np.testing.assert_allclose(molecules, best, atol=0.01 * best.sum())


@pytest.mark.parametrize("depth", [30, 300, 30_000])
def test_counting_noise_is_no_misfit_at_any_depth(depth):
    rng = np.random.default_rng(2)
    profile = rng.dirichlet(np.ones(300), 1)
    counts = sparse.csr_matrix(rng.poisson(depth * profile, (500, 300)), dtype=np.float32)
    _, misfit = fit_molecules(counts, profile, np.ones(300))
    assert misfit.sum() / counts.sum() == pytest.approx(0, abs=0.03)


def test_shares_are_found_across_platforms(study):
    spots, cells, truth = study
    spots.obs["domain"] = pd.Categorical(np.where(truth["Tumour"] > 0.5, "core", "rest"))
    before = spots.X.copy(), cells.copy()
    assert zn.tl.deconvolve(spots, cells) is None
    shares = spots.obsm["cell_type_shares"]
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    assert np.sqrt(np.mean((shares - truth).to_numpy() ** 2)) < 0.03
    assert (spots.obs["likely_type"].astype(str) == truth.idxmax(axis=1)).mean() > 0.9
    assert spots.obs["reference_fit"].between(0.95, 1).mean() > 0.95
    make_up = spots.uns["domain"]["composition"].set_index(["domain", "cell_type"])["share"]
    assert make_up["core"].idxmax() == "Tumour"
    assert (before[0] != spots.X).nnz == 0
    pd.testing.assert_frame_equal(before[1].obs, cells.obs)


def test_a_missing_type_shows_in_the_fit(study):
    spots, cells, truth = study
    zn.tl.deconvolve(spots, cells[cells.obs["cell_type"] != "Tumour"])
    fit = spots.obs["reference_fit"]
    assert fit[truth["Tumour"] > 0.5].max() < fit[truth["Tumour"] < 0.1].quantile(0.05)


def test_an_empty_spot_gets_no_type(study):
    spots, cells, _ = study
    spots.X = spots.X.toarray()
    spots.X[7] = 0
    zn.tl.deconvolve(spots, cells)
    for values in (spots.obsm["cell_type_shares"], spots.obs[["likely_type", "reference_fit"]]):
        assert np.flatnonzero(values.isna().any(axis=1)).tolist() == [7]


def test_the_form_of_the_inputs_does_not_matter(study, tmp_path, monkeypatch):
    spots, cells, _ = study
    expected = shares_of(spots, cells)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    spots.write_h5ad(tmp_path / "spots.h5ad")
    shuffled = cells[:, np.random.default_rng(0).permutation(200)].copy()
    shuffled.var_names = shuffled.var_names.str.replace("-", ".")
    logged = cells.copy()
    logged.raw, logged.X = cells, np.log1p(cells.X)
    untyped = anndata.concat([cells, cells[:20]], index_unique="-")
    untyped.obs["cell_type"] = [*cells.obs["cell_type"], *[None, " "] * 10]
    by_id = cells.copy()
    spots.var["gene_ids"] = [f"ENSG{i:011}" for i in range(200)]
    by_id.var_names = (spots.var["gene_ids"] + ".4").to_list()
    for reference in (tmp_path / "cells.h5ad", shuffled, logged, untyped, by_id):
        pd.testing.assert_frame_equal(shares_of(spots, reference), expected, atol=2e-3)
    monkeypatch.setattr("zonate.counts.blocks.block_rows", lambda n_genes: 70)
    backed = anndata.read_h5ad(tmp_path / "spots.h5ad", backed="r")
    pd.testing.assert_frame_equal(shares_of(backed, cells), expected, atol=2e-3)


@pytest.mark.filterwarnings("ignore:Forward slashes")
def test_the_result_can_be_saved_whatever_the_types_are_called(study, tmp_path):
    spots, cells, _ = study
    for names in ({}, {"B": "L2"}):
        cells.obs["cell_type"] = cells.obs["cell_type"].replace(names)
        zn.tl.deconvolve(spots, cells)
        zn.io.write_h5ad(spots, tmp_path / "a.h5ad")
        saved = anndata.read_h5ad(tmp_path / "a.h5ad").obsm["cell_type_shares"]
        shares = spots.obsm["cell_type_shares"].rename(columns=lambda name: name.replace("/", "_"))
        pd.testing.assert_frame_equal(saved, shares)


@pytest.mark.parametrize(
    ("rename", "cause"),
    [
        (str.upper, "letter case"),
        (lambda name: f"ENSMUSG{int(name[5:]):011}", "Ensembl"),
        (lambda name: name[5:], "numbers"),
        (lambda name: name if len(name) < 7 else f"x{name}", "shares 10 genes.*panels"),
    ],
)
def test_too_few_shared_genes_are_refused_with_the_cause(study, rename, cause):
    spots, cells, _ = study
    cells.var_names = cells.var_names.map(rename)
    with pytest.raises(zn.InputError, match=cause):
        zn.tl.deconvolve(spots, cells)
    assert not spots.uns


def test_bad_references_are_refused(study, tmp_path):
    spots, cells, _ = study
    logged = cells.copy()
    logged.X = np.log1p(logged.X)
    (tmp_path / "cells.rds").write_text("not AnnData")
    for reference, options, message in [
        (cells, {"cell_type_key": "kind"}, "no column 'kind'.*'cell_type'"),
        (cells[cells.obs["cell_type"] == "B"], {}, "two types"),
        (logged, {}, "In the reference.*reference_layer="),
        (tmp_path / "none.h5ad", {}, "does not exist"),
        (tmp_path / "cells.rds", {}, "as AnnData"),
        (tmp_path, {}, "as AnnData"),
        (cells.obs, {}, "DataFrame"),
    ]:
        with pytest.raises(zn.InputError, match=message):
            zn.tl.deconvolve(spots, reference, **options)
    with pytest.raises(zn.InputError, match="raw counts"):
        zn.tl.deconvolve(logged, cells)


@pytest.mark.parametrize(
    ("tissue", "reference", "types", "region"),
    [
        ("pdac_a", "pdac_a", ["Cancer clone A", "Cancer clone B"], "Cancer"),
        ("mob_rep12", "olfactory_bulb", ["GC"], "GCL"),
    ],
)
def test_real_types_lie_in_their_regions(real_data, tissue, reference, types, region):
    adata = anndata.read_h5ad(real_data / f"{tissue}.h5ad")
    shares = shares_of(adata, real_data / "single_cell" / f"{reference}.h5ad")
    means = shares[types].groupby(adata.obs["truth"], observed=True).mean()
    assert (means.loc[region] > 1.8 * means.drop(region).max()).all()
    assert means.loc[region].sum() > 0.45


def test_domains_found_afterwards_have_a_make_up(study):
    spots, cells, truth = study
    zn.tl.deconvolve(spots, cells)
    spots.obs["domain"] = pd.Categorical(np.where(truth["Tumour"] > 0.5, "core", "rest"))
    widths = sorted(bar.get_width() for bar in zn.pl.composition(spots).patches)
    zn.tl.composition(spots)
    table = spots.uns["domain"]["composition"]
    np.testing.assert_allclose(widths, sorted(table["share"]))
    assert tuple(table.loc[table["share"].idxmax(), ["domain", "cell_type"]]) == ("core", "Tumour")
