import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import zonate as zn
from zonate.counts.blocks import Counts
from zonate.counts.matching import match_genes
from zonate.counts.summary import summarise
from zonate.numerics.products import multiply, multiply_transposed
from zonate.spatial.neighbors import nearest_neighbors
from zonate.spatial.sampling import sample_patches
from zonate.spatial.smoothing import build_graph

rng = np.random.default_rng


def test_blocks_give_the_selected_rows_and_genes():
    dense = rng(0).poisson(0.5, (40_000, 6))
    rows, genes = np.flatnonzero(rng(1).random(len(dense)) < 0.3), np.array([4, 0, 2])
    for source in (dense, sparse.csr_array(dense)):
        chosen = Counts(source).select(rows, genes).select(np.arange(5, 9000))
        assert np.array_equal(chosen.load().toarray(), dense[rows[5:9000]][:, genes])
        assert np.array_equal(summarise(Counts(source)).gene_totals, dense.sum(axis=0))


def test_repeated_entries_are_summed_without_changing_the_source():
    source = sparse.csr_matrix((np.ones(3, "f4"), [1, 0, 1], [0, 3]), (1, 2))
    assert Counts(source).load().data.tolist() == [1, 2]
    assert source.indices.tolist() == [1, 0, 1]


def test_products_agree_with_scipy():
    matrix = sparse.random(5000, 400, 0.3, "csr", np.float32, random_state=0)
    right, left = rng(0).normal(size=(400, 9)), rng(1).normal(size=(5000, 9))
    assert np.allclose(multiply(matrix, right), matrix @ right, atol=1e-3)
    assert np.allclose(multiply_transposed(matrix, left), matrix.T @ left, atol=1e-3)


def test_neighbours_are_the_nearest_within_each_slice():
    points, slices = rng(0).random((200, 3)), rng(1).integers(3, size=200)
    points[:20] = points[0]
    found = nearest_neighbors(points, 5, slices=slices)
    gaps = np.where(slices[:, None] == slices, cdist(points, points), np.inf)
    np.fill_diagonal(gaps, np.inf)
    assert np.allclose(found.distance, np.sort(gaps)[:, :5])
    assert np.allclose(np.take_along_axis(gaps, found.index, 1), found.distance)


def test_smoothing_on_a_grid_does_not_depend_on_ties():
    grid = np.indices((12, 12)).reshape(2, -1).T.astype(float)
    values, smoothed = rng(0).normal(size=(144, 2)).astype("f4"), []
    for points in (grid, grid @ np.array([[0.6, 0.8], [-0.8, 0.6]]) * 1e-6):
        graph = build_graph(points, np.arange(144))
        smoothed.append(graph.smooth(values[graph.rows], 2.5)[np.argsort(graph.rows)])
    assert np.allclose(*smoothed, atol=1e-4)
    assert smoothed[0].std() < 0.5


def test_a_sample_covers_every_slice_in_whole_patches():
    points, slices = rng(0).random((60_000, 2)), np.repeat([0, 1, 2], [40_000, 19_900, 100])
    rows = sample_patches(points, slices, 10_000, rng(1))
    assert 8000 < len(rows) < 12_000
    assert set(slices[rows]) == {0, 1, 2}
    assert np.isin(nearest_neighbors(points, 4, slices=slices).index[rows], rows).mean() > 0.85


def test_repeated_gene_names_pair_up_in_order():
    assert match_genes(np.array(list("abac")), np.array(list("baa"))).tolist() == [1, 0, 2, -1]


def test_simulation_is_seeded_and_overdispersed():
    first, second = (zn.datasets.simulate(2000, 80, 5, rng=3) for _ in range(2))
    assert (first.X != second.X).nnz == 0
    assert first.obs["true_domain"].nunique() == 5
    counts = first.X.toarray()
    assert np.median(counts.var(axis=0) / counts.mean(axis=0)) > 1.5


def test_an_impossible_simulation_is_refused_at_once():
    with pytest.raises(zn.InputError, match="GB of memory"):
        zn.datasets.simulate(10**11)
