"""Vendors' files as public repositories name and pack them."""

import gzip
import shutil
import tarfile
import tempfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import zonate as zn


def compress(path):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def pack(folder, name, kind="gztar"):
    archive = shutil.make_archive(folder.with_name(name), kind, folder.parent, folder.name)
    shutil.rmtree(folder)
    return archive


def write_images(folder, colour="red"):
    folder.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (5, 4), colour).save(folder / "tissue_lowres_image.png")
    (folder / "scalefactors_json.json").write_text('{"tissue_lowres_scalef": 0.1}')


def write_spatial(sample, folder):
    write_images(folder)
    sample.visium_positions().to_csv(folder / "tissue_positions.csv", index=False)
    return folder


def write_cells(sample, path):
    cells = sample.positions.add_suffix("_centroid").rename_axis("cell_id").reset_index()
    cells.to_parquet(path) if path.suffix == ".parquet" else cells.to_csv(path, index=False)


@pytest.mark.parametrize(
    ("ours", "theirs", "paired"),
    [
        ("GSM1_A_", "GSM2_B_", False),
        ("GSM1_A_", "GSM1_B_", False),
        ("GSM1_", "GSM2_", False),
        ("S_1_2_", "S_2_1_", False),
        ("A_", "A_2_", False),
        ("tumour_", "normal_", False),
        ("GSM1_tumour_", "GSM2_tumour_edge_", False),
        ("GSM1_A_", "GSM2_A_", True),
        ("GSM1_A_", "GSM1_A_spatial_", True),
        ("GSM1_A_", "", True),
        ("", "GSM1_A_", True),
    ],
)
def test_positions_must_be_the_same_samples(sample, tmp_path, ours, theirs, paired):
    sample.write_h5(tmp_path / f"{ours}filtered_feature_bc_matrix.h5")
    sample.visium_positions().to_csv(tmp_path / f"{theirs}tissue_positions_list.csv", index=False)
    if paired:
        sample.check(zn.read(tmp_path))
    else:
        with pytest.raises(zn.InputError, match="not its positions"):
            zn.read(tmp_path)


@pytest.mark.parametrize("kind", [None, "gztar", "zip"])
def test_each_sample_finds_the_spatial_folder_that_bears_its_name(sample, tmp_path, kind):
    for name in ("GSM2_B", "GSM1_A"):
        sample.positions += 7
        sample.write_h5(tmp_path / f"{name}_filtered_feature_bc_matrix.h5")
        folder = write_spatial(sample, tmp_path / ("spatial" if kind else f"{name}_spatial"))
        if kind:
            pack(folder, f"{name}_spatial", kind)
    adata = zn.read(tmp_path / "GSM1_A_filtered_feature_bc_matrix.h5")
    sample.check(adata)
    assert list(adata.uns["spatial"]["GSM1_A"]["images"]) == ["lowres"]
    sample.write_h5(tmp_path / "GSM3_C_filtered_feature_bc_matrix.h5")
    with pytest.raises(zn.InputError, match="not its positions"):
        zn.read(tmp_path / "GSM3_C_filtered_feature_bc_matrix.h5")


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_a_whole_output_in_an_archive_leaves_nothing_behind(sample, tmp_path, monkeypatch, kind):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    outs = tmp_path / "download/run/outs"
    sample.write_mtx(outs / "filtered_feature_bc_matrix")
    pack(outs / "filtered_feature_bc_matrix", "filtered_feature_bc_matrix")
    pack(write_spatial(sample, outs / "spatial"), "spatial")
    archive = pack(outs.parent, "GSM1_A", kind)
    sample.check(zn.read(archive))
    sample.check(zn.read(tmp_path / "download"))
    assert list(zn.read([archive]).uns["spatial"]) == ["GSM1_A"]
    assert not list((tmp_path / "tmp").iterdir())


