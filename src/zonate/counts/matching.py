"""Find a model's genes in new data, by name."""

import pandas as pd

from zonate.arrays import Ints, Strings
from zonate.errors import InputError, listing

LEAST_SHARED = 0.5


def match_genes(wanted: Strings, available: Strings) -> Ints:
    """For each wanted gene, its column in `available`, or -1. Repeated names pair up in order."""
    columns = _numbered(available).get_indexer(_numbered(wanted))
    n_found = int((columns >= 0).sum())
    if n_found < LEAST_SHARED * len(wanted):
        raise InputError(
            f"Only {n_found:,} of the model's {len(wanted):,} genes are among the data's "
            f"{len(available):,}, and {LEAST_SHARED:.0%} are needed. The model has names like "
            f"{listing(wanted, 2)} and the data {listing(available, 2)}: use the same kind of "
            "names, or fit a new model."
        )
    return columns


def _numbered(names: Strings) -> pd.MultiIndex:
    series = pd.Series(names, dtype=object)
    return pd.MultiIndex.from_arrays([series, series.groupby(series).cumcount()])
