"""The default domain method: accuracy beside the peers, its ablation, and its speed."""

from contextlib import nullcontext
from functools import cache
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd

import zonate as zn
from benchmarks.harness import DATA, array_flags, load, peer, peer_aris, seconds, show
from benchmarks.scale import K, rare_overlap, simulated
from benchmarks.tissues import (
    FAMILIES,
    HELD_OUT,
    LABELLED,
    OVARY,
    SEEDS,
    SINGLE_CELL,
    TUNING,
    source,
)

PEERS = {"BANKSY": "banksy", "CellCharter": "cellcharter"}


@cache
def tissue(name):
    return load(source(name))


def fit(name, seed, levels=lambda k: k, **options):
    """`levels` turns the published number of domains into `n_domains`."""
    adata = tissue(name)
    zn.tl.domains(adata, levels(adata.obs["truth"].nunique()), rng=seed, **options)
    return adata.obs.copy()


def ari(obs):
    return zn.metrics.ari(obs["truth"], obs["domain"])


def error_auc(obs):
    """The chance that a wrong label has a lower confidence than a right one."""
    from sklearn.metrics import roc_auc_score

    obs = obs.dropna(subset=["truth", "domain"])
    usual = obs.groupby("domain", observed=True)["truth"].transform(lambda s: s.mode()[0])
    return roc_auc_score(usual == obs["truth"], obs["domain_confidence"])


def by_kind(scores, kinds=FAMILIES):
    """From a row for each slice to one for each kind of tissue."""
    table = pd.DataFrame(scores).T
    return pd.DataFrame({kind: table.loc[names].mean() for kind, names in kinds.items()}).T


def show_with_means(title, table):
    groups = {"Mean, tuned on": TUNING, "Mean, held out": HELD_OUT, "Mean": FAMILIES}
    means = pd.DataFrame({name: table.loc[list(kinds)].mean() for name, kinds in groups.items()})
    show(title, pd.concat([table, means.T]).round(3).reset_index(names="Tissue"))


def zonate_accuracy():
    scores = {}
    for name in LABELLED:
        fits = [fit(name, seed) for seed in SEEDS]
        pairs = combinations([obs["domain"] for obs in fits], 2)
        scores[name] = {
            "Zonate": np.mean([ari(obs) for obs in fits]),
            "Between seeds": np.mean([zn.metrics.ari(*pair) for pair in pairs]),
            "Confidence AUC": np.mean([error_auc(obs) for obs in fits]),
        }
    return by_kind(scores)


def accuracy():
    peers = {
        title: dict(zip(LABELLED, peer_aris(script, map(source, LABELLED)), strict=True))
        for title, script in PEERS.items()
    }
    # CoSMIM is for single cells, and fails on the spleen's one-hot types.
    peers["CoSMIM"] = dict(zip(SINGLE_CELL, peer_aris("cosmim", SINGLE_CELL), strict=True))
    theirs, table = by_kind(pd.DataFrame(peers).T), zonate_accuracy()
    table = pd.concat([table, theirs], axis=1).assign(Lead=table["Zonate"] - theirs.max(axis=1))
    show_with_means("Mean ARI", table)


def levels():
    scores = {}
    for name in LABELLED:
        direct, chosen = ari(fit(name, 0)), fit(name, 0, lambda k: None)
        scores[name] = {
            "Cost of nesting": direct - ari(fit(name, 0, lambda k: [k, max(k // 2, 1)])),
            "Number open": ari(chosen),
            "Chosen": chosen["domain"].nunique(),
            "Published": chosen["truth"].nunique(),
        }
    show_with_means(
        "The published number under a level of half as many, and left open", by_kind(scores)
    )


def embeddings():
    paths = sorted((DATA / "pcs").glob("*.h5ad"))
    scores = {p.stem: np.mean([ari(fit(p, s, use_rep="X_pca")) for s in SEEDS]) for p in paths}
    show("Mean ARI from others' principal components", [scores])


def variants():
    from zonate.domains.consensus import ensemble, features

    return {
        "The default": ({}, nullcontext()),
        "One fit": ({"n_fits": 1}, nullcontext()),
        "Smoothing fixed at 2 hops": ({"smoothing": 2}, nullcontext()),
        "No spare components": ({}, patch.object(ensemble, "_SPARES", (0,))),
        "No second view": ({}, patch.object(features, "_SPOTS_PER_GENE", np.inf)),
        "No sharpening": ({"sharpen": False}, nullcontext()),
    }


def ablation():
    """In simulations the truth is exact, so borders and a rare domain can be scored."""
    names = [name for kind in TUNING.values() for name in kind]
    tissues = [load(simulated(30_000, f"seed{seed}", rng=seed)) for seed in SEEDS]
    rows = []
    for title, (options, change) in variants().items():
        with change:
            real = by_kind({name: [ari(fit(name, 0, **options))] for name in names}, TUNING)
            fits = [zn.tl.domains(a, K, copy=True, **options).obs for a in tissues]
        scores = np.mean([(ari(obs), rare_overlap(obs)) for obs in fits], axis=0)
        rows.append(
            {
                "Variant": title,
                "Real": real[0].mean(),
                "Simulated": scores[0],
                "Rare domain": scores[1],
            }
        )
    show("Ablation", rows)


def speed():
    rows = []
    for name in ("dlpfc_151673", "starmap_cortex", OVARY):
        ours = seconds(lambda name=name: fit(name, 0), repeats=3)
        row = {"Tissue": name, "Zonate s": ours, "ARI": ari(fit(name, 0))}
        for title, script in PEERS.items():
            if name != OVARY or script != "banksy":  # which takes minutes
                run = peer(script, name, *array_flags(name), warm=True)
                row |= {f"{title} s": run["seconds"], f"{title} / Zonate": run["seconds"] / ours}
        rows.append(row)
    show("Speed on one slide", rows)
    adata = tissue("dlpfc_151673")
    times = {str(k): seconds(lambda k=k: zn.tl.domains(adata, k)) for k in (20, [5, 10, 20], None)}
    show("Seconds on dlpfc_151673, by n_domains", [times])


TABLES = [accuracy, levels, embeddings, ablation, speed]
