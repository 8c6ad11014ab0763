from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

import zonate as zn
from zonate.domains import sece
from zonate.domains.sece import recipe
from zonate.errors import InputError
from zonate.inputs import read_tissue
from zonate.spatial.kernels import gaussian_kernels


def embed(network, adata, **options):
    return sece.embed(network, read_tissue(adata)[0], device="cpu", **options)


@pytest.mark.parametrize("likelihood", ["nb", "zinb"])
def test_domains_are_found(tissue, run, score, likelihood):
    _, rows, expression, spatial = run(
        tissue, likelihood=likelihood, autoencoder_epochs=40, attention_epochs=50
    )
    assert expression.shape == spatial.shape == (len(rows), 32)
    assert expression.dtype == spatial.dtype == np.float32
    assert score(tissue, rows, spatial) > max(0.6, score(tissue, rows, expression))


def test_the_global_weight_trades_one_loss_for_the_other(small, run):
    def losses(weight):
        _, rows, z, u = run(small, global_weight=weight, attention_epochs=50, embedding_layer=2)
        (kernel,) = gaussian_kernels(small.obsm["spatial"][rows], np.zeros(len(rows), int), 0.02)
        order = kernel.rows
        return np.mean((u - z) ** 2), np.mean((u[order] @ u[order].T - kernel.similarity) ** 2)

    light, heavy = losses(0.001), losses(10)
    assert light[0] < heavy[0]
    assert light[1] > heavy[1]


def test_seed_fixes_the_result_and_global_state_is_kept(small, run):
    before = torch.get_rng_state(), torch.get_num_threads(), small.X.copy()
    first = run(small)[3]
    with zn.resources(threads=1), torch.inference_mode():
        np.testing.assert_array_equal(run(small)[3], first)
    assert not np.allclose(run(small, seed=1)[3], first)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]
    assert (before[2] != small.X).nnz == 0


def test_the_papers_filters_choose_what_is_trained_on(small, run, caplog):
    small.X = x = small.X.toarray()
    x[:, 0] = np.arange(400) >= 381
    x[:3] = 0
    x[1, 1], x[2, 1] = 19, 20
    network, rows, _, spatial = run(small)
    assert rows[:2].tolist() == [1, 2]
    assert "under 20 counts" in caplog.text
    assert small.var_names[0] not in network.genes
    np.testing.assert_allclose(spatial[1:], run(small[2:].copy())[3], atol=1e-4)


def test_shallow_spots_get_the_domain_around_them(tissue, run, score):
    rng, x = np.random.default_rng(0), tissue.X.toarray()
    shallow = rng.random(len(x)) < 0.35
    x[shallow] = rng.multinomial(5, x[shallow] / x[shallow].sum(axis=1, dtype=float)[:, None])
    tissue.X = x
    network, rows, expression, spatial = run(tissue, autoencoder_epochs=40, attention_epochs=50)
    assert len(rows) == len(x)
    assert score(tissue, rows[shallow], spatial[shallow]) > 0.6
    shifted = embed(network, tissue, correct=lambda x, rows: x + 1)[1]
    np.testing.assert_allclose(shifted, expression + 1, atol=1e-4)
    # A slice with no deep spot at all has only its own to go by.
    assert np.isfinite(embed(network, tissue[shallow].copy())[2]).all()


def test_genes_are_matched_by_name(small, run):
    network, rows, expression, spatial = run(small, n_genes=40)
    shuffled = small[:, np.random.default_rng(0).permutation(60)].copy()
    np.testing.assert_allclose(embed(network, shuffled)[2], spatial, atol=1e-4)

    fewer = small[:, np.arange(60) % 5 > 0].copy()
    network = replace(network, settings=replace(network.settings, min_counts=1))
    kept, partial, _ = embed(network, fewer[rows].copy())
    assert np.corrcoef(partial.ravel(), expression[kept].ravel())[0, 1] > 0.8
    assert np.abs(partial.mean(0) - expression.mean(0)).mean() < 0.08
    with pytest.raises(InputError, match="genes"):
        embed(network, small[:, :10].copy())


def test_a_filtered_namesake_does_not_take_a_genes_place(small, run):
    small.X = small.X.toarray()
    small.X[:, 0] = 0
    expected = run(small)[3]
    small.var_names = [small.var_names[1], *small.var_names[1:]]
    np.testing.assert_allclose(run(small)[3], expected, atol=1e-4)


def test_slices_do_not_see_each_other(run):
    adata = zn.datasets.simulate(600, 60, 3, n_slices=2, rng=3)
    network, rows, _, spatial = run(adata, library_key="sample")
    first = (adata.obs["sample"] == adata.obs["sample"].iloc[0]).to_numpy()
    alone = embed(network, adata[first].copy())[2]
    np.testing.assert_allclose(alone, spatial[first[rows]], atol=1e-5)


