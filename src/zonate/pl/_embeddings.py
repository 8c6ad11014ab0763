"""The UMAP of an embedding, and the graph of domains."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from zonate.drawing.canvas import Canvas
from zonate.drawing.panels import Panel
from zonate.drawing.scales import UNLABELLED, Limit
from zonate.drawing.style import INK, TEXT, new_axes, shorten
from zonate.errors import InputError
from zonate.inputs.embedding import find_embedding
from zonate.pl._options import Palette, colors_of
from zonate.results.embedding import embedding_key, umap_key
from zonate.results.labels import analyses, find_labels, label_colors, required_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAINTEST_LINK = 0.05


def embedding(
    adata: AnnData,
    *,
    color: str | None = None,
    use_rep: str | None = None,
    key: str = "domain",
    palette: Palette = None,
    cmap: Any = "viridis",
    vmin: Limit = None,
    vmax: Limit = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the UMAP from `tl.umap`.

    Parameters
    ----------
    adata
        The result of `tl.umap`.
    color
        An `obs` column of labels or numbers. By default, the domains.
    use_rep
        The embedding that was given to `tl.umap`, or any two-column entry of `obsm`.
    key
        The `obs` column of domains.
    palette, cmap, vmin, vmax
        The colours of labels as for `pl.domains`, and of numbers as for `pl.genes`.
    ax
        Where to draw. By default, on a new figure.
    """
    use_rep, color = use_rep or embedding_key(adata, key), color or key
    name = umap_key(use_rep) if umap_key(use_rep) in adata.obsm else use_rep
    if name not in adata.obsm or adata.obsm[name].shape[1] != 2:
        raise InputError(f"obsm has no UMAP of {use_rep!r}; run tl.umap(use_rep={use_rep!r}).")
    layout = find_embedding(adata, name)
    # Shuffled, so that no slice or domain is always on top.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(layout).all(axis=1)))
    # Maps have y running down, and scanpy's embeddings have it running up.
    points = layout[rows].astype(np.float64) * (1, -1)
    span = float(np.ptp(points, axis=0).max()) or 1.0
    diameter = span * float(np.clip(0.6 / np.sqrt(len(rows)), 0.001, 0.02))
    frame = points.min(axis=0) - 0.03 * span, points.max(axis=0) + 0.03 * span
    canvas = Canvas([Panel(name, rows, points, diameter, *frame)])
    if color in adata.obs and adata.obs[color].dtype.kind == "f":
        numbers = adata.obs[color].to_numpy(np.float32, na_value=np.nan)
        ax = canvas.values(ax, numbers, color, cmap=cmap, vmin=vmin, vmax=vmax)
    else:
        labels = find_labels(adata, color)
        ax = canvas.labels(ax, labels, colors_of(adata, labels, palette))
    ax.set_title(name if name == use_rep else f"UMAP of {use_rep}", size=11, **TEXT)
    return ax


def trajectory(adata: AnnData, *, key: str = "domain", ax: Axes | None = None) -> Axes:
    """Draw the graph from `tl.trajectory`, with the domains in order along a line.

    The order is that of pseudotime, if there is one, and otherwise that of the graph. Thicker
    arcs are stronger links. The strongest tree is dark and above the line; other links are below.
    To see pseudotime on the tissue, use `pl.values(adata, "domain_pseudotime")`.
    """
    from matplotlib.patches import Arc
    from scipy.sparse.csgraph import shortest_path

    labels = find_labels(adata, key)
    links = required_table(adata, labels, "trajectory", "trajectory")
    params = analyses(adata, key)["trajectory"]["params"]
    shown = np.flatnonzero(labels.choose(params.get("within")))
    ends = np.array([links[c].map(labels.names.index) for c in ("domain", "neighbor")], int).T
    timed = "root" in params and f"{key}_pseudotime" in adata.obs
    if timed:
        along = adata.obs[f"{key}_pseudotime"].groupby(labels.codes).median()[shown].to_numpy()
    else:
        tree = np.zeros((len(labels.names),) * 2)
        tree[tuple(ends[links["in_tree"].to_numpy(bool)].T)] = 1
        steps = shortest_path(tree[np.ix_(shown, shown)], directed=False)
        along = steps[np.nan_to_num(steps, posinf=0).max(axis=1).argmax()]
    order = np.argsort(along, kind="stable")
    place = {domain: x for x, domain in enumerate(shown[order])}

    [ax] = new_axes(ax, 1, (min(max(0.95 * len(shown), 4), 30), 2.8))
    reach = [0.3, 0.5]
    for (a, b), strength, in_tree in zip(
        ends, links["connectivity"], links["in_tree"], strict=True
    ):
        if in_tree or strength >= _FAINTEST_LINK:
            width = abs(place[a] - place[b])
            height = np.sqrt(width) * (1 if in_tree else 0.5)
            reach[in_tree] = max(reach[in_tree], height / 2)
            arc = Arc(((place[a] + place[b]) / 2, 0), width, height)
            arc.theta1, arc.theta2 = (0, 180) if in_tree else (180, 360)
            arc.set(color=INK if in_tree else UNLABELLED, lw=0.6 + 7 * strength)
            ax.add_patch(arc)
    sizes, colors = labels.sizes[shown[order]], np.array(label_colors(adata, labels))[shown[order]]
    x = np.arange(len(shown))
    ax.scatter(x, 0 * x, 200 + 700 * sizes / sizes.max(), colors, ec="w", lw=1.5, zorder=3)
    names = [shorten(labels.names[i], 16) for i in shown[order]]
    if timed:
        names = [f"{name}\n{time:.2f}" for name, time in zip(names, along[order], strict=True)]
        ax.set_xlabel("domain and median pseudotime", **TEXT)
    ax.set_xticks(x, names, **TEXT)
    ax.set(xlim=(-0.6, len(x) - 0.4), ylim=(-reach[0] - 0.1, reach[1] + 0.1), yticks=[])
    ax.set_aspect("equal")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax
