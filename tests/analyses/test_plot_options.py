"""The options of the maps, and the default colours."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgba_array
from scipy.spatial.distance import pdist

import zonate as zn
from zonate.drawing.scales import UNLABELLED
from zonate.results.colors import palette

# Machado, Oliveira and Fernandes (2009), on linear RGB; and the two matrices of Oklab.
VISION = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}
TO_CONES = np.array([[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]])
TO_LAB = np.array([[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]])


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize(("n", "least"), [(10, 0.09), (20, 0.05)])
def test_the_colours_stay_apart_for_colour_blind_readers(vision, n, least):
    rgb = to_rgba_array([*palette(n), UNLABELLED])[:, :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = np.clip(linear @ np.transpose(VISION[vision]), 0, 1)
    assert pdist(np.cbrt(seen @ TO_CONES.T) @ TO_LAB.T).min() > least


def colors(ax):
    return [to_hex(color) for color in ax.collections[0].get_facecolors()]


@pytest.mark.parametrize(
    ("given", "first", "last"),
    [
        (["red", "g", "b", (0, 0, 0)], "#ff0000", "#000000"),
        ({"d": "black"}, palette(1)[0], "#000000"),
        ("tab10", "#1f77b4", "#d62728"),
        ("gray", "#000000", "#ffffff"),
    ],
)
def test_palette(stripes, given, first, last):
    drawn = colors(zn.pl.domains(stripes, palette=given))
    assert (drawn[0], drawn[-1]) == (first, last) and "domain_colors" not in stripes.uns


@pytest.mark.parametrize("vmax", [19.5, "p50"])
def test_vmax(stripes, vmax):
    stripes.obs["x"] = stripes.obsm["spatial"][:, 0]
    assert colors(zn.pl.values(stripes, "x", cmap="gray", vmax=vmax)).count("#ffffff") == 400


def test_crop(stripes):
    ax = zn.pl.domains(stripes, crop=(5, 14, 0, 3))
    assert len(colors(ax)) == 40 and ax.get_xlim() == pytest.approx((4.5, 14.5))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]


def test_ncols_counts_slices_or_maps(analysed):
    first, second = (spots.get_offsets() for spots in zn.pl.domains(analysed, ncols=1).collections)
    assert first[:, 1].max() < second[:, 1].min()
    assert zn.pl.genes(analysed, ncols=3)[0].get_gridspec().get_geometry() == (2, 3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"crop": (1, 2)}, "give .x_min"),
        ({"crop": (100, 200, 0, 5)}, "holds no spot"),
        ({"palette": ["red"]}, "has 1 colours"),
        ({"palette": ["red", "g", "b", "nope"]}, "holds 'nope'"),
        ({"ncols": 0}, "ncols is 0"),
        ({"vmax": 3}, "no option 'vmax'"),
    ],
)
def test_a_bad_option_is_named(stripes, options, words):
    with pytest.raises(zn.InputError, match=words):
        zn.pl.domains(stripes, **options)


def test_visium_has_a_scale_bar(stripes):
    scales = {"spot_diameter_fullres": 0.6, "fiducial_diameter_fullres": 1}
    stripes.uns["spatial"] = {"any": {"scalefactors": scales}}
    ax = zn.pl.domains(stripes)
    assert ax.texts[0].get_text() == "500 µm" and np.ptp(ax.lines[0].get_xdata()) == pytest.approx(
        5
    )


def test_cell_type_shares_are_mapped(stripes):
    left = (stripes.obsm["spatial"][:, 0] < 10).astype(float)
    stripes.obsm["cell_type_shares"] = pd.DataFrame({"B": left, "T": 1 - left}, stripes.obs_names)
    assert [ax.get_title() for ax in zn.pl.cell_types(stripes)] == ["T", "B"]
    [ax] = zn.pl.cell_types(stripes, "B", cmap="gray")
    assert colors(ax).count("#ffffff") == 200


def ticks(labels):
    return [label.get_text() for label in labels]


def test_markers_takes_genes_and_names_a_domain_without_any(labelled):
    halves = labelled.obs["domain"].astype(str)
    halves[(halves == "1") & (np.arange(labelled.n_obs) % 30 == 0)] = "twin"
    labelled.obs["domain"] = halves
    zn.tl.markers(labelled)
    assert ticks(zn.pl.markers(labelled).get_yticklabels())[-2:] == ["4", "twin (no markers)"]
    genes = ["gene7", "gene3"]
    assert ticks(zn.pl.markers(labelled, genes).get_xticklabels()) == genes


def test_the_gene_ranking_leads_with_effect(analysed):
    names = ticks(zn.pl.gene_ranking(analysed, n_labels=3).texts)
    assert names == list(analysed.var["spatial_fraction"].nlargest(3).index)


@pytest.mark.parametrize(("replicate", "n_lines"), [("sample", 0), ("donor", 3)])
def test_comparisons_show_each_replicate(replicate, n_lines):
    adata = zn.datasets.simulate(1800, 40, 3, n_slices=6)
    number = adata.obs["sample"].cat.codes
    adata.obs["domain"], adata.obs["donor"] = adata.obs["true_domain"], (number // 2).astype(str)
    adata.obs["group"] = np.where(number % 2, "a $drug", "control")
    zn.tl.compare(adata, "group", replicate_key=replicate, reference="control")
    zn.tl.rename_domains(adata, {"1": "Cortex"})
    ax = zn.pl.abundance(adata)[0]
    shares = 100 * (adata.obs["domain"] == "Cortex").groupby(number).mean()
    assert sorted(ax.collections[0].get_offsets()[:, 1]) == pytest.approx(sorted(shares))
    assert ax.get_title() == "Cortex" and len(ax.lines) == n_lines
    assert ticks(ax.get_xticklabels())[0] == "control\nreference"
    domain, best = (
        adata.uns["domain"]["differences"].nsmallest(1, "pval")[["domain", "gene"]].iloc[0]
    )
    axes = zn.pl.differences(adata, n_genes=2)
    assert len(axes) == 2 and axes[0].get_title().startswith(f"{best}\n")
    assert len(zn.pl.differences(adata, best, domains=domain)[0].collections[0].get_offsets()) == 6
