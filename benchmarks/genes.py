"""The default gene test beside its peers: calibration, ranking and power."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

import zonate as zn
from benchmarks import genes_inputs as inputs
from benchmarks.harness import load, peer, seconds, show
from benchmarks.tissues import OVARY, XENIUM

TISSUES = (
    "mob_rep12",
    "visium_hcc1",
    "starmap_cortex",
    "merfish_hypo_-0.09",
    "cosmx_subset",
    OVARY,
)
MORE_TISSUES = ("her2st_H1", "dlpfc_151673", "osmfish_cortex", "seqfish_embryo2", XENIUM)
NULL_TESTS = 50_000
# Each peer's ways of ranking genes, as a column of its table and a sign.
RANKINGS = {
    "FlashS": ("flashs", {"flashs_effect_size": 1, "pval": -1}),
    "scBSP": ("scbsp", {"pval": -1}),
    "Moran's I": ("moran", {"I": 1}),
}


def tested(adata, **options):
    zn.tl.spatial_genes(adata, **options)
    return adata.var.copy()


def peer_table(name, path):
    table = pd.read_csv(f"{peer(name, path, reuse=True)['prefix']}.genes.csv", index_col=0)
    return table.reindex(load(path).var_names)


def peer_scores(path):
    """For each peer, the scores from each of its rankings."""
    scores = {}
    for label, (name, columns) in RANKINGS.items():
        table = peer_table(name, path)
        scores[label] = [(sign * table[column]).fillna(-np.inf) for column, sign in columns.items()]
    somde = tested(load(path), method="somde")
    return {**scores, "SOMDE": [somde["spatial_score"], somde["spatial_fraction"]]}


def null_pvalues(name, kind, n_tests=NULL_TESTS):
    """Pooled p-values, and the number of spots in which each of those genes was seen."""
    tissue, rng, parts = inputs.real_tissue(name), np.random.default_rng(0), []
    while sum(map(len, parts)) < n_tests:
        if kind == "shuffled":
            adata = tissue
            adata.obsm["spatial"] = rng.permutation(adata.obsm["spatial"])
        else:
            adata = inputs.depth_only(tissue, int(np.clip(tissue.n_vars, 500, 5000)), rng)
        table = tested(adata).assign(seen=adata.X.getnnz(axis=0))
        parts.append(table[["spatial_pval", "seen"]].dropna())
    return pd.concat(parts).to_numpy().T


def calibration():
    rows = []
    for name in (*TISSUES, *MORE_TISSUES):
        row = {"Tissue": name}
        for kind in ("shuffled", "depth only"):
            p = null_pvalues(name, kind)[0]
            row |= {f"{kind}, p < {level}": (p < level).mean() for level in (0.05, 0.001)}
        rows.append(row)
    show("Share of null genes called", rows)


def peer_calibration():
    rows = []
    for name in TISSUES:
        path = inputs.stored(
            f"depth_only_{name}",
            lambda name=name: inputs.depth_only(
                inputs.real_tissue(name), 500, np.random.default_rng(0)
            ),
        )
        p = {"Zonate": tested(load(path))["spatial_pval"]}
        p |= {label: peer_table(runner, path)["pval"] for label, (runner, _) in RANKINGS.items()}
        p["SOMDE"] = tested(load(path), method="somde")["spatial_pval"]
        rows.append({"Tissue": name, **{label: (v < 0.05).mean() for label, v in p.items()}})
    show("Share of 500 depth-only genes with p < 0.05", rows)


def small_panels():
    rows = []
    for name in TISSUES:
        tissue, rng, row = inputs.real_tissue(name), np.random.default_rng(0), {"Tissue": name}
        for label, shared in {"one pattern": True, "own patterns": False}.items():
            panels = [
                tested(inputs.small_panel(tissue, n, shared, rng)) for n in (21, 30, 60, 150) * 3
            ]
            false = [(~v["spatial"][v["spatially_variable"]]).mean() for v in panels]
            found = [v["spatially_variable"][v["spatial"]].mean() for v in panels]
            row |= {
                f"{label}, false": np.nan_to_num(false).mean(),
                f"{label}, found": np.mean(found),
            }
        rows.append(row)
    show("Panels of 21-150 genes, a third of them spatial, at q < 0.05", rows)


def mean_tau(var, score):
    taus = [kendalltau(group["alpha"], score[group.index])[0] for _, group in var.groupby("source")]
    return np.nan_to_num(taus).mean()


def ranking():
    rows = {}
    for name in TISSUES:
        path = inputs.stored(f"graded_{name}", lambda name=name: inputs.graded(name))
        adata = load(path)
        scores = {
            "Zonate, no depth": [tested(adata, depth=None)["spatial_score"]],
            "Zonate, real depth": [tested(adata, depth="depth")["spatial_score"]],
            "Zonate, own totals": [tested(adata)["spatial_score"]],
            **peer_scores(path),
        }
        rows[name] = {
            label: max(mean_tau(adata.var, s) for s in ways) for label, ways in scores.items()
        }
    table = pd.DataFrame(rows).T
    table.loc["Mean"] = table.mean()
    show("Kendall τ", table.reset_index(names="Tissue"))


def power_by_pattern(truth, score):
    """The share of each pattern found in the longest list with at most 5% null genes."""
    cuts = np.unique(score)
    null, spatial = (np.sort(score[group]) for group in (truth == "none", truth != "none"))
    false, true = (len(group) - np.searchsorted(group, cuts) for group in (null, spatial))
    cut = cuts[false <= 0.05 * (false + true)].min(initial=np.inf)
    return pd.Series(
        {pattern: (score[truth == pattern] >= cut).mean() for pattern in inputs.PATTERNS}
    )


def power():
    for follow_depth, label in {False: "even", True: "real"}.items():
        powers = []
        for name in TISSUES[:-1]:
            path = inputs.stored(
                f"planted_{label}_{name}",
                lambda name=name, real=follow_depth: inputs.planted(name, real),
            )
            adata = load(path)
            scores = {"Zonate": [tested(adata)["spatial_score"]], **peer_scores(path)}
            found = {
                method: max((power_by_pattern(adata.var["pattern"], s) for s in ways), key=np.mean)
                for method, ways in scores.items()
            }
            powers.append(pd.DataFrame(found))
        table = sum(powers) / len(powers)
        table.loc["Mean"] = table.mean()
        show(
            f"Power at 5% realised false discoveries, {label} depth",
            table.reset_index(names="Pattern"),
        )


def within_groups():
    """Genes that follow depth and differ between the real cell types. Twenty have a gradient."""
    rows = []
    for name in ("seqfish_embryo2", "merfish_hypo_-0.09", "cosmx_subset", "starmap_cortex"):
        tissue, rng = inputs.real_tissue(name), np.random.default_rng(0)
        types, depth = tissue.obs["cell_type"], tissue.obs["depth"].to_numpy()
        codes, largest = types.cat.codes.to_numpy(), types.value_counts().index[0]
        means = rng.lognormal(-0.5, 1, (codes.max() + 1, 500))[codes]
        means[:, :20] = 1
        rank = tissue.obsm["spatial"][types == largest, 0].argsort().argsort()
        means[types == largest, :20] = 0.3 + 2 * rank[:, None] / len(rank)
        counts = inputs.negative_binomial(means * (depth / depth.mean())[:, None], 0.3, rng)
        adata = inputs.on_tissue(tissue, counts)
        adata.obs["type"] = types
        plain = seconds(partial(zn.tl.spatial_genes, adata))
        grouped = seconds(partial(zn.tl.spatial_genes, adata, groupby="type"))
        table = adata.uns["spatial_genes_by_group"]["table"]
        planted, own = table["gene"].cat.codes < 20, table["group"] == largest
        rows.append(
            {
                "Tissue": name,
                "Null p < 0.05": (table["pval"][~planted] < 0.05).mean(),
                "Found in their type": table["spatially_variable"][planted & own].mean(),
                "Found in another": table["spatially_variable"][planted & ~own].mean(),
                "Time over the plain test's": grouped / plain,
            }
        )
    show("Within cell types", rows)


TABLES = [within_groups, calibration, peer_calibration, small_panels, ranking, power]
