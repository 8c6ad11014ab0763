"""SOMDE's map, as data of its own."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import Option
from zonate.genes.som import fit_map
from zonate.genes.somde import NodeExpression, SomdeSettings
from zonate.inputs import read_tissue
from zonate.progress_bar import showing_progress
from zonate.runtime.memory import require_memory
from zonate.spatial.neighbors import slice_rows


@showing_progress()
def som_nodes(
    adata: AnnData,
    *,
    spots_per_node: int = 20,
    gamma: float = 0.5,
    layer: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
) -> AnnData:
    """Condense the spots into the nodes of SOMDE's self-organizing map.

    Parameters
    ----------
    adata
        Counts and positions. It is not changed.
    spots_per_node
        The mean number of spots in a node.
    gamma
        A node's value is `gamma` x its spots' maximum + (1 - `gamma`) x their mean.
    layer, spatial_key, library_key
        Where to find the counts, the positions and each spot's slice. Each slice has its own map.

    Returns
    -------
    A new AnnData object of nodes x genes, with:

    - `X`: the node-level expression, before SOMDE normalises it.
    - `obsm["spatial"]`: the nodes' positions.
    - `obs["n_spots"]`, and with several slices `obs[library_key]`.
    - `uns["spot_node"]`: for each spot of `adata`, the row number of its node, or -1.
    - `uns["som_nodes"]`: the settings and the version.
    """
    settings = SomdeSettings(spots_per_node, gamma)
    tissue, origin = read_tissue(
        adata, layer=layer, spatial_key=spatial_key, library_key=library_key
    )
    origin.require_counts("SOMDE", "score")
    require_memory(
        4 * adata.n_vars * adata.n_obs / spots_per_node,
        "The node matrix",
        "Raise ",
        Option("spots_per_node", bare=True),
        ", or select fewer genes.",
    )
    included = np.flatnonzero(tissue.summary.included)
    members = [included[own] for own in slice_rows(tissue.slices[included]) if len(own)]
    maps = [fit_map(tissue.positions[rows], spots_per_node) for rows in members]
    n_nodes = [len(nodes.positions) for nodes in maps]
    values = np.zeros((sum(n_nodes), adata.n_vars), np.float32)
    spot_node = np.full(adata.n_obs, -1, np.int32)
    for rows, nodes, first in zip(members, maps, np.cumsum([0, *n_nodes[:-1]]), strict=True):
        spot_node[rows] = first + nodes.spot_node
        expression = NodeExpression(
            tissue.counts.select(rows), tissue.summary.gene_spots, nodes, gamma
        )
        for genes, panel in expression.map(np.asarray, "Pooling spots"):
            values[first : first + len(panel), genes] = panel
    obs = pd.DataFrame(
        {"n_spots": np.bincount(spot_node[included])},
        "node" + pd.RangeIndex(len(values)).astype(str),
    )
    if origin.library_key:
        codes = np.repeat([tissue.slices[rows[0]] for rows in members], n_nodes)
        obs[origin.library_key] = pd.Categorical.from_codes(codes, tissue.slice_names)
    return AnnData(
        values,
        obs=obs,
        var=adata.var.copy(),
        obsm={"spatial": np.vstack([nodes.positions for nodes in maps])},
        uns={"spot_node": spot_node, "som_nodes": {"params": asdict(settings), **origin.record()}},
    )
