"""Tests between groups: false discoveries, power beside limma-voom, the pancreas and speed."""

import subprocess
from itertools import combinations
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import stats

import zonate as zn
from benchmarks.harness import load, scratch, seconds, show
from zonate.io.pseudobulk import write_pseudobulk

SYNOVIUM = [f"synovium_RA{n}" for n in range(1, 7)]
HER2 = [f"her2st_{n}" for n in ("A1", "D1", "G2", "H1")]
OPTIONS = {"replicate_key": "donor", "reference": "a"}


def cohort(names, whole=False):
    """A section of each patient, in its published regions or as one."""
    adata = anndata.concat({name: load(name) for name in names}, label="donor", index_unique="-")
    adata.obs["domain"] = "tissue" if whole else adata.obs["truth"]
    return adata


def splits(donors, size, most):
    """Pairs of groups, all of them if there are few."""
    pairs = [
        (a, b)
        for a in combinations(donors, size)
        for b in combinations([donor for donor in donors if donor not in a], size)
        if a < b
    ]
    return [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[:most]]


def compared(adata, a, b):
    adata.obs["group"] = adata.obs["donor"].map(dict.fromkeys(a, "a") | dict.fromkeys(b, "b"))
    zn.tl.compare(adata, "group", **OPTIONS)
    return adata.uns["domain"]


def false_discoveries():
    """With nothing to find, the false discovery rate is the share of splits with any discovery."""
    mixed = cohort(SYNOVIUM + HER2, whole=True)
    pancreas = load("pancreas_t1d_imc")
    pancreas.obs["donor"], pancreas.obs["domain"] = (
        pancreas.obs["patient"],
        pancreas.obs["cell_type"],
    )
    synovium = cohort(SYNOVIUM)
    fitted = zn.tl.domains(synovium, n_domains=8, library_key="donor", copy=True)
    studies = [
        ("Synovium, eight domains found", fitted, 3, "differences", 10),
        ("Synovium, published regions", synovium, 3, "differences", 10),
        *(("Synovium and HER2 tumours", mixed, n, "differences", 20) for n in (3, 4, 5)),
        *(("Pancreas, shares of cell types", pancreas, n, "abundance", 60) for n in (3, 4, 6)),
    ]
    rows = []
    for name, adata, size, table, most in studies:
        pairs = splits(list(adata.obs["donor"].unique()), size, most)
        found = [compared(adata, a, b)[table] for a, b in pairs]
        called = np.array([(table["qval"] < 0.05).sum() for table in found])
        rows.append(
            {
                "Patients": name,
                "Groups": f"{size} against {size}",
                "Splits with a discovery": f"{(called > 0).sum()} of {len(pairs)}",
                "Most discoveries": called.max(),
                "Share of p < 0.05": (pd.concat(found)["pval"] < 0.05).mean(),
            }
        )
    show("Real patients in random groups", rows)


def thinned(adata, b, fold, random):
    """A tenth of the genes lose counts in the largest domain: half in group b, half in the rest."""
    adata, domain = adata.copy(), adata.obs["domain"].mode()[0]
    side = random.choice([0, 1, -1], adata.n_vars, p=[0.9, 0.05, 0.05])
    rows = np.where(adata.obs["donor"].isin(b), 1, -1) * (adata.obs["domain"] == domain).to_numpy()
    hit = np.repeat(rows, np.diff(adata.X.indptr)) * side[adata.X.indices] == 1
    adata.X.data[hit] = random.binomial(adata.X.data[hit].astype(int), 1 / fold)
    return adata, {(domain, gene) for gene in adata.var_names[side != 0]}


def power():
    random, rows = np.random.default_rng(0), []
    study = cohort(SYNOVIUM)
    for fold in (4, 6, 10):
        runs = {}
        for i, (a, b) in enumerate(splits(SYNOVIUM, 3, 10)):
            adata, planted = thinned(study, b, fold, random)
            runs[scratch(f"voom_{i}")] = planted, compared(adata, a, b)["differences"]
            write_pseudobulk(zn.tl.pseudobulk(adata), scratch(f"voom_{i}"))
        subprocess.run(["Rscript", Path(__file__).parent / "peers/voom.R", *runs], check=True)
        scores = []
        for folder, (planted, ours) in runs.items():
            voom = pd.read_csv(folder / "voom.csv")
            tests = {
                "Zonate": ours,
                "voom, q by domain": voom,
                "voom, q over all": voom.assign(qval=stats.false_discovery_control(voom["pval"])),
            }
            scores.append({})
            for method, table in tests.items():
                called = set(
                    table[table["qval"] < 0.05][["domain", "gene"]].itertuples(False, None)
                )
                scores[-1][f"{method}: found"] = len(called & planted) / len(planted)
                scores[-1][f"{method}: FDR"] = len(called - planted) / max(len(called), 1)
        rows.append({"Fold": fold, **pd.DataFrame(scores).mean()})
    show("Planted changes in one region of the synovium, three against three", rows)


def pancreas():
    adata, rows = load("pancreas_t1d_imc"), []
    is_beta = adata.obs["cell_type"] == "beta"
    for options in ({}, {"n_domains": 5, "smoothing": 2}):
        zn.tl.domains(adata, library_key="sample", **options)
        zn.tl.compare(adata, "condition", replicate_key="patient", reference="Non-diabetic")
        beta = is_beta.groupby(adata.obs["domain"], observed=True).mean()
        table = adata.uns["domain"]["abundance"]
        table = table[table["domain"] == beta.idxmax()].drop(columns=["domain", "score", "pval"])
        rows.append(table.assign(options=str(options), beta_cells=beta.max()))
    show("The pancreas: the domain richest in beta cells", pd.concat(rows))


def speed():
    adata = zn.datasets.simulate(48_000, 20_000, 10, depth=2000, n_slices=12, batch_effect=0.2)
    adata.obs["domain"], adata.obs["donor"] = adata.obs["true_domain"], adata.obs["sample"]
    donors = list(adata.obs["donor"].unique())
    row = {
        "tl.compare (s)": seconds(lambda: compared(adata, donors[:6], donors[6:])),
        "Tests": len(adata.uns["domain"]["differences"]),
        "tl.markers (s)": seconds(lambda: zn.tl.markers(adata)),
        "tl.pseudobulk (s)": seconds(lambda: zn.tl.pseudobulk(adata), warm=False),
    }
    show("Twelve donors, 48,000 spots, 20,000 genes and ten domains", [row])


TABLES = [false_discoveries, power, pancreas, speed]
