import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import zonate as zn
from zonate.io.platforms import hdf5


def add_image(folder, colour):
    Image.new("RGBA", (5, 4), colour).save(folder / "spatial/tissue_lowres_image.png")
    (folder / "spatial/scalefactors_json.json").write_text('{"tissue_lowres_scalef": 0.1}')


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("name", ["tissue_positions.csv", "tissue_positions_list.csv.gz"])
def test_visium_positions_are_read_whatever_the_file_is_called(sample, tmp_path, name, header):
    sample.write_mtx(tmp_path / "outs/filtered_feature_bc_matrix")
    (tmp_path / "outs/spatial").mkdir()
    sample.visium_positions().to_csv(tmp_path / "outs/spatial" / name, index=False, header=header)
    adata = zn.read(tmp_path)
    sample.check(adata)
    assert adata.uns["zonate"] == {"platform": "visium", "unit": "pixel"}


def test_repeated_symbols_are_told_apart_and_keep_their_ids(sample, tmp_path):
    sample.counts.columns = ["A", "B", "A", "C"]
    var = zn.read(sample.write_visium(tmp_path)).var
    assert var["gene_ids"].to_dict() == {"A": "ENSG1", "B": "ENSG2", "A-1": "ENSG3", "C": "ENSG4"}


def test_a_raw_matrix_loses_the_spots_off_the_tissue_and_says_so(sample, tmp_path, caplog):
    sample.write_h5(tmp_path / "raw_feature_bc_matrix.h5")
    table = sample.visium_positions()
    table["in_tissue"] = table["barcode"].isin(sample.counts.index[:25]).astype(int)
    table.to_csv(tmp_path / "tissue_positions.csv", index=False)
    sample.check(zn.read(tmp_path), list(sample.counts.index[:25]))
    assert "Left out 15 spots" in caplog.text


def test_images_follow_their_slices(sample, tmp_path):
    for name, colour in (("a", "red"), ("b", "blue")):
        add_image(sample.write_visium(tmp_path / name / "outs"), colour)
    adata = zn.read([tmp_path / "a/outs", tmp_path / "b/outs"])
    assert list(adata.obs["sample"].cat.categories) == ["a", "b"]
    corners = {k: v["images"]["lowres"][0, 0].tolist() for k, v in adata.uns["spatial"].items()}
    assert corners == {"a": [255, 0, 0], "b": [0, 0, 255]}


def test_a_damaged_image_does_not_cost_the_counts(sample, tmp_path, caplog):
    add_image(sample.write_visium(tmp_path), "red")
    (tmp_path / "spatial/tissue_lowres_image.png").write_bytes(b"\x89PNG")
    sample.check(zn.read(tmp_path))
    assert "without the image" in caplog.text


def test_samples_in_one_folder_never_borrow_each_others_positions(sample, tmp_path):
    for name in ("GSM1", "GSM2"):
        sample.write_h5(tmp_path / f"{name}_filtered_feature_bc_matrix.h5")
    sample.visium_positions().to_csv(tmp_path / "GSM1_tissue_positions.csv.gz", index=False)
    sample.check(zn.read(tmp_path / "GSM1_filtered_feature_bc_matrix.h5"))
    with pytest.raises(zn.InputError, match=r"not its positions.*same sample"):
        zn.read(tmp_path / "GSM2_filtered_feature_bc_matrix.h5")
    with pytest.raises(zn.InputError, match="several samples"):
        zn.read(tmp_path)


def test_a_bare_10x_matrix_takes_any_positions_table(sample, tmp_path):
    sample.write_mtx(tmp_path / "matrix")
    sample.positions.to_csv(tmp_path / "xy.csv")
    sample.check(zn.read(tmp_path / "matrix", positions=tmp_path / "xy.csv"))


def test_visium_hd_bins(sample, tmp_path):
    for size in (2, 10, 16):
        folder = tmp_path / f"outs/binned_outputs/square_{size:03}um"
        sample.write_h5(folder / "filtered_feature_bc_matrix.h5")
        (folder / "spatial").mkdir()
        table = sample.visium_positions().assign(array_row=size)
        table.to_parquet(folder / "spatial/tissue_positions.parquet")
    for asked, expected in ((None, 10), (2, 2), ("16", 16)):
        adata = zn.read(tmp_path, bin_size=asked)
        sample.check(adata)
        assert set(adata.obs["array_row"]) == {expected}
        assert adata.uns["zonate"]["platform"] == "visium_hd"
    for asked in (8, "cells"):
        with pytest.raises(zn.InputError, match="choose from '2', '10', '16'"):
            zn.read(tmp_path, bin_size=asked)


