import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

import zonate as zn
from zonate.drawing import canvas
from zonate.results.colors import palette


def color_at(ax, point):
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())
    x, y = ax.transData.transform(point).astype(int)
    return to_hex(pixels[len(pixels) - 1 - y, x] / 255)


@pytest.mark.parametrize("most_shapes", [10, 10_000])
def test_domains_have_their_colours_and_lie_as_in_an_image(stripes, monkeypatch, most_shapes):
    monkeypatch.setattr(canvas, "_MOST_SHAPES", most_shapes)
    stripes.uns["domain_colors"] = ["red", "#00ff00", "blue", "black"]
    stripes.obs.loc["spot0", "domain"] = np.nan
    _, given = pyplot.subplots()
    ax = zn.pl.domains(stripes, ax=given)
    assert ax is given and ax.yaxis_inverted() and ax.get_aspect() == 1
    seen = [color_at(ax, point) for point in ((0, 19), (15, 3), (39, 0), (0, 0))]
    assert seen == ["#ff0000", "#00ff00", "#000000", "#d4d7dc"]


def test_the_image_lines_up_with_the_spots(stripes):
    image = np.ones((40, 80, 3))
    image[:20, 40:] = 1, 0, 0
    scales = {"tissue_lowres_scalef": 2}
    stripes.uns["spatial"] = {"any": {"images": {"lowres": image}, "scalefactors": scales}}
    ax = zn.pl.domains(stripes, alpha=0)
    seen = [color_at(ax, point) for point in ((21, 9), (19, 9), (21, 11))]
    assert seen == ["#ff0000", "#ffffff", "#ffffff"]


def test_slices_lie_side_by_side(analysed):
    first, second = (spots.get_offsets() for spots in zn.pl.domains(analysed).collections)
    assert first[:, 0].max() < second[:, 0].min()
    assert len(zn.pl.domains(analysed, slices="slice 2").collections) == 1


def test_scanpy_uses_the_same_colours(labelled):
    import scanpy as sc

    zn.tl.markers(labelled)
    ax = sc.pl.embedding(labelled, "spatial", color="domain", show=False)
    assert {to_hex(color) for color in ax.collections[0].get_facecolors()} == set(palette(4))


def test_every_plot_draws_with_awkward_names(analysed):
    analysed.var_names = "$\\bad{" + analysed.var_names + "$"
    zn.tl.rename_domains(analysed, {"1": "_$\\x$"})
    zn.tl.markers(analysed)
    zn.tl.umap(analysed, max_spots=200)
    nodes, name = zn.tl.som_nodes(analysed), analysed.var_names[0]
    charts = zn.pl.gene_ranking, zn.pl.markers, zn.pl.composition, zn.pl.evidence
    axes = [
        *(plot(analysed) for plot in (*charts, zn.pl.trajectory, zn.pl.confidence)),
        zn.pl.values(analysed, "domain_pseudotime"),
        zn.pl.som(analysed, nodes, gene=name),
        zn.pl.gene(analysed, name),
        zn.pl.patterns(analysed)[0],
        zn.pl.embedding(analysed),
    ]
    for ax in axes:
        ax.figure.set_layout_engine(None)
        ax.figure.canvas.draw()
        assert ax.has_data()
    assert axes[-1].get_legend().get_texts()[0].get_text() == "_$\\x$"


def test_genes_default_to_the_most_spatial(analysed):
    titles = [ax.get_title() for ax in zn.pl.genes(analysed)]
    assert titles == list(analysed.var["spatial_fraction"].nlargest(6).index)


@pytest.mark.parametrize("shape", ["line", "flat x", "piles", "one spot"])
def test_odd_geometry_stays_in_the_frame(stripes, shape):
    x, y = stripes.obsm["spatial"].T
    axes = {"line": [x, 0 * x], "flat x": [0 * x, x, y], "piles": [x // 10, y // 10]}
    stripes.obsm["spatial"] = np.column_stack(axes.get(shape, [x, y]))
    ax = zn.pl.domains(stripes[:1] if shape == "one spot" else stripes)
    assert color_at(ax, (0, 0)) == palette(1)[0]


@pytest.mark.parametrize(
    ("plot", "words"),
    [
        (zn.pl.markers, "run tl.markers"),
        (zn.pl.genes, "run tl.spatial_genes"),
        (zn.pl.patterns, "run tl.gene_patterns"),
        (zn.pl.embedding, "run tl.umap"),
        (zn.pl.evidence, "without n_domains"),
        (lambda adata: zn.pl.gene(adata, "nope"), "no gene 'nope'"),
        (lambda adata: zn.pl.domains(adata, slices="nope"), "no slice 'nope'"),
    ],
)
def test_missing_results_name_the_remedy(labelled, plot, words):
    with pytest.raises(zn.InputError, match=words):
        plot(labelled)
    assert not pyplot.get_fignums()


def test_a_gene_seen_in_two_spots_is_no_marker_to_show(labelled):
    values = labelled.X.toarray()
    values[:, 0] = 0
    values[np.flatnonzero(labelled.obs["domain"] == "4")[:2], 0] = 9
    labelled.X = values
    zn.tl.markers(labelled)
    assert labelled.uns["domain"]["markers"].query("gene == 'gene0'")["pval"].min() < 0.05
    shown = [label.get_text() for label in zn.pl.markers(labelled, n_genes=100).get_xticklabels()]
    assert len(shown) > 20 and "gene0" not in shown
