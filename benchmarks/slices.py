"""Several slices at once, and a model applied to new ones."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import zonate as zn
from benchmarks import faults
from benchmarks.harness import array_flags, load, peer, scratch, seconds, show
from benchmarks.slices_inputs import COHORTS, SETS, ari, joined, n_labels, without_layers
from benchmarks.tissues import SEEDS

PEERS = {"CellCharter": "cellcharter_joint", "BANKSY": "banksy_joint"}


def mean_ari(adata, **options):
    k = n_labels(adata)
    return np.mean([ari(zn.tl.domains(adata, k, rng=s, copy=True, **options)) for s in SEEDS])


def accuracy():
    rows = []
    for title, names in SETS.items():
        deepest = load(names[0]).obs["truth"].cat.categories[-1]
        whole, cut = joined(names), joined(names, without_layers([deepest], range(1, len(names))))
        zn.tl.domains(cut, n_labels(cut))
        its_domain = cut.obs["domain"][cut.obs["truth"] == deepest].mode()[0]
        rows.append(
            {
                "Slices": title,
                "Joint": mean_ari(whole),
                "With batch effect": mean_ari(faults.with_batch_effect(whole, whole.obs["sample"])),
                "Deepest layer in one slice only": mean_ari(cut),
                "Its domain's share elsewhere": cut.uns["domain"]["proportions"][its_domain][
                    1:
                ].max(),
            }
        )
    show("Joint ARI, mean of three seeds", rows)


def transfer():
    rows = []
    for title, names in SETS.items():
        slices = [load(name) for name in names]
        k, applied, direct = n_labels(slices[0]), [], []
        for seed in SEEDS:
            for source in slices:
                model = zn.DomainModel(k, rng=seed).fit(source)
                direct.append(ari(model.predict(source, copy=True)))
                applied += [ari(model.predict(a, copy=True)) for a in slices if a is not source]
        rows.append({"Slices": title, "Applied": np.mean(applied), "Fitted": np.mean(direct)})
    show("Each slice's model on the others: mean ARI", rows)


def cohorts():
    rows = []
    for title, (names, k) in COHORTS.items():
        adata = joined(names)
        for number in (k, None):
            fits = [zn.tl.domains(adata, number, rng=seed, copy=True) for seed in SEEDS]
            scores = [
                {
                    "Domains": fit.obs["domain"].nunique(),
                    "ARI": ari(fit),
                    "With the slice": zn.metrics.ari(fit.obs["sample"], fit.obs["domain"]),
                    "Largest share of a slice": fit.uns["domain"]["proportions"].max(axis=None),
                }
                for fit in fits
            ]
            rows.append({"Study": title, "Open": number is None, **pd.DataFrame(scores).mean()})
    show("Cohorts, mean of three seeds", rows)


def layer_areas():
    """The share of layer 1 in one donor over that in the other."""
    adata = joined(COHORTS["Both DLPFC donors"][0])
    zn.tl.domains(adata, 7)
    layer, first = adata.obs["truth"] == "Layer1", adata.obs["sample"].str.contains("15150")
    found = adata.obs["domain"] == adata.obs["domain"][layer].mode()[0]
    ratios = {"Published": layer, "Zonate": found}
    show(
        "Layer 1, fold", [{name: x[first].mean() / x[~first].mean() for name, x in ratios.items()}]
    )


def microarrays():
    rows = []
    for name, n in product(("dlpfc_151673", "merfish_hypo_-0.09"), (3, 4)):
        cores = faults.as_cores(load(name), n)
        planted = faults.with_batch_effect(cores, cores.obs["core"])
        # Set apart, the pieces are as far from each other's neighbours as named slices are.
        apart = load(name)
        step = np.ptp(apart.obsm["spatial"]) * np.column_stack(np.divmod(faults.tiles(apart, n), n))
        apart.obsm["spatial"] = apart.obsm["spatial"] + step
        rows.append(
            {
                "Tissue": name,
                "Cores": n * n,
                "Unnamed": mean_ari(apart),
                "Named": mean_ari(cores, library_key="core"),
                "With a batch effect": mean_ari(planted, library_key="core"),
            }
        )
    show("One slice cut into cores, mean of three seeds", rows)


def beside_peers():
    rows = []
    studies = {title: (names, n_labels(load(names[0]))) for title, names in SETS.items()}
    for title, (names, k) in (studies | {"HER2": COHORTS["HER2 tumours"]}).items():
        adata, path = joined(names), scratch(f"joint_{names[0]}.h5ad")
        zn.io.write_h5ad(adata, path)
        row = {"Slices": title, "Zonate s": seconds(partial(zn.tl.domains, adata, k))}
        row["Zonate ARI"] = ari(adata)
        for name, script in PEERS.items():
            run = peer(script, path, "-k", k, *array_flags(names[0]), warm=name != "BANKSY")
            row |= {f"{name} s": run["seconds"], f"{name} ARI": run["ari"]}
        rows.append(row)
    show("Joint fit beside the peers with Harmony, seed 0", rows)


def transfer_speed():
    rows = []
    for title, names in SETS.items():
        source, new = load(names[0]), load(names[2])
        model = zn.DomainModel(n_labels(source)).fit(source)
        applying = seconds(partial(model.predict, new), repeats=5)
        fitting = seconds(partial(zn.tl.domains, new, n_labels(source)), repeats=5)
        rows.append(
            {"Slices": title, "Apply s": applying, "Fit s": fitting, "Ratio": fitting / applying}
        )
    show("One new slice", rows)


TABLES = [accuracy, cohorts, layer_areas, microarrays, transfer, beside_peers, transfer_speed]
