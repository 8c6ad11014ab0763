"""Sections are told from the data, whatever their column is called."""

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import zonate as zn
from zonate.inputs import find_positions, find_slices

SIDE = 30
N = SIDE**2
GRID = np.indices((SIDE, SIDE)).reshape(2, -1).T.astype(float)
LAYOUTS = ["one array", "shifted arrays", "cells"]


def stack(layout, n_sections=2):
    """Joined sections, with a cell type and a domain under names that give nothing away."""
    rng = np.random.default_rng(0)
    shifts = rng.random((n_sections, 1, 2)) * (layout != "one array")
    jitter = rng.uniform(-0.3, 0.3, (n_sections, N, 2)) * (layout == "cells")
    positions = (GRID + shifts + jitter).reshape(-1, 2)
    section = np.repeat(np.arange(n_sections), N)
    along = np.where(section % 2, *positions.T)
    obs = {"a": rng.integers(6, size=len(section)), "b": along // 8, "who": section}
    return AnnData(obs=obs, obsm={"spatial": positions})


def shuffled(adata):
    return adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()


def slices_of(adata):
    return find_slices(adata, find_positions(adata), None)


@pytest.mark.parametrize("order", [AnnData.copy, shuffled])
@pytest.mark.parametrize("n_sections", [2, 7])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_stacked_sections_are_found_under_any_name(layout, n_sections, order):
    assert slices_of(order(stack(layout, n_sections)))[2] == "who"


@pytest.mark.parametrize("column", ["a", "b"])
@pytest.mark.parametrize("layout", ["one array", "cells"])
def test_labels_of_one_section_are_not_sections_even_in_order(layout, column):
    adata = stack(layout, 1)
    assert slices_of(adata[np.argsort(adata.obs[column].to_numpy())])[1] == ["tissue"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_stack_without_a_column_is_refused_unless_declared_one_section(layout):
    adata = stack(layout)
    del adata.obs["who"]
    with pytest.raises(zn.InputError, match="no column of obs"):
        slices_of(adata)
    assert slices_of(zn.read(adata, library_key="none"))[1] == ["tissue"]


@pytest.mark.parametrize("form", ["BC{spot}-{who}", "mouse_{who}_BC{spot}"])
def test_sections_are_found_in_the_spot_ids(form):
    adata = stack("one array", 3)
    who = adata.obs.pop("who").to_numpy()
    adata.obs_names = [form.format(spot=i % N, who=section) for i, section in enumerate(who)]
    np.testing.assert_array_equal(slices_of(adata)[0], who)


def test_patients_with_several_sections_give_way_to_the_sections():
    adata = stack("cells", 4)
    adata.obs["patient"] = adata.obs["who"] // 2
    assert slices_of(adata)[2] == "who"
    del adata.obs["who"]
    with pytest.raises(zn.InputError, match=r"'patient'.* no one column"):
        slices_of(adata)


def test_among_scattered_cells_expression_tells_sections_from_types(tissue):
    two = zn.datasets.simulate(2000, 120, 4, n_slices=2, batch_effect=0.2, rng=0)
    two.obs = pd.DataFrame({"who": two.obs["sample"], "kind": two.obs["true_cell_type"]})
    two.uns = {}
    assert slices_of(two)[2] == "who"
    ordered = tissue[np.argsort(tissue.obs["true_cell_type"].to_numpy())].copy()
    assert slices_of(ordered)[2] is None
    unknown = AnnData(obs=two.obs, obsm=two.obsm)
    with pytest.raises(zn.InputError, match=r"obs\['who'\] cover the same ground"):
        slices_of(unknown)


def scattered(seed, axis=0, n_types=3, fold=3):
    """Cells at random in four layers along `axis`, with five markers for each type."""
    rng, genes = np.random.default_rng(seed), np.arange(80)
    positions, kind = rng.random((N, 2)), rng.integers(n_types, size=N)
    rate = np.where(genes // 6 == positions[:, [axis]] // 0.25, 6.0, 2.0)
    rate *= np.where((79 - genes) // 5 == kind[:, None], fold, 1)
    return AnnData(rng.poisson(rate).astype(np.float32), {"a": kind}, obsm={"spatial": positions})


@pytest.mark.parametrize(("n_types", "fold"), [(2, 1), (5, 1), (2, 2), (6, 2), (3, 8)])
def test_scattered_cells_sorted_by_type_or_by_chance_are_one_section(n_types, fold, caplog):
    adata = scattered(0, 0, n_types, fold)
    assert slices_of(adata[np.argsort(adata.obs["a"].to_numpy())].copy())[1] == ["tissue"]
    assert "seem to be of one tissue" in caplog.text


@pytest.mark.parametrize("order", [AnnData.copy, shuffled])
def test_scattered_sections_are_told_by_their_own_maps(order):
    adata = anndata.concat([scattered(0), scattered(1, axis=1)], label="who", index_unique="")
    assert slices_of(order(adata))[2] == "who"


@pytest.mark.parametrize(
    ("column", "gap", "found"),
    [("Sample ID", 0, True), ("patient", 9, True), ("patient", 0, False), ("fov", 9, False)],
)
def test_sections_side_by_side_go_by_their_name(column, gap, found):
    adata = stack("cells")
    adata.obs[column] = section = adata.obs.pop("who").to_numpy()
    adata.obsm["spatial"][:, 0] += (SIDE + gap) * section
    assert slices_of(adata)[2] == (column if found else None)


def test_cells_between_samples_are_one_more_slice():
    adata = stack("cells", 1)
    adata.obs["sample"] = np.array(["a", None, "b"])[GRID[:, 0].astype(int) // 10]
    codes, names, _ = slices_of(adata)
    assert names == ["a", "b", "no sample"] and codes[[0, N // 2, -1]].tolist() == [0, 2, 1]


@pytest.mark.parametrize("in_obsm", [False, True])
def test_a_z_that_numbers_sections_parts_them(in_obsm):
    adata = stack("cells", 6)
    z = adata.obs.pop("who").to_numpy()
    adata.obsm["spatial"] *= 20
    if in_obsm:
        adata.obsm["spatial"] = np.c_[adata.obsm["spatial"], z]
    else:
        adata.obs["z"] = z
    np.testing.assert_array_equal(slices_of(adata)[0], z)


def test_the_planes_of_a_volume_stay_together(caplog):
    adata = stack("one array", 6)
    adata.obs["Z"] = adata.obs["who"]
    assert find_positions(adata).shape[1] == 3 and "third axis" in caplog.text
    assert slices_of(adata)[1] == ["tissue"]


@pytest.mark.parametrize("unit", [0.01, 1, 20])
def test_a_focal_plane_is_no_depth(unit, caplog):
    adata = stack("cells", 1)
    adata.obsm["spatial"] *= unit
    adata.obs["z"] = z = np.random.default_rng(0).integers(7, size=N)
    assert find_positions(adata).shape[1] == 2 and "not used as a depth" in caplog.text
    assert slices_of(adata)[1] == ["tissue"]
    adata.obsm["spatial"] = np.c_[adata.obsm["spatial"], z]
    assert find_positions(adata).shape[1] == (3 if unit == 20 else 2)
    assert slices_of(adata)[1] == ["tissue"]


@pytest.mark.parametrize(
    ("names", "n_axes"),
    [
        (["osmfish_cortex"], 2),  # its rows are in order of cell type
        (["seqfish_embryo2"], 2),
        (["starmap_3d_cortex"], 3),
        (["her2st_A1", "her2st_H1"], 2),
        (["starmap_mpfc_BZ5", "starmap_mpfc_BZ9", "starmap_mpfc_BZ14"], 2),
    ],
)
def test_real_tissues_with_nameless_columns(real_data, names, n_axes):
    parts = [anndata.read_h5ad(real_data / f"{name}.h5ad") for name in names]
    adata = anndata.concat(parts, label="who", index_unique="")
    adata.obs = adata.obs.rename(columns={"truth": "a", "cell_type": "b"})
    assert find_positions(adata).shape[1] == n_axes and len(slices_of(adata)[1]) == len(names)