def test_visium_hd_cells_lie_at_the_centres_of_their_outlines(sample, tmp_path):
    folder = tmp_path / "segmented_outputs"
    numbers = {spot: i + 1 for i, spot in enumerate(sample.counts.index)}
    barcodes = [f"cellid_{i:09}-1" for i in numbers.values()]
    sample.write_h5(folder / "filtered_feature_cell_matrix.h5", barcodes)
    # The extra corner would pull a plain mean of the corners off centre.
    ring = np.array([(-2, -2), (1, -2), (2, -2), (2, 2), (-2, 2), (-2, -2)])
    cells = [
        {
            "type": "Feature",
            "properties": {"cell_id": numbers[spot]},
            "geometry": {"type": "Polygon", "coordinates": [np.add(ring, (x, y)).tolist()]},
        }
        for spot, x, y in sample.positions.itertuples()
    ]
    (folder / "cell_segmentations.geojson").write_text(json.dumps({"features": cells}))
    (tmp_path / "spatial").mkdir()
    (tmp_path / "spatial/scalefactors_json.json").write_text('{"microns_per_pixel": 0.25}')
    adata = zn.read(tmp_path, bin_size="cells")
    (entry,) = adata.uns["spatial"].values()
    assert entry["scalefactors"]["spot_diameter_fullres"] == 40  # squidpy's plots need it
    np.testing.assert_array_equal(adata.X.toarray(), sample.counts)
    np.testing.assert_allclose(adata.obsm["spatial"], sample.positions.loc[list(numbers)], 1e-8)


@pytest.mark.parametrize("spelling", [int, str, lambda i: str(i).encode()])
def test_xenium_ids_of_any_type_and_indices_stored_as_floats(sample, tmp_path, spelling):
    numbers = {spot: i + 1 for i, spot in enumerate(sample.counts.index)}
    sample.write_h5(tmp_path / "cell_feature_matrix.h5", list(map(str, numbers.values())), float)
    cells = sample.positions.add_suffix("_centroid")
    cells["cell_id"] = [spelling(numbers[spot]) for spot in cells.index]
    cells.to_parquet(tmp_path / "cells.parquet", index=False)
    adata = zn.read(tmp_path)
    sample.check(adata)
    assert adata.uns["zonate"] == {"platform": "xenium", "unit": "µm"}


def test_xenium_sums_its_negative_controls_and_nothing_else(sample, tmp_path):
    sample.write_h5(tmp_path / "cell_feature_matrix.h5")
    kinds = ["Deprecated Codeword", "Gene Expression", "Negative Control Probe"]
    with h5py.File(tmp_path / "cell_feature_matrix.h5", "r+") as file:
        del file["matrix/features/feature_type"]
        kinds += ["Unassigned Codeword", "Negative Control Codeword"]
        file["matrix/features/feature_type"] = np.array(kinds, "S")
    sample.positions[1:].to_csv(tmp_path / "cells.csv", index_label="cell_id")
    adata = zn.read(tmp_path)
    assert list(adata.var_names) == ["Actb"] and adata.uns["zonate"]["n_controls"] == 3
    expected = sample.counts.loc[adata.obs_names].iloc[:, 1:].sum(axis=1)
    np.testing.assert_array_equal(adata.obs["control_counts"], expected)


@pytest.mark.parametrize("id_name", ["EntityID", ""])
def test_merscope_ids_stay_exact_and_blanks_go(sample, tmp_path, id_name):
    ids = {spot: str(10**30 + i) for i, spot in enumerate(sample.counts.index)}
    counts = sample.counts.assign(**{"Blank-1": 1, "blank_22": 2, "BLANK.3": 3}).astype(float)
    counts.rename(index=ids).to_csv(tmp_path / "run_cell_by_gene_S1R1.csv", index_label="cell")
    cells = sample.positions.add_prefix("center_").assign(fov=7).rename(index=ids)
    cells.to_csv(tmp_path / "run_cell_metadata_S1R1.csv", index_label=id_name)
    adata = zn.read(tmp_path)
    sample.check(adata)
    assert list(adata.obs_names) == list(ids.values()) and set(adata.obs["fov"]) == {7}
    assert set(adata.obs["control_counts"]) == {6} and adata.uns["zonate"]["n_controls"] == 3


