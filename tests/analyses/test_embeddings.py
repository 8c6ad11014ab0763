import random

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, stats
from scipy.spatial.distance import cdist

import zonate as zn
from zonate.manifold.graph import build_graph
from zonate.manifold.search import nearest, nearly_nearest


@pytest.fixture
def blobs():
    """Three distant clouds, and a few spots with no embedding."""
    truth = np.repeat([0, 1, 2], [400, 250, 150])
    points = np.random.default_rng(0).standard_normal((800, 6)) + 12 * np.eye(6)[truth]
    points[:5] = np.nan
    obs = pd.DataFrame({"domain": truth}, index=np.arange(800).astype(str))
    return AnnData(obs=obs, obsm={"X_expression": points, "X_niche": points})


def test_searches_find_the_nearest_far_from_the_origin():
    points = (1000 + np.random.default_rng(0).standard_normal((4300, 8))).astype(np.float32)
    truth = cdist(points[4000:], points[:4000]).argsort(axis=1)[:, :3]
    assert (nearest(points[:4000], points[4000:], 3) == truth).mean() > 0.995
    assert (nearly_nearest(points[:4000], points, np.arange(4000, 4300), 3) == truth).mean() > 0.97


@pytest.mark.parametrize("max_spots", [300, 30_000])
def test_cell_types_find_the_clouds(blobs, max_spots):
    state = random.getstate()
    zn.tl.cell_types(blobs, resolution=0.2, max_spots=max_spots)
    assert random.getstate() == state
    assert list(blobs.obs["cell_cluster"].value_counts().items()) == [
        *(("C1", 395), ("C2", 250), ("C3", 150))
    ]
    assert (blobs.uns["domain"]["composition"]["share"].to_numpy() == np.eye(3).ravel()).all()


def test_make_up_from_deconvolved_amounts(stripes):
    first = (stripes.obs["domain"] == "a").to_numpy()
    stripes.obsm["mix"] = pd.DataFrame({"T/NK": 3.0 * first, "B": 1.0}, stripes.obs_names)
    zn.tl.composition(stripes, types="mix")
    shares = stripes.uns["domain"]["composition"].set_index(["domain", "cell_type"])["share"]
    assert (shares["a", "T/NK"], shares["b", "B"]) == (0.75, 1)
    with pytest.raises(zn.InputError, match="negative"):
        zn.tl.composition(stripes, types="X_niche")


@pytest.mark.parametrize("max_spots", [300, 30_000])
def test_umap_keeps_clouds_apart_and_the_users_own_results(blobs, max_spots):
    blobs.obsm["X_umap"] = np.zeros((800, 2))
    again = zn.tl.umap(blobs, max_spots=max_spots, copy=True)
    zn.tl.umap(blobs, max_spots=max_spots)
    layout = blobs.obsm["X_umap_niche"]
    np.testing.assert_array_equal(layout, again.obsm["X_umap_niche"])
    assert np.isnan(layout).any(axis=1).sum() == 5
    assert zn.metrics.silhouette(layout, blobs.obs["domain"]) > 0.6
    assert not blobs.obsm["X_umap"].any() and not blobs.obsp and "neighbors" not in blobs.uns


@pytest.mark.parametrize("max_spots", [250, 30_000])
def test_pseudotime_runs_from_the_root(stripes, max_spots):
    zn.tl.trajectory(stripes, root="d", max_spots=max_spots)
    assert (
        stats.spearmanr(stripes.obs["domain_pseudotime"], stripes.obsm["spatial"][:, 0])[0] < -0.97
    )
    tree = stripes.uns["domain"]["trajectory"].query("in_tree")
    assert set(map("".join, tree[["domain", "neighbor"]].to_numpy())) == {"ab", "bc", "cd"}


def test_pseudotime_within_domains_crosses_a_gap(stripes):
    zn.tl.trajectory(stripes, root="a", within=["a", "c", "d"])
    medians = stripes.obs.groupby("domain", observed=True)["domain_pseudotime"].median()
    assert np.isnan(medians["b"])
    assert medians["a"] < medians["c"] < medians["d"]
    with pytest.raises(zn.InputError, match="root is not among"):
        zn.tl.trajectory(stripes, root="b", within=["a", "c"])


def test_stray_spots_do_not_decide_pseudotime(stripes):
    stripes.obsm["X_niche"][400:412, 2] += 2
    stripes.obs.loc[["spot797", "spot798", "spot799"], "domain"] = "a"
    zn.tl.trajectory(stripes, root="a")
    assert (
        stats.spearmanr(stripes.obs["domain_pseudotime"], stripes.obsm["spatial"][:, 0])[0] > 0.95
    )


def test_paga_is_scanpys(stripes):
    import scanpy as sc

    zn.tl.trajectory(stripes, n_neighbors=20)
    rows = np.arange(800)
    graph = build_graph(stripes.obsm["X_niche"].astype(np.float32), rows, rows, 20)
    edges = sparse.csr_matrix((np.ones(800 * 19), (rows.repeat(19), graph.index.ravel())))
    stripes.obsp.update(distances=edges, connectivities=graph.weights)
    stripes.uns["neighbors"] = {"params": {"n_neighbors": 20}}
    sc.tl.paga(stripes, "domain")
    ours = stripes.uns["domain"]["trajectory"]
    theirs = stripes.uns["paga"]["connectivities"].toarray()
    ends = ours["domain"].cat.codes, ours["neighbor"].cat.codes
    np.testing.assert_allclose(ours["connectivity"], theirs[ends])
    assert 2 * len(ours) == np.count_nonzero(theirs)


@pytest.mark.parametrize("n", [4, 400])
def test_few_or_identical_spots(stripes, n):
    few = stripes[:n].copy()
    few.obsm["X_niche"][: n // 2] = 0
    zn.tl.umap(few)
    zn.tl.cell_types(few, use_rep="X_niche")
    zn.tl.trajectory(few, root="a")
    assert np.isfinite(few.obsm["X_umap_niche"]).all()
    assert few.obs.notna().all(axis=None)


def test_the_cortex_comes_out_in_order(real_data):
    layers = ["L1", "L2/3", "L4", "L5", "L6"]
    adata = zn.read(real_data / "starmap_cortex.h5ad")
    zn.tl.domains(adata, n_domains=7)
    zn.tl.trajectory(adata, key="truth", root="L1", within=layers)
    cortex = adata.obs[adata.obs["truth"].isin(layers)]
    depth = [layers.index(name) for name in cortex["truth"]]
    assert stats.spearmanr(cortex["truth_pseudotime"], depth)[0] > 0.85
