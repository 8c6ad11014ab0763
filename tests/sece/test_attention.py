import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch.nn.functional import elu, leaky_relu

from zonate.domains.sece import SeceSettings
from zonate.domains.sece.attention import (
    apply_attention,
    attention_layer,
    global_gradient,
    spot_scores,
)
from zonate.domains.sece.graph import neighbor_table
from zonate.errors import InputError
from zonate.spatial.kernels import gaussian_kernels


def dense_kernel(positions, quantile):
    squares = cdist(positions, positions, "sqeuclidean")
    halves = np.exp(-squares / np.quantile(squares, quantile, axis=0))
    return torch.tensor(halves + halves.T) / 2


def dense_layer(x, layer, linked):
    values = x @ layer[:-3]
    scores = leaky_relu((values @ layer[-2])[None, :] + (values @ layer[-1])[:, None], 0.2)
    return elu(scores.masked_fill(~linked, -torch.inf).softmax(1) @ values + layer[-3])


def test_attention_and_its_gradients_match_the_dense_form():
    rng = np.random.default_rng(0)
    positions, slices = rng.random((80, 2)), rng.integers(2, size=80)
    linked = torch.tensor((cdist(positions, positions) <= 0.15) & (slices[:, None] == slices))
    assert linked.sum(1).min() == 1
    table = neighbor_table(positions, slices, SeceSettings(radius=0.15))
    x, layers, pull = (
        rng.standard_normal(shape, np.float32) for shape in [(80, 5), (2, 8, 5), (80, 5)]
    )
    leaves = [torch.tensor(array, requires_grad=True) for array in (x, layers)]
    found, expected, steps = x, leaves[0], []
    for layer, leaf in zip(layers, leaves[1], strict=True):
        found, backward = attention_layer(found, layer, table, spot_scores(found, layer), 0.2)
        expected = dense_layer(expected, leaf, linked)
        steps.append(backward)
    np.testing.assert_allclose(found, expected.detach(), atol=1e-4, rtol=1e-4)
    by_middle, by_second = steps[1](pull)
    by_x, by_first = steps[0](by_middle)
    wanted = torch.autograd.grad((expected * torch.tensor(pull)).sum(), leaves)
    np.testing.assert_allclose(by_x, wanted[0], atol=2e-3, rtol=1e-3)
    np.testing.assert_allclose([by_first, by_second], wanted[1], atol=2e-3, rtol=1e-3)

    np.testing.assert_allclose(apply_attention(x, table, layers, 0.2), found, atol=1e-5)
    part = attention_layer(x, layers[0], table[30:], spot_scores(x, layers[0]), 0.2)[0]
    np.testing.assert_allclose(part, apply_attention(x, table, layers[:1], 0.2)[30:], atol=1e-5)


@pytest.mark.parametrize(
    ("sizes", "tolerance"), [((300,), 1e-4), ((200, 90), 1e-4), ((2500,), 0.04)]
)
def test_global_gradient_matches_the_dense_form(sizes, tolerance):
    rng = np.random.default_rng(1)
    slices = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    positions = rng.random((len(slices), 2)) ** 1.5
    # Smooth and small, so that the kernel's term is the larger part of the gradient.
    waves = np.sin(positions @ rng.normal(0, 12, (2, 8))) + rng.normal(0, 0.3, (len(slices), 8))
    u = torch.tensor(0.02 * waves, dtype=torch.float32, requires_grad=True)
    expected = 0
    for code, size in enumerate(sizes):
        own, kernel = u[slices == code], dense_kernel(positions[slices == code], 0.02)
        expected += size / len(u) * ((own @ own.T - kernel) ** 2 - kernel**2).mean()
    slope = global_gradient(u.detach().numpy(), gaussian_kernels(positions, slices, 0.02))
    slope, wanted = torch.tensor(slope), torch.autograd.grad(expected, u)[0]
    assert (slope - wanted).norm() < 3 * tolerance * wanted.norm()


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e6, 0), (1, 1e7)])
def test_kernel_ignores_unit_and_origin(unit, origin):
    positions, slices = np.random.default_rng(2).random((200, 2)), np.zeros(200, int)
    (plain,) = gaussian_kernels(positions, slices, 0.05)
    (moved,) = gaussian_kernels(positions * unit + origin, slices, 0.05)
    np.testing.assert_array_equal(plain.rows, moved.rows)
    np.testing.assert_allclose(plain.similarity, moved.similarity, atol=1e-5)


def test_kernel_of_coincident_spots_and_a_lone_one():
    positions = np.repeat([[0.0, 0], [1, 0], [5, 5]], [10, 10, 1], axis=0)
    pair, lone = gaussian_kernels(positions, np.repeat([0, 2], [20, 1]), 0.01)
    np.testing.assert_allclose(pair.similarity, np.kron(np.eye(2), np.ones((10, 10))), atol=1e-9)
    assert lone.rows.tolist() == [20]
    assert lone.similarity.tolist() == [[1]]


def test_kernel_size_is_bounded():
    positions = np.random.default_rng(3).random((20_000, 3))
    (kernel,) = gaussian_kernels(positions, np.zeros(20_000, int), 0.01)
    assert kernel.similarity.shape == (1024, 1024)
    assert set(np.diff(kernel.offsets)) == {19, 20}
    np.testing.assert_array_equal(np.sort(kernel.rows), np.arange(20_000))


@pytest.mark.parametrize(("radius", "message"), [(1e-9, "No spot has"), (5, "over 64")])
def test_a_radius_in_the_wrong_unit_is_refused(radius, message):
    positions = np.random.default_rng(4).random((100, 2))
    with pytest.raises(InputError, match=message):
        neighbor_table(positions, np.zeros(100, int), SeceSettings(radius=radius))
