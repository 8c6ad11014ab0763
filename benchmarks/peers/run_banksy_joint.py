"""BANKSY on several slices: set side by side, with Harmony on its 20 principal components."""

import harmonypy
import numpy as np
import scanpy as sc
from banksy.embed_banksy import generate_banksy_matrix
from banksy.initialize_banksy import initialize_banksy
from banksy.main import LeidenPartition
from banksy_utils.umap_pca import pca_umap
from common import Run
from joint import choose_genes, load_slices

run = Run()
adata = load_slices(run)
weight, n_neighbors = (0.2, 18) if run.a.visium else (0.8, 15)
with run.stage("embed"):
    positions = adata.obsm["spatial"]
    positions[:, 0] += 2 * np.ptp(positions) * adata.obs["sample"].cat.codes.to_numpy()
    adata.obs["x"], adata.obs["y"] = positions.T
    sc.pp.calculate_qc_metrics(adata, percent_top=None, inplace=True)
    depths = adata.obs["total_counts"]
    choose_genes(adata, subset=True)
    # As for one slice, depth is that of all the genes.
    adata.X = adata.X.toarray() * (depths.median() / depths).to_numpy()[:, None]
    quiet = {"plt_edge_hist": False, "plt_nbr_weights": False, "plt_theta": False}
    found = initialize_banksy(adata, ("x", "y", "spatial"), n_neighbors, max_m=1, **quiet)
    found, _ = generate_banksy_matrix(adata, found, [weight], 1, verbose=False)
    pca_umap(found, pca_dims=[20], plt_remaining_var=False)
    components = found["scaled_gaussian"][weight]["adata"].obsm["reduced_pc_20"]
    fit = harmonypy.run_harmony(components, adata.obs, "sample", random_state=run.a.seed)
with run.stage("cluster"):
    leiden, low, high, tried = LeidenPartition(fit.Z_corr.T, num_nn=50, verbose=False), 0, 2, []
    while len(tried) < 14 and (not tried or tried[-1].num_labels != run.k):
        resolution = (low + high) / 2
        tried.append(leiden.partition(resolution=resolution, n_iterations=-1, seed=run.a.seed)[0])
        low, high = (resolution, high) if tried[-1].num_labels < run.k else (low, resolution)
    labels = min(tried, key=lambda labels: abs(labels.num_labels - run.k)).dense
run.domains(adata, labels, fit.Z_corr.T)
