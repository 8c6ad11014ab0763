"""Cell types from a single-cell reference, beside FlashDeconv 0.2.0."""

import json
import subprocess
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

import zonate as zn
from benchmarks import harness
from benchmarks.tissues import SEEDS

TYPED = [
    "seqfish_embryo2",
    "merfish_hypo_-0.09",
    "cosmx_subset",
    "osmfish_cortex",
    "starmap_cortex",
    "starmap_mpfc_BZ5",
]
CELLS_PER_SPOT, PLATFORM_SPREAD = 7, 0.8
REFERENCES = {"pdac_a": "pdac_a", "mob_rep12": "olfactory_bulb", "starmap_cortex": "motor_cortex"}


def split(tissue, rng):
    """Half of a tissue's cells, and the others as a reference from another platform."""
    adata = harness.load(tissue)
    adata = adata[adata.obs["cell_type"].notna()]
    # Within each type, so that every type is in the reference.
    order = pd.Series(rng.random(adata.n_obs)).groupby(adata.obs["cell_type"].to_numpy()).rank()
    kept = (order % 2 == 0).to_numpy()
    cells = adata[~kept]
    factors = rng.lognormal(0, PLATFORM_SPREAD, adata.n_vars)
    counts = sparse.csr_matrix(cells.X.multiply(factors), dtype=np.float32)
    counts.data = np.floor(counts.data + rng.random(counts.nnz)).astype(np.float32)
    return adata[kept].copy(), anndata.AnnData(counts, cells.obs[["cell_type"]], cells.var[[]])