def test_a_packed_matrix_finds_the_positions_beside_it(sample, tmp_path):
    sample.write_mtx(tmp_path / "filtered_feature_bc_matrix")
    archive = pack(tmp_path / "filtered_feature_bc_matrix", "GSM1_filtered_feature_bc_matrix")
    pack(write_spatial(sample, tmp_path / "spatial"), "GSM1_spatial")
    sample.check(zn.read(archive))


def test_a_named_spatial_folder_outranks_a_bare_one_and_two_are_refused(sample, tmp_path):
    for name in ("spatial", "B_spatial", "A_spatial"):
        sample.positions += 7
        write_spatial(sample, tmp_path / name)
    sample.write_h5(tmp_path / "A_filtered_feature_bc_matrix.h5")
    sample.check(zn.read(tmp_path))
    shutil.rmtree(tmp_path / "spatial")
    (tmp_path / "A_filtered_feature_bc_matrix.h5").rename(tmp_path / "raw_feature_bc_matrix.h5")
    with pytest.raises(zn.InputError, match="not its positions"):
        zn.read(tmp_path)


def test_two_samples_of_visium_hd_bins_are_refused(sample, tmp_path):
    for name in "AB":
        sample.write_visium(tmp_path / f"{name}_square_008um")
    sample.check(zn.read(tmp_path / "A_square_008um"))
    with pytest.raises(zn.InputError, match="several samples"):
        zn.read(tmp_path)


def test_packed_visium_hd_bins(sample, tmp_path):
    sample.write_visium(tmp_path / "binned_outputs/square_008um")
    archive = pack(tmp_path / "binned_outputs", "Brain_binned_outputs")
    for path in (tmp_path, archive):
        sample.check(adata := zn.read(path, bin_size=8))
        assert adata.uns["zonate"]["platform"] == "visium_hd"


def test_faults_in_an_archive_are_named_by_its_path(sample, tmp_path):
    sample.write_h5(tmp_path / "outs/filtered_feature_bc_matrix.h5")
    archive = tmp_path / pack(tmp_path / "outs", "run")
    with pytest.raises(zn.InputError, match="not its positions") as error:
        zn.read(archive)
    assert f"Found {archive}" in str(error.value)
    archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(zn.InputError, match="cut short"):
        zn.read(archive)


def test_members_never_leave_the_temporary_folder(sample, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as bundle:
        for name in ("../../../../up.csv", f"{tmp_path}/tmp/absolute.csv"):
            bundle.writestr(name, "a,b")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        link = tarfile.TarInfo("outs")
        link.type, link.linkname = tarfile.SYMTYPE, str(sample.write_visium(tmp_path / "other"))
        tar.addfile(link)
    for name in ("a.zip", "a.tar"):
        with pytest.raises(zn.InputError, match=r"expected|no rows"):
            zn.read(tmp_path / name)
    assert not list((tmp_path / "tmp").iterdir())


def test_every_member_may_be_gzipped(sample, tmp_path):
    sample.write_h5(tmp_path / "GSM1_A_cell_feature_matrix.h5")
    write_cells(sample, tmp_path / "GSM1_A_cells.parquet")
    zn.io.write_h5ad(zn.read(tmp_path), tmp_path / "a.h5ad")
    for path in list(tmp_path.iterdir()):
        compress(path)
    sample.check(zn.read(tmp_path))
    sample.check(zn.read(tmp_path / "a.h5ad.gz"))


@pytest.mark.parametrize("prefix", ["GSM1_A_", "GSM1_A_cell_feature_matrix_"])
@pytest.mark.parametrize("platform", ["xenium", "visium"])
def test_the_positions_say_whose_a_flat_matrix_is(sample, tmp_path, prefix, platform):
    sample.write_mtx(tmp_path)
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_name(prefix + path.name))
    if platform == "xenium":
        write_cells(sample, tmp_path / "GSM1_A_cells.csv.gz")
    else:
        write_spatial(sample, tmp_path / "GSM1_A_spatial")
    for path in (tmp_path, tmp_path / f"{prefix}matrix.mtx"):
        sample.check(adata := zn.read(path))
        assert adata.uns["zonate"]["platform"] == platform


