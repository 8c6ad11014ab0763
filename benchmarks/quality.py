"""Quality control: planted faults found, findings on sound tissue, and the cost."""

import logging
import time

import anndata
import numpy as np
import pandas as pd

import zonate as zn
from benchmarks import quality_inputs as inputs
from benchmarks.harness import DATA, load, show

TISSUES = (
    *("dlpfc_151507", "dlpfc_151674", "her2st_G2", "visium_hcc1", "visium_breast_counts"),
    *("merfish_hypo_-0.09", "seqfish_embryo2", "starmap_cortex", "osmfish_cortex"),
    *("ovary_0h", "verafish_hippocampus", "cosmx_subset"),
)
COHORTS = ("dlpfc_15167", "her2st", "synovium", "ovary_", "starmap_mpfc", "mob")
REPEATS = 3


def checked(adata, **options):
    logging.getLogger("zonate").setLevel(logging.ERROR)
    zn.tl.qc(adata, **options)
    return adata.uns["qc"]["findings"]


def bare(adata, **obs):
    """A new object that shares the matrix."""
    obs = pd.DataFrame(obs, adata.obs_names)
    return anndata.AnnData(adata.X, obs, adata.var, obsm={"spatial": adata.obsm["spatial"]})


def planted_regions():
    """A fault is found if half of its spots are flagged, and few others that were not before."""
    rng, rows = np.random.default_rng(1), []
    for name in TISSUES:
        tissue = load(name)
        points = np.array(tissue.obsm["spatial"], float)
        checked(tissue)
        before = np.asarray(tissue.obs.get("qc_flagged", False))
        for shape in inputs.SHAPES * REPEATS:
            for fault in inputs.FAULTS:
                fields = inputs.fields_of_view(points, rng)
                adata = bare(tissue, **({"fov": fields} if shape == "field" else {}))
                spots = inputs.place(shape, points, fields, rng)
                inputs.thin(adata, spots, inputs.chances(fault, adata.n_vars, rng), rng)
                checked(adata)
                flagged = np.asarray(adata.obs.get("qc_flagged", False))
                found = (flagged & spots).sum() >= 0.5 * max(spots.sum(), (flagged & ~before).sum())
                rows.append({"Fault": fault, "shape": shape, "found": found})
    table = pd.DataFrame(rows).pivot_table("found", "Fault", "shape")
    show(f"Share found, of {len(TISSUES) * REPEATS} of each", table.reset_index())


def planted_slices_and_domains():
    rng, rows = np.random.default_rng(1), []
    for tissue in (load(name) for name in TISSUES):
        points = np.array(tissue.obsm["spatial"], float)
        truth = tissue.obs["truth"].cat.codes.to_numpy()
        if truth.max() < 1:
            continue
        for _ in range(REPEATS):
            fields = inputs.fields_of_view(points, rng)
            part = rng.integers(4, size=tissue.n_obs)
            patch = inputs.place("patch", points, fields, rng)
            field = inputs.place("field", points, fields, rng)
            # As a method would draw it: with a tenth of its spots wrong.
            drawn = rng.random(tissue.n_obs) < 0.9
            cases = {
                "shallow_slice": ({"sample": part}, part == 0),
                "domain_follows_field": (
                    {"fov": fields, "domain": np.where(field & drawn, 99, truth)},
                    None,
                ),
                "domain_follows_batch": (
                    {"sample": part, "domain": np.where((part == 0) & drawn, 99, truth)},
                    None,
                ),
                "domain_follows_depth": ({"domain": np.where(patch & drawn, 99, truth)}, patch),
            }
            for kind, (obs, thinned) in cases.items():
                adata = bare(tissue, **obs)
                if thinned is not None:
                    inputs.thin(adata, thinned, rng.uniform(0.1, 0.3), rng)
                found = checked(adata, library_key="sample" if "sample" in obs else None)
                rows.append({"Kind": kind, "Found": kind in set(found["kind"])})
    table = pd.DataFrame(rows).groupby("Kind")["Found"].agg(Planted="size", Found="mean")
    show("Planted slices and domains", table.reset_index())


def sound():
    """Each tissue with its published domains, as it is and under a grid of sound fields."""
    rng, rows = np.random.default_rng(1), []
    paths = sorted(DATA.glob("*.h5ad"))
    for path in paths:
        adata = load(path)
        key = "truth" if "truth" in adata.obs and adata.obs["truth"].notna().any() else None
        kinds = list(checked(adata, key=key)["kind"])
        adata.obs["fov"] = inputs.fields_of_view(np.array(adata.obsm["spatial"], float), rng)
        fields = [kind for kind in checked(adata, key=key)["kind"] if "field" in kind]
        if kinds or fields:
            rows.append({"Tissue": path.stem, "Findings": ", ".join(kinds), "Fields": len(fields)})
    show(f"The tissues with a finding, of {len(paths)}", rows)
    rows = []
    for cohort in COHORTS:
        found = checked(zn.read([path for path in paths if path.stem.startswith(cohort)]))
        rows.append({"Cohort": cohort, "Shallow slices": (found["kind"] == "shallow_slice").sum()})
    show("Cohorts", rows)


def cost():
    """Against the genes, patterns, domains and markers: a run also reads, writes and draws."""
    rows = []
    for label, make in {
        "Warm-up": lambda: zn.datasets.simulate(2000, 100),
        "CytAssist": lambda: zn.read(DATA / "vendor" / "visium_v2_cytassist_full"),
        "1,000,000 x 500": lambda: zn.datasets.simulate(1_000_000, 500, 8),
        "100 slices of 5,000": lambda: zn.datasets.simulate(500_000, 300, 8, n_slices=100),
    }.items():
        adata, times = make(), [time.perf_counter()]
        for tool in (
            zn.tl.spatial_genes,
            zn.tl.gene_patterns,
            zn.tl.domains,
            zn.tl.markers,
            checked,
        ):
            tool(adata)
            times.append(time.perf_counter())
        rest, own = times[-2] - times[0], times[-1] - times[-2]
        rows.append({"Input": label, "The rest": rest, "QC": own, "Share": own / rest})
    show("Seconds", rows[1:])


TABLES = [planted_regions, planted_slices_and_domains, sound, cost]
