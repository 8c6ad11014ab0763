"""The autoencoder's first and last layers for one run of genes, with their gradients.

These layers take nearly all of the time. Each shard stays on one thread, so its arrays stay in
that core's cache, and only the narrow layers' values pass between cores.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import softplus

from zonate.arrays import Float32, Ints
from zonate.domains.sece.backend import Adam, to_tensor
from zonate.domains.sece.batches import make_batch
from zonate.domains.sece.likelihood import log_likelihood, loss_gradients

_LOG2_E = float(np.log2(np.e))


class GeneShard:
    """A step is `enter`, `decode`, then `gradients`. Each uses what the one before it left."""

    def __init__(
        self, counts: sparse.csr_matrix, inputs: Float32, optimiser: Adam, dtype: torch.dtype
    ) -> None:
        """The optimiser holds the first layer, the heads and the log odds, as in `Decoder`."""
        self.counts, self.inputs, self.optimiser = counts, inputs, optimiser
        self.first, self.heads, self.log_odds = optimiser.parameters
        n_heads, n_rows, n_genes = self.heads.shape
        # The heads in the products' own type, with one more row that adds the log size factor.
        self._working = self.heads.new_zeros((n_heads, n_rows + 1, n_genes), dtype=dtype)
        self._working[0, -1] = 1
        self._by_heads = torch.empty_like(self.heads)

    def enter(self, rows: Ints) -> Tensor:
        """These genes' part of the first layer's product."""
        self._rows = rows
        self._batch = make_batch(self.counts, self.inputs, rows, self.first.device)
        return self._batch.inputs.times(self.first)

    def decode(self, read: Tensor) -> Tensor:
        """The gradient for the hidden units. `read` holds them, a one and the log size factor."""
        hazard, keep = self._outputs(read)
        by_outputs, self._by_odds = loss_gradients(self._batch, hazard, self.log_odds, keep)
        across = read[:, :-1].T.to(hazard.dtype, memory_format=torch.contiguous_format)
        by_hidden = torch.zeros_like(read[:, :-2])
        for head, by_output in enumerate(by_outputs):
            self._by_heads[head] = across @ by_output
            by_hidden += by_output @ self._working[head, :-2].T
        return by_hidden

    def gradients(self, by_entering: Tensor) -> list[Tensor]:
        """Of the summed negative log-likelihood, for each of the optimiser's parameters."""
        return [self._batch.transposed.times(by_entering), self._by_heads, self._by_odds]

    def log_likelihood(self, read: Tensor) -> float:
        """Of the batch that entered last."""
        counts = to_tensor(self.counts[self._rows].toarray(), read.device)
        hazard, keep = self._outputs(read)
        return float(log_likelihood(counts, hazard, self.log_odds, keep).sum())

    def _outputs(self, read: Tensor) -> tuple[Tensor, Tensor | None]:
        working = self._working
        working[:, :-1] = self.heads
        working[0, -2] = self.heads[0, -1] + softplus(self.log_odds).log()
        # exp2 is several times faster than exp on some processors.
        hazard = ((read * _LOG2_E).to(working.dtype) @ working[0]).exp2_()
        return hazard, read.to(working.dtype) @ working[1] if len(working) > 1 else None