def test_large_tissue_trains_on_a_sample(run, score, monkeypatch):
    adata, seen = zn.datasets.simulate(8000, 60, 3, rng=4), []
    original = recipe.training_set
    monkeypatch.setattr(recipe, "training_set", lambda *a: seen.append(a[1]) or original(*a))
    _, rows, _, spatial = run(adata, sample_size=2000, autoencoder_epochs=30)
    assert len(seen[0]) < 2500
    assert len(rows) > 7900
    assert score(adata, rows, spatial) > 0.6


@pytest.mark.parametrize("width", [3, 50])
def test_features_replace_the_counts(small, run, score, width):
    rng = np.random.default_rng(0)
    features = np.eye(width)[small.obs["true_domain"].cat.codes] + rng.normal(0, 0.4, (400, width))
    features[5] = np.nan
    network, rows, expression, spatial = run(small, features=1e4 * features + 1e6)
    assert 5 not in rows
    assert expression.shape == (399, 32)
    assert len(network.genes) == 0
    assert score(small, rows, spatial) > 0.6
    with pytest.raises(InputError, match="use_rep"):
        embed(network, small)
    with pytest.raises(InputError, match="columns"):
        embed(network, small, features=features[:, :2])
    with pytest.raises(InputError, match="same for every spot"):
        run(small, features=np.ones((400, width)))


def test_correction_comes_between_the_stages(small, run):
    network, rows, expression, _ = run(small)
    shifted, _, corrected, _ = run(small, correct=lambda x, rows: x + (rows % 2)[:, None])
    np.testing.assert_allclose(corrected, expression + (rows % 2)[:, None], atol=1e-6)
    assert not np.allclose(shifted.attention, network.attention)


@pytest.mark.parametrize(("n", "batch_size"), [(129, 128), (50, 128), (3, 2), (7, 2)])
def test_awkward_numbers_of_spots(small, run, n, batch_size):
    _, rows, expression, spatial = run(
        small[:n].copy(), batch_size=batch_size, min_spots=1, min_counts=1
    )
    assert len(rows) == len(np.unique(expression, axis=0)) == n
    assert np.isfinite(spatial).all()


@pytest.mark.parametrize("likelihood", ["nb", "zinb"])
@pytest.mark.parametrize("huge", [1e6, 4e9])
def test_one_huge_count_spoils_nothing(tissue, run, score, likelihood, huge):
    tissue.X.data[7] = huge
    _, rows, _, spatial = run(tissue, likelihood=likelihood, autoencoder_epochs=20)
    assert score(tissue, rows, spatial) > 0.6


def test_stored_zeros_are_zeros(small, run):
    expected, dense = run(small)[3], small.X.toarray()
    small.X = sparse.csr_matrix(dense + 1)
    small.X.data -= 1
    np.testing.assert_allclose(run(small)[3], expected, atol=1e-5)
    assert small.X.nnz == dense.size


def test_constant_counts_give_a_constant_embedding(small, run):
    small.X = np.full(small.shape, 3, np.uint8)
    assert np.ptp(run(small, n_genes=30)[3], axis=0).max() < 1e-3


@pytest.mark.parametrize(
    "move",
    [
        lambda p: p * 1e-6,
        lambda p: p + 1e7,
        lambda p: p @ np.array([[0.6, 0.8], [-0.8, 0.6]]),
        lambda p: np.column_stack([p, np.full(len(p), 7.0)]),
    ],
    ids=["metres", "far", "rotated", "flat z"],
)
def test_unit_origin_and_direction_do_not_matter(small, run, move):
    expected = run(small)[3]
    small.obsm["spatial"] = move(small.obsm["spatial"].astype(float))
    np.testing.assert_allclose(run(small)[3], expected, atol=1e-3)


@pytest.mark.parametrize("layout", ["line", "coincident"])
def test_degenerate_layouts_keep_the_domains_in_the_embedding(small, run, layout):
    along = small.obs["true_domain"].cat.codes.to_numpy(float)
    along += np.random.default_rng(0).random(400) * (layout == "line")
    small.obsm["spatial"] = np.column_stack([along, 2 * along])
    _, rows, _, spatial = run(small, autoencoder_epochs=40)
    # On a line, which division a mixture finds is a matter of the seed.
    truth = small.obs["true_domain"].iloc[rows]
    assert cross_val_score(LinearDiscriminantAnalysis(), spatial, truth).mean() > 0.9


def test_bad_input_gets_one_line(small, run):
    with pytest.raises(InputError, match="two genes"):
        run(small[:, :1].copy(), min_counts=1)
    with pytest.raises(InputError, match="min_counts"):
        run(small, min_counts=10**6)
    with pytest.raises(InputError, match="diverged"):
        run(small, autoencoder_learning_rate=1)
    for device in ["gpu", "cuda:99", "meta"]:
        with pytest.raises(InputError, match=f"device is '{device}'"):
            sece.fit(read_tissue(small)[0], sece.SeceSettings(), seed=0, device=device)
