"""What a fit records about its batches."""

import numpy as np
import pandas as pd

from zonate.arrays import Ints
from zonate.domains.labelling import Batches, Labelling
from zonate.groups import crosstab
from zonate.numerics.products import sum_by_label

_OWN_SHARE = 0.9


def batch_table(batches: Batches, labelling: Labelling) -> pd.DataFrame:
    """How far each batch was moved, and which share of its difference from the rest that was."""
    rows = np.flatnonzero(labelling.labels[0] >= 0)
    # An even sample is enough for means, and spares a copy of the embedding.
    rows = rows[:: len(rows) // 2**18 + 1]
    features, n = labelling.expression[rows], len(batches.names)
    sizes, sums = sum_by_label(features - features.mean(axis=0), batches.codes[rows], n)
    left = np.square(sums / np.maximum(sizes, 1)[:, None]).sum(axis=1)
    removed = np.pad(labelling.corrected, (0, n - len(labelling.corrected)))
    spread = features.var(axis=0).sum() or 1
    # The floor keeps two tiny numbers from making a large share.
    correction = removed / (removed + left + 1e-3 * spread)
    columns = {"batch": batches.names, "correction": correction, "shift": np.sqrt(removed / spread)}
    return pd.DataFrame(columns)


def single_batch_domains(batches: Batches, labels: Ints, names: list[str]) -> pd.DataFrame:
    """The domains that lie in one batch alone, allowing for the batches' sizes."""
    counts = crosstab(batches.codes, labels, (len(batches.names), len(names)))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    own = np.flatnonzero(shares.max(axis=0) > _OWN_SHARE * shares.sum(axis=0))
    owners = np.array(batches.names)[shares.argmax(axis=0)[own]]
    table = {"domain": pd.Categorical.from_codes(own, names), "batch": pd.Categorical(owners)}
    return pd.DataFrame(table)
