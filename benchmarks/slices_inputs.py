"""Sets of slices."""

import pandas as pd

import zonate as zn
from benchmarks.harness import load
from benchmarks.tissues import FAMILIES

SETS = {"DLPFC 151673-151676": FAMILIES["DLPFC"][3:], "mPFC": FAMILIES["STARmap mPFC"]}
# Each with the number of domains asked for.
COHORTS = {
    "HER2 tumours": (FAMILIES["HER2 tumours"], 6),
    "Synovium": (FAMILIES["Synovium"], 4),
    "Ovary time course": (FAMILIES["Ovary"][1:], 4),
    "Both DLPFC donors": (FAMILIES["DLPFC"][:2] + FAMILIES["DLPFC"][3:], 7),
}


def joined(names, change=lambda adata, number: adata):
    return zn.read({name: change(load(name), i) for i, name in enumerate(names)})


def without_layers(layers, from_slices):
    def cut(adata, number):
        gone = adata.obs["truth"].isin(layers) & (number in from_slices)
        return adata[~gone].copy()

    return cut


def ari(adata):
    return zn.metrics.ari(adata.obs["truth"], adata.obs["domain"])


def n_labels(adata):
    return pd.Series(adata.obs["truth"]).nunique()
