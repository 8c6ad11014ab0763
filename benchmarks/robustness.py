"""The default domains on tissue with ordinary faults, and models on other tissue."""

from functools import partial

import numpy as np

import zonate as zn
from benchmarks import faults
from benchmarks.domains import PEERS, ari, by_kind
from benchmarks.harness import load, peer_aris, show, stored
from benchmarks.tissues import OVARY, SEEDS, SINGLE_CELL, TUNING

FAULTS = {
    "spilled": faults.spilled,
    "thinned": lambda adata: faults.thinned(adata, True),
    "half_thinned": lambda adata: faults.thinned(adata, faults.left_half(adata)),
    "dim_fields": faults.dim_fields,
}


def score(adata, seeds=SEEDS):
    k = adata.obs["truth"].nunique()
    return np.mean([ari(zn.tl.domains(adata, k, rng=seed, copy=True).obs) for seed in seeds])


def spoilt(name, fault):
    return FAULTS[fault](load(name))


def beside_peers():
    cases = [(SINGLE_CELL, "spilled")]
    for name in ("dlpfc_151510", "merfish_hypo_-0.09"):
        cases += [([name], fault) for fault in ("thinned", "half_thinned", "dim_fields")]
    rows = []
    for names, fault in cases:
        paths = [stored(f"{name}_{fault}", partial(spoilt, name, fault)) for name in names]
        row = {"Tissue": names[0] if len(names) == 1 else "Single cells", "Fault": fault}
        row["Zonate, clean"] = np.mean([score(load(name)) for name in names])
        row["Zonate"] = np.mean([score(load(path)) for path in paths])
        for title, script in PEERS.items():
            row[f"{title}, clean"] = np.mean(peer_aris(script, names))
            row[title] = np.mean(peer_aris(script, paths))
        rows.append(row)
    show("Mean ARI with faults", rows)


def depth_step():
    scores = {}
    for name in (name for kind in TUNING.values() for name in kind):
        step = FAULTS["half_thinned"](faults.shuffled(load(name)))
        zn.tl.domains(step, 2, n_fits=1)
        scores[name] = {
            "All thinned": score(spoilt(name, "thinned"), [0]),
            "Half thinned": score(spoilt(name, "half_thinned"), [0]),
            "Structure when shuffled": float(step.uns["domain"]["structure_found"]),
        }
    show("A step in depth", by_kind(scores, TUNING).round(2).reset_index(names="Tissue"))


def transfers():
    pairs = {
        "starmap_mpfc_BZ5": ["starmap_mpfc_BZ9", "starmap_mpfc_BZ14"],
        "dlpfc_151673": ["dlpfc_151676"],
        "mob_rep12": ["mob_rep11", "liver_CN73_C1"],
        OVARY: ["mob_rep12"],
        "her2st_H1": ["her2st_A1", "her2st_D1", "her2st_G2"],
    }
    rows = []
    for name, others in pairs.items():
        adata = load(name)
        model = zn.DomainModel(adata.obs["truth"].nunique()).fit(adata)
        for other in others:
            obs = model.predict(load(other), copy=True).obs
            median = obs["domain_confidence"].median()
            rows.append({"Model": name, "On": other, "ARI": ari(obs), "Confidence": float(median)})
    show("A model on other slices", rows)


TABLES = [beside_peers, depth_step, transfers]