def pool(cells, rng):
    """Spots of neighbouring cells, and each type's share of their molecules."""
    positions = cells.obsm["spatial"]
    centres = positions[rng.permutation(cells.n_obs)[: cells.n_obs // CELLS_PER_SPOT]]
    members = pd.get_dummies(KDTree(centres).query(positions)[1], dtype=np.float32)
    pooling = sparse.csr_matrix(members.T)
    spots = anndata.AnnData(pooling @ cells.X, var=cells.var[[]])
    spots.obsm["spatial"] = centres[members.columns]
    molecules = pd.get_dummies(cells.obs["cell_type"], dtype=float) * cells.X.sum(axis=1).A
    truth = pd.DataFrame(pooling @ molecules, spots.obs_names, molecules.columns.astype(str))
    filled = truth.sum(axis=1) > 0
    return spots[filled].copy(), truth[filled].div(truth[filled].sum(axis=1), axis=0)


def flashdeconv(runs):
    """For each name's spots and reference, the peer's shares and seconds."""
    prefixes = {name: harness.scratch(f"flashdeconv_{name}") for name in runs}
    for name, parts in runs.items():
        for part, adata in zip(("spots", "cells"), parts, strict=True):
            adata.write_h5ad(f"{prefixes[name]}_{part}.h5ad")
    script = Path(__file__).parent / "peers" / "run_flashdeconv.py"
    subprocess.run([harness.PEERS / "main/bin/python", script, *prefixes.values()], check=True)
    return {
        name: (pd.read_csv(f"{p}.csv", index_col=0), json.loads(Path(f"{p}.json").read_text()))
        for name, p in prefixes.items()
    }


def rmse(shares, truth):
    truth = truth.reindex(columns=shares.columns, fill_value=0)
    return float(np.sqrt(np.mean((shares.to_numpy() - truth.to_numpy()) ** 2)))


def accuracy():
    runs, truths, typed = {}, {}, {}
    for tissue in TYPED:
        rng = np.random.default_rng(1)
        cells, reference = split(tissue, rng)
        spots, truths[tissue] = pool(cells, rng)
        runs[tissue] = spots, reference
        zn.tl.deconvolve(cells, reference)
        typed[tissue] = (cells.obs["likely_type"].astype(str) == cells.obs["cell_type"]).mean()
    rows = []
    for tissue, (theirs, _) in flashdeconv(runs).items():
        ours = zn.tl.deconvolve(*runs[tissue], copy=True).obsm["cell_type_shares"]
        errors = rmse(ours, truths[tissue]), rmse(theirs, truths[tissue])
        rows.append([tissue, ours.shape[1], *errors, errors[0] / errors[1], typed[tissue]])
    names = ["Cells from", "Types", "Zonate", "FlashDeconv", "Ratio", "Single cells typed right"]
    table = pd.DataFrame(rows, columns=names)
    table.loc[len(table)] = ["Mean", "", *table.iloc[:, 2:].mean()]
    harness.show("Deconvolution: RMSE of the shares in pooled spots", table)


def simulate(n_spots, depth, n_genes=2000, n_types=20):
    """Spots that mix a few types each, a reference from another platform, and the true shares."""
    rng = np.random.default_rng(0)
    profiles = rng.lognormal(0, 1.2, n_genes) * rng.lognormal(0, 0.7, (n_types, n_genes))
    profiles /= profiles.sum(axis=1, keepdims=True)
    shares = rng.dirichlet(np.full(n_types, 0.2), n_spots)
    blocks = [
        sparse.csr_matrix(rng.poisson(depth * part @ profiles), dtype=np.float32)
        for part in np.array_split(shares, n_spots // 5000)
    ]
    spots = anndata.AnnData(sparse.vstack(blocks))
    spots.obsm["spatial"] = rng.random((n_spots, 2))
    types = np.arange(100 * n_types) % n_types
    means = 3000 * profiles[types] * rng.lognormal(0, PLATFORM_SPREAD, n_genes)
    cells = anndata.AnnData(sparse.csr_matrix(rng.poisson(means), dtype=np.float32))
    names = np.array([f"type {i}" for i in range(n_types)])
    cells.obs["cell_type"] = pd.Categorical(names[types])
    return spots, cells, pd.DataFrame(shares, columns=names)


def speed():
    rows = []
    for depth in (200, 1000):
        spots, cells, truth = simulate(100_000, depth)
        # The first run of each is untimed: it pays for compiling.
        small = spots[:3000].copy()
        theirs, times = flashdeconv({"warm": (small, cells), "speed": (spots, cells)})["speed"]
        zn.tl.deconvolve(small, cells)
        wall, cpu = time.perf_counter(), time.process_time()
        zn.tl.deconvolve(spots, cells)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        rows.append(
            {
                "Counts per spot": depth,
                "Zonate (s)": wall,
                "FlashDeconv (s)": times["wall"],
                "Speed-up": times["wall"] / wall,
                "Zonate (CPU s)": cpu,
                "FlashDeconv (CPU s)": times["cpu"],
                "Zonate RMSE": rmse(spots.obsm["cell_type_shares"], truth),
                "FlashDeconv RMSE": rmse(theirs, truth),
            }
        )
    harness.show("Deconvolution: 100,000 spots, 2,000 genes and 20 types", rows)


def million():
    spots, cells, _ = simulate(100_000, 1000)
    paths = harness.scratch("million_spots.h5ad"), harness.scratch("million_cells.h5ad")
    cells.write_h5ad(paths[1])
    anndata.concat([spots] * 10, index_unique="-").write_h5ad(paths[0])
    script = "import sys, zonate as zn; zn.tl.deconvolve(zn.read(sys.argv[1]), sys.argv[2])"
    seconds, peak = harness.process("-c", script, *paths)
    row = {"File (GB)": paths[0].stat().st_size / 1e9, "Seconds": seconds, "Peak (GB)": peak}
    paths[0].unlink()
    harness.show("Deconvolution: a million spots, read from a file", [row])


def as_a_view():
    """Domains from the expression embedding, with the shares beside it and without."""
    rows = []
    for tissue, name in REFERENCES.items():
        adata = harness.load(tissue)
        k = adata.obs["truth"].nunique()
        zn.tl.deconvolve(adata, harness.DATA / "single_cell" / f"{name}.h5ad")
        adata = adata[adata.obs["likely_type"].notna()].copy()
        shares = np.sqrt(adata.obsm["cell_type_shares"].to_numpy())
        for seed in SEEDS:
            zn.tl.domains(adata, k, rng=seed)
            views = [adata.obsm["X_expression"], shares]
            views = [view / np.sqrt(view.var(axis=0).sum()) for view in views]
            row = {"Tissue": tissue}
            for label, features in {
                "Expression": views[0],
                "With shares": np.hstack(views),
            }.items():
                adata.obsm["view"] = features
                zn.tl.domains(adata, k, use_rep="view", key_added="viewed", rng=seed)
                row[label] = zn.metrics.ari(adata.obs["truth"], adata.obs["viewed"])
            rows.append(row)
    table = pd.DataFrame(rows).groupby("Tissue").mean()
    table.loc["Mean"] = table.mean()
    harness.show("Deconvolution: ARI of the domains, over three seeds", table.reset_index())


TABLES = [accuracy, speed, million, as_a_view]
