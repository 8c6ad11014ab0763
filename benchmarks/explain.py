"""Markers, pseudotime and the report."""

import time
from itertools import product

import numpy as np
from scipy.stats import spearmanr

import zonate as zn
from benchmarks.harness import DATA, load, process, scratch, seconds, show
from benchmarks.tissues import OVARY, SEEDS, XENIUM
from zonate.markers import ranks
from zonate.reporting.picture import write_picture
from zonate.reporting.tables import write_tables

LAYERS = {
    "starmap_cortex": ["L1", "L2/3", "L4", "L5", "L6"],
    "dlpfc_151673": [*(f"Layer{i}" for i in range(1, 7)), "WM"],
}

# What a run does after finding its domains, in a new process. The last argument turns it on.
_OUTPUTS = """import sys, zonate as zn
adata, out = zn.read(sys.argv[1]), sys.argv[2]
if sys.argv[3] == "yes":
    from zonate.reporting.picture import write_picture
    from zonate.reporting.tables import write_tables
    zn.tl.markers(adata); write_tables(adata, out); write_picture(adata, out + "/domains.png")
    zn.report(adata, out + "/report.html")"""


def markers():
    import scanpy as sc

    adata = load(OVARY)
    adata = adata[adata.obs["truth"].notna()].copy()
    normalised = adata.copy()
    sc.pp.normalize_total(normalised)
    sc.pp.log1p(normalised)
    rows = []
    for ties in (False, True):
        options = {"method": "wilcoxon", "tie_correct": ties, "pts": True}
        sc.tl.rank_genes_groups(normalised[:, :50].copy(), "truth", **options)  # compiles
        theirs = seconds(
            lambda o=options: sc.tl.rank_genes_groups(normalised, "truth", **o), warm=False
        )
        ours = seconds(lambda t=ties: zn.tl.markers(adata, key="truth", tie_correct=t))
        table = adata.uns["truth"]["markers"].set_index(["domain", "gene"])
        other = sc.get.rank_genes_groups_df(normalised, None).set_index(["group", "names"])
        other = other.loc[table.index]
        rows.append(
            {
                "Tie correction": "yes" if ties else "no",
                "scanpy (s)": theirs,
                "Zonate (s)": ours,
                "Ratio": theirs / ours,
                "Largest difference in z": _gap(table["score"], other["scores"]),
                "in log2 fold change": _gap(table["log2_fold_change"], other["logfoldchanges"]),
            }
        )
    show(f"Markers on the ovary ({adata.n_obs:,} labelled beads, {adata.n_vars:,} genes)", rows)


def rounded_ranks():
    """Force on the ovary the coarsest rounding that large inputs can get."""
    adata, tables, limit = load(OVARY), [], ranks.MOST_KEYS
    for ranks.MOST_KEYS in (1, limit):
        zn.tl.markers(adata, key="truth")
        tables.append(adata.uns["truth"]["markers"].sort_values(["domain", "gene"]))
    rounded, exact = (table["rank"].to_numpy() <= 100 for table in tables)
    row = {
        "Largest z": float(tables[1]["score"].abs().max()),
        "Largest change in z": _gap(tables[0]["score"], tables[1]["score"]),
        "Top 100 markers kept": float((rounded & exact).sum() / exact.sum()),
    }
    show("Ranks rounded to 64 levels, against exact ranks", [row])


def layer_order():
    rows = []
    for method, (name, layers) in product(("consensus", "sece"), LAYERS.items()):
        adata, runs = load(name), []
        depth = adata.obs["truth"].map(dict(zip(layers, range(9), strict=False))).astype(float)
        for seed in SEEDS:
            zn.tl.domains(adata, n_domains=7, method=method, rng=seed)
            zn.tl.trajectory(adata, key="truth", root=layers[0], within=layers)
            # As a user would: the domains that are mostly cortex, from the outermost.
            domains = depth.groupby(adata.obs["domain"], observed=True)
            cortex = domains.mean()[domains.count() > domains.size() / 2]
            zn.tl.trajectory(adata, root=cortex.idxmin(), within=cortex.index)
            runs.append(
                [
                    spearmanr(adata.obs["truth_pseudotime"], depth, nan_policy="omit")[0],
                    spearmanr(adata.obs["domain_pseudotime"], depth, nan_policy="omit")[0],
                    zn.metrics.silhouette(adata.obsm["X_niche"], adata.obs["truth"]),
                    zn.metrics.lisi(adata.obsm["spatial"], adata.obs["domain"]),
                ]
            )
        names = "Spearman, published layers", "Spearman, own domains", "Silhouette", "LISI"
        cells = [f"{run.mean():.2f} ({run.min():.2f}-{run.max():.2f})" for run in np.array(runs).T]
        truth = zn.metrics.lisi(adata.obsm["spatial"], adata.obs["truth"])
        scores = dict(zip(names, cells, strict=True))
        rows.append({"Method": method, "Tissue": name, **scores, "Layers' LISI": truth})
    show("Pseudotime against layer order: mean (range) over seeds", rows)


def report():
    inputs = {
        "dlpfc_151673": DATA / "dlpfc_151673.h5ad",
        "Visium CytAssist, with image": DATA / "vendor" / "visium_v2_cytassist_full",
        XENIUM: DATA / f"{XENIUM}.h5ad",
    }
    rows = []
    for name, path in inputs.items():
        adata = zn.read(path)
        zn.tl.spatial_genes(adata)
        zn.tl.gene_patterns(adata)
        zn.tl.domains(adata, n_domains=7)
        adata.write_h5ad(stored := scratch("explain.h5ad"))
        out = scratch(f"explain_{path.stem}")
        cache = {"NUMBA_CACHE_DIR": str(scratch(f"numba_{time.time_ns()}"))}
        first, later, reading = (
            process("-c", _OUTPUTS, stored, out, on, env=cache)[0] for on in ("yes", "yes", "no")
        )
        rows.append(
            {
                "Tissue": name,
                "Spots x genes": f"{adata.n_obs:,} x {adata.n_vars:,}",
                "Added, first run (s)": first - reading,
                "Added, later (s)": later - reading,
                "Report (MB)": (out / "report.html").stat().st_size / 1e6,
            }
        )
    show("Markers, tables, picture and report, in a new process", rows)


def million(adata=None):
    if adata is None:
        adata = zn.datasets.simulate(1_000_000, 500, 8, depth=190)
        zn.tl.spatial_genes(adata)
        zn.tl.gene_patterns(adata)
        zn.tl.domains(adata, n_domains=8)
    out = scratch("explain_million")
    steps = {
        "tl.markers": lambda: zn.tl.markers(adata),
        "write_tables": lambda: write_tables(adata, out),
        "domains.png": lambda: write_picture(adata, out / "domains.png"),
        "report": lambda: zn.report(adata, out / "report.html"),
        "tl.borders": lambda: zn.tl.borders(adata),
        "tl.cell_types": lambda: zn.tl.cell_types(adata),
        "tl.trajectory": lambda: zn.tl.trajectory(adata, root="1"),
        "tl.umap": lambda: zn.tl.umap(adata),
    }
    row = {f"{name} (s)": seconds(step, warm=False) for name, step in steps.items()}
    size = (out / "report.html").stat().st_size / 1e6
    show("1,000,000 simulated cells x 500 genes", [{**row, "Report (MB)": size}])


def _gap(first, second):
    return float(np.abs(first.to_numpy() - second.to_numpy()).max())


TABLES = [markers, rounded_ranks, layer_order, report, million]
