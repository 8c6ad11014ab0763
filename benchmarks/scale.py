"""Large inputs: time, memory and accuracy from 10,000 to 10,000,000 cells."""

import shutil
from functools import partial
from pathlib import Path

import pandas as pd

import zonate as zn
from benchmarks.harness import load, peer, process, scratch, seconds, show
from benchmarks.tissues import XENIUM

K = 8
# About 100 non-zeros a cell, and one domain with 0.5% of the cells.
PANEL = {"n_genes": 500, "n_domains": K, "depth": 180, "effect": 1.0, "smallest_share": 0.005}
PLOT = Path(__file__).parents[1] / "docs" / "images" / "scaling.png"


def simulated(n_cells, name="panel", **changes):
    path = scratch(f"{name}_{n_cells}.h5ad")
    if not path.exists():
        adata = zn.datasets.simulate(n_cells, **PANEL | changes)
        adata.obs["truth"] = adata.obs.pop("true_domain")
        zn.io.write_h5ad(adata, path)
    return path


def atlas():
    """Twenty files of 500,000 cells: two slices with their own batch effects, ten times over."""
    paths = [scratch(f"atlas_{i:02}.h5ad") for i in range(20)]
    if not paths[-1].exists():
        both = load(simulated(1_000_000, "pair", n_slices=2, batch_effect=0.3))
        del both.obs["sample"], both.uns["zonate"]["library_key"]
        for i, path in enumerate(paths):
            if i < 2:
                zn.io.write_h5ad(both[i * 500_000 : (i + 1) * 500_000].copy(), path)
            else:
                shutil.copyfile(paths[i % 2], path)
    return paths


def rare_overlap(obs):
    """Jaccard overlap of the rare domain with the domain that holds most of it."""
    rare = obs["truth"] == str(K)
    found = obs["domain"] == obs["domain"][rare].mode()[0]
    return (rare & found).sum() / (rare | found).sum()


def command(title, *paths):
    import h5py
    from anndata.io import read_elem

    out = scratch("run")
    took, peak = process("-m", "zonate", "run", *paths, "--domains", K, "--out", out, "--overwrite")
    with h5py.File(out / "result.h5ad") as file:
        obs = pd.DataFrame({name: read_elem(file["obs"][name]) for name in ("truth", "domain")})
    shutil.rmtree(out)
    scores = {"ARI": zn.metrics.ari(obs["truth"], obs["domain"]), "Rare domain": rare_overlap(obs)}
    return {"Input": title, "Cells": len(obs), "Seconds": took, "Peak GB": peak, **scores}


def whole_run():
    sizes = 10_000, 100_000, 1_000_000
    command("warm-up", simulated(sizes[0]))
    rows = [command("500 genes", simulated(n)) for n in sizes]
    rows.append(command("500 genes, 20 files", *atlas()))
    wide = command("18,000 genes", simulated(600_000, "wide", n_genes=18_000, depth=255))
    show("Whole `zonate run`", [*rows, wide])
    draw(pd.DataFrame(rows))


def draw(table):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3), layout="constrained")
    for ax, column in zip(figure.subplots(1, 2), ("Seconds", "Peak GB"), strict=True):
        ax.loglog(table["Cells"], table[column], "o-")
        ax.set(xlabel="Cells", ylabel=column)
        ax.grid(alpha=0.3)
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=100)


def beside_cellcharter():
    rows = []
    for name, k in ((XENIUM, 10), (simulated(1_000_000), K)):
        adata = load(name)
        ours = seconds(partial(zn.tl.domains, adata, k))
        run = peer("cellcharter", name, "-k", k, warm=name == XENIUM)
        scored = name != XENIUM  # it has no published domains
        ari = zn.metrics.ari(adata.obs["truth"], adata.obs["domain"]) if scored else ""
        rows.append(
            {
                "Input": getattr(name, "stem", name),
                "Labelled": adata.obs["domain"].notna().mean(),
                "Zonate s": ours,
                "CellCharter s": run["seconds"],
                "Ratio": run["seconds"] / ours,
                "Zonate ARI": ari,
                "CellCharter ARI": run["ari"] if scored else "",
            }
        )
    show("Default domains beside CellCharter", rows)


def beside_banksy():
    """BANKSY is stopped once it has had 50 times as long as Zonate, after its imports."""
    ours = seconds(partial(zn.tl.domains, load(XENIUM), 10))
    run = peer("banksy", XENIUM, "-k", 10, limit=50 * ours)
    theirs = f"{run['seconds']:.0f}" if run else f"over {50 * ours:.0f}"
    show("Default domains on the Xenium tissue", [{"Zonate s": ours, "BANKSY s": theirs}])


TABLES = [beside_cellcharter, beside_banksy, whole_run]
