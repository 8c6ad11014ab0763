"""The self-organizing map behind the spatial gene tests."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from zonate.drawing.canvas import Canvas
from zonate.drawing.panels import find_panels, make_panel
from zonate.drawing.style import TEXT, new_axes
from zonate.errors import InputError
from zonate.inputs.gene_names import find_genes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def som(adata: AnnData, nodes: AnnData, *, gene: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the nodes of the self-organizing map over the tissue.

    Parameters
    ----------
    adata
        The data that was given to `tl.som_nodes`.
    nodes
        What `tl.som_nodes` returned.
    gene
        Colour the nodes by this gene. By default, by the number of spots that each holds.
    ax
        Where to draw. By default, on a new figure.
    """
    spot_node = np.asarray(getattr(nodes, "uns", {}).get("spot_node", ()))
    if len(spot_node) != adata.n_obs:
        raise InputError("nodes was not made from these spots; give tl.som_nodes(adata).")
    if gene is None:
        values, label = nodes.obs["n_spots"].to_numpy(float), "spots in the node"
    else:
        values, label = nodes.X[:, find_genes(nodes, [gene])[0]], "counts at the node"
    record = nodes.uns["som_nodes"]
    panels = find_panels(adata, "som_nodes", record["spatial_key"], record.get("library_key"))
    tissue, maps = Canvas(panels), []
    for panel in panels:
        own = np.unique(spot_node[panel.rows])
        found = make_panel("", own, nodes.obsm["spatial"][own])
        maps.append(replace(found, low=panel.low, high=panel.high))
    [ax] = new_axes(ax, 1, tissue.inches())
    tissue.draw(ax, np.full(adata.n_obs, -1), ["w"])
    Canvas(maps, size=0.65).values(ax, values, label, cmap=None if gene else "viridis")
    ax.set_title(gene or f"{nodes.n_obs:,} nodes", size=11, **TEXT)
    return ax
