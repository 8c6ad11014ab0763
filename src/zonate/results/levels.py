"""How the levels of one fit lie within each other."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import pandas as pd
from anndata import AnnData

from zonate.groups import crosstab
from zonate.results.labels import Labels


def level_tree(levels: Sequence[Labels]) -> pd.DataFrame:
    """Each finer domain's parent: the one that holds most of its spots, a level up."""
    rows = []
    for coarse, fine in pairwise(levels):
        shared = crosstab(fine.codes, coarse.codes, (len(fine.names), len(coarse.names)))
        rows += [
            (fine.key, name, coarse.key, coarse.names[spots.argmax()])
            for name, spots in zip(fine.names, shared, strict=True)
            if spots.any()
        ]
    return pd.DataFrame(rows, columns=["level", "domain", "parent_level", "parent"])


def family(adata: AnnData, key: str) -> list[str]:
    """The columns of the fit that `key` is part of: its main one, then its levels."""
    for name, record in adata.uns.items():
        levels = record.get("level_keys", ()) if isinstance(record, Mapping) else ()
        if len(levels) and key in (name, *levels):
            return [name, *map(str, levels)]
    return [key]
