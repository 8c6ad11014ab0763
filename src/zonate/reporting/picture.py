"""The domains as an image file."""

import os

from anndata import AnnData

from zonate.files import atomic_path
from zonate.pl._maps import tissue_canvas
from zonate.reporting.words import NO_STRUCTURE, lacks_structure
from zonate.results.labels import find_labels, label_colors


def write_picture(adata: AnnData, path: str | os.PathLike[str], key: str = "domain") -> None:
    """Save what `pl.domains` draws, without pyplot or a display. The suffix sets the format."""
    from matplotlib.figure import Figure

    labels, canvas = find_labels(adata, key), tissue_canvas(adata, key, image=True)
    figure = Figure(figsize=canvas.inches())
    ax = canvas.labels(figure.add_axes((0, 0, 1, 1)), labels, label_colors(adata, labels))
    if lacks_structure(adata, key):
        ax.set_title(NO_STRUCTURE)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=180, bbox_inches="tight", facecolor="white")
