"""SECE beside the authors' package, sece 1.0.3, and the mixture beside R's mclust."""

import json

import numpy as np
import pandas as pd

import zonate as zn
from benchmarks import harness
from benchmarks.tissues import FAMILIES, OVARY, SEEDS

# The paper's ARI, and the files for it. For DLPFC it is the median of 12 slices with all genes.
PAPER = {
    "STARmap cortex": ("0.65", ["starmap_cortex"]),
    "DLPFC, median over slices": ("0.58", FAMILIES["DLPFC"]),
    "Breast, counts of 17 regions": ("", ["visium_breast_counts"]),
    "Breast, components of all 20": ("0.55-0.62", ["pcs/visium_breast"]),
}

# A new process, timed as the peer is: without imports and loading.
_TIMED = """import json, sys, time, torch, zonate as zn
from benchmarks import harness, sece
adata, run = harness.load(sys.argv[1]), zn.tl.domains
start = time.perf_counter()
run(adata, n_domains=adata.obs["truth"].nunique(), method="sece", **json.loads(sys.argv[3]))
record = {"seconds": time.perf_counter() - start, "ari": sece.score(adata)}
record["params"] = adata.uns["domain"]["params"]
harness.scratch(sys.argv[2]).write_text(json.dumps(record, default=str))"""


def score(adata):
    return zn.metrics.ari(adata.obs["truth"], adata.obs["domain"])


def _scores(tissue):
    adata = harness.load(tissue)
    for seed in SEEDS:
        zn.tl.domains(adata, n_domains=adata.obs["truth"].nunique(), method="sece", rng=seed)
        peer = harness.peer("sece", tissue, *harness.array_flags(tissue), seed=seed, reuse=True)
        yield {"tissue": tissue, "Zonate": score(adata), "sece 1.0.3": peer["ari"]}


def accuracy():
    runs = pd.DataFrame(run for names in FAMILIES.values() for t in names for run in _scores(t))
    slices = runs.groupby("tissue").mean()
    groups = {
        f"{name} ({len(names)})": slices.loc[names].mean() for name, names in FAMILIES.items()
    }
    groups[f"All slices ({len(slices)})"] = slices.mean()
    table = pd.DataFrame(groups).T
    harness.show("SECE: mean ARI over three seeds", table.reset_index(names="Tissue (slices)"))


def _seeds(tissue, seeds, **settings):
    adata = harness.load(tissue)
    settings["use_rep"] = "X_pca" if tissue.startswith("pcs/") else None
    for seed in seeds:
        zn.tl.domains(adata, adata.obs["truth"].nunique(), method="sece", rng=seed, **settings)
        yield score(adata)


def paper():
    rows = []
    for name, (published, tissues) in PAPER.items():
        rows.append({"Tissue": name, "Paper": published})
        for epochs in (50, 200):
            scores = [np.mean([*_seeds(t, SEEDS, attention_epochs=epochs)]) for t in tissues]
            rows[-1][f"{epochs} attention epochs"] = float(np.median(scores))
    harness.show("SECE: ARI beside the paper's, as the mean of three seeds", rows)


def ovary():
    scores = {f"Seed {seed}": ari for seed, ari in enumerate(_seeds(OVARY, range(5)))}
    harness.show("SECE: ARI on the ovary", [{**scores, "Worst": min(scores.values())}])


def speed():
    """The peer always trains for 40 epochs, so the ovary is also run with as many."""
    rows, peers = [], {}
    for tissue, settings in [
        ("dlpfc_151673", {}),
        (OVARY, {}),
        (OVARY, {"autoencoder_epochs": 40}),
    ]:
        name = f"zonate_sece_{tissue}.json"
        _, peak = harness.process("-c", _TIMED, tissue, name, json.dumps(settings))
        own = json.loads(harness.scratch(name).read_text())
        if tissue not in peers:
            peers[tissue] = harness.peer("sece", tissue, *harness.array_flags(tissue))
        peer = peers[tissue]
        model = own["params"]["likelihood"], own["params"]["n_genes"]
        assert model == (peer["params"]["likelihood"], peer["params"]["hvg"])
        rows.append(
            {
                "Tissue": tissue,
                "Model": f"{model[0].upper()}, {model[1]:,} genes",
                "Zonate epochs": own["params"]["autoencoder_epochs"],
                "Zonate (s)": own["seconds"],
                "sece (s)": peer["seconds"],
                "Speed-up": peer["seconds"] / own["seconds"],
                "Zonate (GB)": peak,
                "sece (GB)": peer["rss_mb"] * 2**20 / 1e9,
                "Zonate ARI": own["ari"],
                "sece ARI": peer["ari"],
            }
        )
    harness.show("SECE: time and peak memory on the same genes", rows)


def mixture():
    from scipy.special import logsumexp
    from scipy.stats import multivariate_normal

    from zonate.domains.shared.mixture import best_mixture

    rows = []
    for path in sorted((harness.DATA / "reference").glob("mclust_*.npz")):
        reference = np.load(path)
        x, theirs = reference["X"], float(reference["loglik"])
        fit = best_mixture(x, int(reference["k"]), np.random.default_rng(0))
        # SciPy scores the fit, so that the figure does not rest on Zonate's own arithmetic.
        densities = [multivariate_normal.logpdf(x, mean, fit.covariance) for mean in fit.means]
        ours = logsumexp(densities, axis=0, b=fit.weights[:, None]).sum()
        rows.append(
            {
                "Embedding": path.stem.removeprefix("mclust_"),
                "Zonate": f"{ours:,.0f}",
                "mclust": f"{theirs:,.0f}",
                "Difference": f"{(ours - theirs) / abs(theirs):+.2%}",
            }
        )
    harness.show("Mixture: log-likelihood beside R's mclust (EEE)", rows)


TABLES = [accuracy, paper, ovary, speed, mixture]
