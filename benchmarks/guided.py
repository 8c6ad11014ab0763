"""Domains from a few labels, scored on the spots that were not given."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import zonate as zn
from benchmarks.domains import by_kind, show_with_means, tissue
from benchmarks.harness import DATA, load, seconds, show
from benchmarks.slices_inputs import SETS, joined
from benchmarks.tissues import FAMILIES, LABELLED, SEEDS


def scores(adata, given, unguided=True, **options):
    adata.obs["given"], result = given, {}
    rest = adata.obs["given"].isna()
    runs = {"Guided": {"labels": "given"}}
    if unguided:
        runs["Unguided"] = {"n_domains": adata.obs["truth"].nunique()}
    for title, run in runs.items():
        zn.tl.domains(adata, **run, **options)
        result[title] = zn.metrics.ari(adata.obs["truth"][rest], adata.obs["domain"][rest])
    return result


def stroked(adata, name, **options):
    return scores(adata, zn.io.read_labels(adata, DATA / "strokes" / f"{name}.csv"), **options)


def strokes():
    breast, study = "visium_breast_ffpe", joined(SETS["DLPFC 151673-151676"])
    obs = study.obs
    sections = [obs["truth"].where(obs["sample"] == name) for name in obs["sample"].unique()]
    rows = {
        "DLPFC strokes": [stroked(load(name), name) for name in FAMILIES["DLPFC"]],
        "Breast strokes": [stroked(load(DATA / "pcs" / f"{breast}.h5ad"), breast, use_rep="X_pca")],
        "One section of four": [scores(study, given) for given in sections],
    }
    show("Mean ARI", [{"Labels": title, **pd.DataFrame(r).mean()} for title, r in rows.items()])


def dabbed(adata, seed, share_wrong=0.0):
    """Three dabs of up to seven spots in each domain."""
    rng, truth = np.random.default_rng(seed), pd.factorize(adata.obs["truth"])[0]
    positions, given, k = adata.obsm["spatial"], np.full(adata.n_obs, -1), truth.max() + 1
    tree = KDTree(positions)
    for domain in range(k):
        centres = rng.permutation(np.flatnonzero(truth == domain))[:3]
        spots = tree.query(positions[centres], 7)[1].ravel()
        given[spots[truth[spots] == domain]] = domain
    drawn = rng.permutation(np.flatnonzero(given >= 0))
    wrong = drawn[: round(share_wrong * len(drawn))]
    given[wrong] = (given[wrong] + rng.integers(1, k, len(wrong))) % k
    return pd.Categorical.from_codes(given, list(map(str, range(k))))


def dabs():
    rows = {}
    for name in LABELLED:
        adata = tissue(name)
        clean = pd.DataFrame([scores(adata, dabbed(adata, s), s == 0) for s in SEEDS]).mean()
        wrong = [scores(adata, dabbed(adata, s, 0.1), False)["Guided"] for s in SEEDS]
        rows[name] = {**clean, "One in ten wrong": np.mean(wrong)}
    show_with_means("Mean ARI from dabs", by_kind(rows))


def speed():
    rows = []
    for n in (5000, 200_000):
        adata = zn.datasets.simulate(n)
        adata.obs["truth"] = adata.obs["true_domain"]
        adata.obs["given"] = dabbed(adata, 0)
        runs = {"Unguided": {"n_domains": 6}, "Guided": {"labels": "given"}}
        times = {t: seconds(lambda a=adata, o=o: zn.tl.domains(a, **o)) for t, o in runs.items()}
        rows.append({"Cells": n, **times})
    show("Seconds", rows)


TABLES = [strokes, dabs, speed]