def test_flat_raw_and_filtered_matrices_keep_to_their_own_barcodes(sample, tmp_path):
    write_spatial(sample, tmp_path / "spatial")
    for kind, n_spots in (("raw", 40), ("filtered", 25)):
        sample.counts = sample.counts[:n_spots]
        sample.write_mtx(tmp_path / "new")
        for path in list((tmp_path / "new").iterdir()):
            path.rename(tmp_path / f"A_{kind}_{path.name}")
    sample.check(zn.read(tmp_path / "A_filtered_matrix.mtx"))


def test_curio_seeker(sample, tmp_path):
    sample.write_mtx(tmp_path)
    matrix = (tmp_path / "matrix.mtx").rename(tmp_path / "S1_MoleculesPerMatchedBead.mtx")
    (tmp_path / "barcodes.tsv.gz").rename(tmp_path / "S1_barcodes.tsv.gz")
    (tmp_path / "features.tsv.gz").unlink()
    (tmp_path / "S1_genes.tsv").write_text("\n".join(sample.counts))
    beads = tmp_path / "S1_MatchedBeadLocation.csv"
    sample.positions.set_axis(["SPATIAL_1", "SPATIAL_2"], axis=1).to_csv(beads)
    sample.check(zn.read(tmp_path))
    sample.check(zn.read(matrix, positions=beads))


def test_headers_tell_what_renamed_tables_are(sample, tmp_path):
    for name in ("cosmx", "merscope", "visium"):
        (tmp_path / name).mkdir()
    fov, cell = np.divmod(np.arange(40), 10)
    keys = pd.DataFrame({"fov": fov + 1, "cell_ID": cell + 1}, sample.counts.index)
    keys.join(sample.counts).to_csv(tmp_path / "cosmx/S1_expression.csv", index=False)
    cells = sample.positions.set_axis(["CenterX_global_px", "CenterY_global_px"], axis=1)
    cells.join(keys).to_csv(tmp_path / "cosmx/S1_info.csv", index=False)
    sample.counts.assign(**{"Blank-1": 1}).to_csv(tmp_path / "merscope/counts.csv")
    sample.positions.add_prefix("center_").to_csv(tmp_path / "merscope/meta.csv")
    sample.write_h5(tmp_path / "visium/GSM1_A.h5")
    sample.visium_positions().to_csv(tmp_path / "visium/GSM1_A_coords.csv", index=False)
    for folder in tmp_path.iterdir():
        sample.check(adata := zn.read(folder))
        assert adata.uns["zonate"]["platform"] == folder.name
    counts, other = tmp_path / "cosmx/S1_expression.csv", tmp_path / "cosmx/S2_info.csv"
    (tmp_path / "cosmx/S1_info.csv").rename(other)
    with pytest.raises(zn.InputError, match="not its positions"):
        zn.read(counts)
    sample.check(zn.read(counts, positions=other))


