"""Which rows of a marker table are worth showing."""

import pandas as pd

from zonate.results.labels import Labels

# The test's normal approximation flatters a gene that is seen in two or three spots.
_FEWEST_SPOTS = 5


def raised_markers(table: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """Genes higher in their domain and seen in five of its spots, or half, ranked afresh."""
    sizes = labels.sizes[pd.Categorical(table["domain"], labels.names).codes]
    seen = ((table["share_in"] * sizes).round() >= _FEWEST_SPOTS) | (table["share_in"] >= 0.5)
    table = table[(table["score"] > 0) & seen]
    return table.assign(rank=table.groupby("domain", observed=True).cumcount() + 1)
