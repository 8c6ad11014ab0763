"""Find the genes that several inputs share, and those that they lose by it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zonate.arrays import Ints
from zonate.errors import InputError, listing, notify

LEAST_SHARED_GENES = 10
LEAST_SHARED_SHARE = 0.1


@dataclass(frozen=True)
class Panel:
    """The genes of one input."""

    name: str
    var: pd.DataFrame
    symbols: pd.Index

    @property
    def ids(self) -> pd.Index:
        known = "gene_ids" in self.var and self.var["gene_ids"].is_unique
        return pd.Index(self.var["gene_ids"].astype(str)) if known else self.var.index


def shared_genes(panels: Sequence[Panel]) -> tuple[list[Ints], pd.DataFrame]:
    """The shared genes' columns in each input, and a table of the others. Ids outrank symbols."""
    fewest = min(len(own.var) for own in panels)
    needed = min(max(LEAST_SHARED_GENES, int(np.ceil(LEAST_SHARED_SHARE * fewest))), fewest)
    sizes = ", ".join(f"{own.name} has {len(own.var):,}" for own in panels[:8])
    sizes += ", ..." * (len(panels) > 8)
    for keys in zip(*((own.ids, own.var.index, own.symbols) for own in panels), strict=True):
        shared = keys[0]
        for key in keys[1:]:
            shared = shared[shared.isin(key)]
        if len(shared) >= needed:
            break
    else:
        first = panels[0]
        odd = min(panels[1:], key=lambda own: own.var.index.isin(first.var.index).mean())
        raise InputError(
            f"The inputs share only {len(shared):,} genes, and {needed:,} are needed ({sizes}). "
            f"{first.name} has names like {listing(first.var.index[:2])} and {odd.name} "
            f"{listing(odd.var.index[:2])}. Use one kind of name, or analyse them apart."
        )
    lost = _lost_genes(panels, keys, shared)
    if len(lost):
        notify(
            f"Keeping the {len(shared):,} genes that every input measured ({sizes}). The other "
            f"{len(lost):,} are listed in uns['zonate']['lost_genes'] and lost_genes.csv."
        )
    return [key.get_indexer(shared) for key in keys], lost


def _lost_genes(
    panels: Sequence[Panel], keys: Sequence[pd.Index], shared: pd.Index
) -> pd.DataFrame:
    symbols = pd.concat(
        pd.Series(own.symbols, key)[~key.isin(shared)]
        for own, key in zip(panels, keys, strict=True)
    )
    symbols = symbols[~symbols.index.duplicated()]
    absent = np.column_stack([~symbols.index.isin(key) for key in keys])
    names = np.array([own.name for own in panels])
    missing = [", ".join(names[row][:8]) + ", ..." * int(row.sum() > 8) for row in absent]
    columns = {"n_inputs": (~absent).sum(axis=1), "missing_from": pd.Categorical(missing)}
    return pd.DataFrame({"gene": symbols.to_numpy(object), **columns})
