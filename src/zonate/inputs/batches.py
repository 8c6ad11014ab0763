"""Find which batch, and which field of view, each spot belongs to."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.domains.labelling import Batches
from zonate.errors import InputError, Option, listing
from zonate.inputs.slices import find_fields
from zonate.tissue import Tissue

BatchKey = str | Literal[False] | None

MOST_BATCHES = 5000


def find_batches(adata: AnnData, tissue: Tissue, batch_key: BatchKey) -> Batches | None:
    """By default each slice is a batch. False gives None: nothing is to be corrected."""
    if batch_key is False:
        return None
    codes, names = tissue.slices, tissue.slice_names
    if batch_key is not None:
        if not isinstance(batch_key, str) or batch_key not in adata.obs:
            raise InputError(
                Option("batch_key", bare=True),
                f" is {batch_key!r}, which is no column of obs; choose from "
                f"{listing(adata.obs.columns)}.",
            )
        column = pd.Categorical(adata.obs[batch_key]).remove_unused_categories()
        if n_missing := int(column.isna()[tissue.occupied].sum()):
            raise InputError(
                f"obs[{batch_key!r}] names no batch for {n_missing:,} spots; fill in or drop them."
            )
        codes, names = np.maximum(column.codes, 0).astype(np.int32), [*map(str, column.categories)]
    if len(names) > MOST_BATCHES:
        raise InputError(
            f"There are {len(names):,} batches, and the limit is {MOST_BATCHES:,}; name a column "
            "of slides or donors with ",
            Option("batch_key"),
            ".",
        )
    if (fields := find_fields(adata)) is not None:
        within = (codes.astype(np.int64) * len(tissue.slice_names) + tissue.slices) * len(fields)
        fields = pd.factorize(within + fields)[0].astype(np.int32)
    return Batches(codes, names, fields, given=batch_key is not None)