def test_cosmx_cells_are_keyed_by_field_and_placed_on_the_whole_slide(sample, tmp_path):
    fov, cell = np.divmod(np.arange(40), 10)
    keys = pd.DataFrame({"fov": fov + 1, "cell_ID": cell + 1}, sample.counts.index)
    keys["cell"] = keys["cell_id"] = "c_" + keys.index
    controls = dict.fromkeys(["NegPrb1", "Negative10", "SystemControl7", "FalseCode2"], 5)
    counts = keys.join(sample.counts).assign(**controls)
    counts = pd.concat([counts[:1].assign(cell_ID=0), counts])
    counts.to_csv(tmp_path / "s_exprMat_file.csv.gz", index=False)
    cells = sample.positions.set_axis(["CenterX_global_px", "CenterY_global_px"], axis=1)
    cells = cells.assign(CenterX_local_px=1, CenterY_local_px=2).join(keys.iloc[:, ::-1])
    cells.to_csv(tmp_path / "s_metadata_file.csv.gz", index=False)
    sample.check(zn.read(tmp_path))


@pytest.mark.parametrize("header", [True, False])
def test_slideseq(sample, tmp_path, header):
    sample.counts.T.to_csv(tmp_path / "P1.digital_expression.txt.gz", sep="\t", index_label="GENE")
    sample.positions.to_csv(tmp_path / "P1_bead_locations.csv", header=header)
    sample.check(zn.read(tmp_path))


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("stored", ["<i8", ">u4", "<f8"])
def test_compressed_arrays_read_on_threads_are_exact(tmp_path, monkeypatch, stored, shuffle):
    monkeypatch.setattr(hdf5, "TASK_ENTRIES", 200)
    values = np.random.default_rng(0).integers(70_000, size=1001).astype(stored)
    options = {"chunks": (64,), "compression": "gzip", "shuffle": shuffle}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("whole", data=values, **options)
        file.create_dataset("gaps", values.shape, stored, **options)[:100] = values[:100]
    with h5py.File(tmp_path / "a.h5") as file:
        for dataset in file.values():
            np.testing.assert_array_equal(hdf5.read_array(dataset, np.int32), dataset[:])


def test_a_wrong_folder_is_told_what_was_found_and_expected(tmp_path):
    (tmp_path / "notes.docx").touch()
    with pytest.raises(zn.InputError, match=r"'notes.docx'; expected.*cell_by_gene.csv"):
        zn.read(tmp_path)
    with pytest.raises(zn.InputError, match="no file or folder"):
        zn.read(tmp_path / "missing")


def test_the_platform_settles_a_folder_of_two_kinds(sample, tmp_path):
    sample.write_visium(tmp_path)
    (tmp_path / "cell_by_gene.csv").touch()
    with pytest.raises(zn.InputError, match="choose one with platform"):
        zn.read(tmp_path)
    sample.check(zn.read(tmp_path, platform="visium"))
    with pytest.raises(zn.InputError, match=r"expected cells\.parquet"):
        zn.read(tmp_path, platform="xenium")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"platform": "10x"}, "choose one of"),
        ({"bin_size": 8}, "no choice of bins"),
        ({"bin_size": 0}, "whole number"),
        ({"bin_size": "big"}, "whole number"),
        ({"lazy": "yes"}, "lazy is"),
        ({"layer": "counts"}, "no layer"),
        ({"positions": __file__}, "bring their own positions"),
    ],
)
def test_options_that_cannot_apply_are_refused(sample, tmp_path, options, message):
    with pytest.raises(zn.InputError, match=message):
        zn.read(sample.write_visium(tmp_path), **options)


def test_missing_positions(sample, tmp_path):
    shutil.rmtree(sample.write_visium(tmp_path) / "spatial")
    with pytest.raises(zn.InputError, match=r"expected spatial/tissue_positions\.csv"):
        zn.read(tmp_path)


@pytest.mark.parametrize("name", ["matrix.mtx", "barcodes.tsv.gz", "features.tsv.gz", ".h5"])
def test_a_truncated_file_is_named(sample, tmp_path, name):
    path = sample.write_visium(tmp_path) / "filtered_feature_bc_matrix.h5"
    if name != ".h5":
        path.unlink()
        sample.write_mtx(tmp_path / path.stem)
        path = tmp_path / path.stem / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(zn.InputError, match=f"{name} could not be read.*cut short"):
        zn.read(tmp_path)


def test_indices_outside_the_matrix_are_refused(sample, tmp_path):
    with h5py.File(sample.write_visium(tmp_path) / "filtered_feature_bc_matrix.h5", "r+") as file:
        file["matrix/indices"][3] = 10**6
    with pytest.raises(zn.InputError, match="damaged"):
        zn.read(tmp_path)


def test_a_matrix_too_large_for_memory_is_refused_unread(sample, tmp_path):
    with h5py.File(sample.write_visium(tmp_path) / "filtered_feature_bc_matrix.h5", "r+") as file:
        del file["matrix/data"]
        file.create_dataset("matrix/data", (10**13,), np.int32, chunks=(1024,))
    with pytest.raises(zn.InputError, match=r"needs about .* GB of memory"):
        zn.read(tmp_path)