@pytest.mark.parametrize("by_option", [False, True])
def test_aggregated_capture_areas_are_slices_with_their_own_images(sample, tmp_path, by_option):
    names = {spot: f"AC{i % 20}GT-{1 + i // 20}" for i, spot in enumerate(sample.counts.index)}
    sample.counts, sample.positions = (
        table.rename(index=names) for table in (sample.counts, sample.positions)
    )
    matrix, table = (
        tmp_path / "filtered_feature_bc_matrix.h5",
        tmp_path / "aggr_tissue_positions.csv",
    )
    sample.write_h5(matrix)
    sample.visium_positions().to_csv(table, index=False)
    sheet = "library_id,molecule_h5,diet\nz,z.h5,fat\n007,a.h5,lean\n"
    (tmp_path / "aggregation.csv").write_text(sheet)
    write_images(tmp_path / "spatial/z", "red")
    write_images(tmp_path / "spatial/007", "blue")
    adata = zn.read(matrix, positions=table) if by_option else zn.read(tmp_path)
    sample.check(adata)
    assert adata.uns["zonate"]["library_key"] == "sample"
    assert list(adata.obs["sample"].astype(str)) == ["z"] * 20 + ["007"] * 20
    assert list(adata.obs["diet"]) == ["fat"] * 20 + ["lean"] * 20
    corners = {k: v["images"]["lowres"][0, 0].tolist() for k, v in adata.uns["spatial"].items()}
    assert corners == {"z": [255, 0, 0], "007": [0, 0, 255]}
    (tmp_path / "aggregation.csv").unlink()
    assert list(zn.read(tmp_path).obs["sample"].cat.categories) == ["1", "2"]


def write_own(sample, folder, form):
    folder.mkdir()
    (folder / "README.txt").write_text("Counts, and where they are.")
    sample.counts.T.to_csv(folder / "expression.csv.gz")
    sample.positions.to_csv(folder / "where.tsv", sep="\t", header=form != "no header")
    if form in ("h5ad", "one table"):
        adata = zn.read(folder / "expression.csv.gz", positions=folder / "where.tsv")
        (folder / "expression.csv.gz").unlink()
        (folder / "where.tsv").unlink()
        if form == "h5ad":
            zn.io.write_h5ad(adata, folder / "a.h5ad")
        else:
            sample.counts.join(sample.positions).to_csv(folder / "all.csv")
    return folder


@pytest.mark.parametrize("kind", [None, "zip", "gztar"])
@pytest.mark.parametrize("form", ["h5ad", "one table", "two tables", "no header"])
def test_ones_own_files_in_a_folder_or_archive(sample, tmp_path, form, kind):
    folder = write_own(sample, tmp_path / "study", form)
    sample.check(zn.read(pack(folder, "study", kind) if kind else folder))


def test_tables_of_two_samples_are_not_paired(sample, tmp_path):
    sample.counts.to_csv(tmp_path / "S1_counts.csv")
    sample.positions.to_csv(tmp_path / "S2_xy.csv")
    with pytest.raises(zn.InputError, match="one table each"):
        zn.read(tmp_path)


@pytest.mark.parametrize("name", ["counts.csv.zip", "counts.zip"])
def test_each_table_in_a_zip_of_its_own(sample, tmp_path, name):
    packing = {"method": "zip", "archive_name": "table.csv"}
    sample.counts.to_csv(tmp_path / name, compression=packing)
    sample.positions.to_csv(tmp_path / "xy.zip", compression=packing)
    sample.check(zn.read(tmp_path / name, positions=tmp_path / "xy.zip"))


@pytest.mark.parametrize("style", [{}, {"index": False}, {"index": False, "header": False}])
def test_a_matrix_whose_names_were_saved_as_csv(sample, tmp_path, style):
    sample.write_mtx(folder := tmp_path / "counts")
    for path in folder.glob("*.tsv.gz"):
        path.unlink()
    pd.DataFrame({"x": sample.counts.index}).to_csv(folder / "barcodes.csv", **style)
    genes = {"id": list("abcd"), "symbol": sample.counts.columns, "chromosome": "chr1"}
    pd.DataFrame(genes).to_csv(folder / "genes.csv", **style)
    sample.positions.to_csv(tmp_path / "xy.csv")
    sample.check(zn.read(folder, positions=tmp_path / "xy.csv"))


def test_a_vendors_cell_table_alone_is_no_counts(sample, tmp_path):
    sample.positions = sample.positions.join(sample.counts)
    write_cells(sample, tmp_path / "cells.csv")
    for path in (tmp_path, tmp_path / "cells.csv"):
        with pytest.raises(zn.InputError, match="but no counts"):
            zn.read(path)
