"""The two graph attention layers and their losses, in NumPy, so that applying needs no PyTorch.

A layer is one array: the rows of W, then the bias, then a's halves for the source and the target.
"""

from collections.abc import Callable, Sequence

import numpy as np

from zonate.arrays import Float32, Ints
from zonate.domains.sece.dropout import dropout_scales
from zonate.domains.sece.graph import edge_weights, mean_gradients, weighted_means
from zonate.domains.sece.settings import SeceSettings
from zonate.errors import InputError, Option
from zonate.numerics.products import map_spans
from zonate.runtime.parallel import library_threads
from zonate.runtime.progress import track
from zonate.spatial.kernels import GroupedKernel

LEAK = 0.2

Backward = Callable[[Float32], tuple[Float32, Float32]]


def attention_layer(
    x: Float32, layer: Float32, table: Ints, scores: Float32, leak: float
) -> tuple[Float32, Backward]:
    """The output for the table's rows, and a function from its gradient to x's and the layer's."""
    w, bias, a = layer[:-3], layer[-3], layer[-2:]
    weights, gains = edge_weights(scores, table, leak)
    # W is linear, so it can follow the averaging.
    means = weighted_means(x, weights, table)
    summed = means @ w + bias
    slopes = np.exp(np.minimum(summed, 0))  # of the ELU

    def backward(by_output: Float32) -> tuple[Float32, Float32]:
        by_sum = by_output * slopes
        by_x, by_scores = mean_gradients(by_sum @ w.T, x, means, weights, gains, table)
        by_x += by_scores.T @ (a @ w.T)
        moments = by_scores @ x
        by_bias = np.ones(len(x), np.float32) @ by_sum
        return by_x, np.vstack([means.T @ by_sum + moments.T @ a, by_bias, moments @ w])

    return np.maximum(summed, slopes - 1), backward


def spot_scores(x: Float32, layer: Float32) -> Float32:
    return (layer[-2:] @ layer[:-3].T) @ x.T


def global_gradient(u: Float32, kernels: Sequence[GroupedKernel]) -> Float32:
    """Of the mean of (UU' - S)^2 over the pairs within a slice. Slices count by their spots."""
    gradient = np.empty_like(u)
    for kernel in kernels:
        own = u.take(kernel.rows, axis=0)
        spread = kernel.similarity @ np.add.reduceat(own, kernel.offsets[:-1])
        slope = own @ (own.T @ own) - np.repeat(spread, np.diff(kernel.offsets), axis=0)
        gradient[kernel.rows] = slope * (4 / (len(own) * len(u)))
    return gradient


def train_attention(
    expression: Float32,
    table: Ints,
    kernels: Sequence[GroupedKernel],
    settings: SeceSettings,
    rng: np.random.Generator,
) -> Float32:
    """Both layers."""
    from zonate.domains.sece.backend import CPU, Adam, to_tensor

    z, width = np.ascontiguousarray(expression, np.float32), expression.shape[1]
    # Glorot's initialisation.
    bound = (3 / width) ** 0.5
    layers = rng.uniform(-bound, bound, (2, width + 3, width)).astype(np.float32)
    layers[:, -3] = 0
    layers[:, -2:] *= (2 * width / (width + 1)) ** 0.5
    optimiser = Adam([to_tensor(layers, CPU)], settings.attention_learning_rate)
    epochs = settings.attention_epochs
    assert settings.global_weight is not None
    # On one thread, the sums do not depend on the number of cores.
    with library_threads(1), np.errstate(all="ignore"):
        for _ in track(range(epochs), "Training the attention", epochs):
            u, steps = z, []
            for layer in layers:
                u, backward = attention_layer(u, layer, table, spot_scores(u, layer), LEAK)
                scales = dropout_scales(u.shape, settings.attention_dropout, rng)
                u *= scales
                steps.append((backward, scales))
            pull = (u - z) * (2 * settings.local_weight / z.size)
            pull += settings.global_weight * global_gradient(u, kernels)
            by_layers = np.empty_like(layers)
            for i, (backward, scales) in reversed(list(enumerate(steps))):
                pull, by_layers[i] = backward(pull * scales)
            optimiser.step([to_tensor(by_layers, CPU)])
    if not np.isfinite(layers).all():
        raise InputError(
            "SECE's attention diverged; lower ", Option("attention_learning_rate", bare=True), "."
        )
    return layers


def apply_attention(expression: Float32, table: Ints, layers: Float32, leak: float) -> Float32:
    x = np.ascontiguousarray(expression, np.float32)
    for layer in layers:
        x = _apply_layer(x, layer, table, leak)
    return x


def _apply_layer(x: Float32, layer: Float32, table: Ints, leak: float) -> Float32:
    scores, output = spot_scores(x, layer), np.empty_like(x)

    def fill(rows: slice) -> None:
        output[rows] = attention_layer(x, layer, table[rows], scores, leak)[0]

    map_spans(fill, len(x))
    return output
