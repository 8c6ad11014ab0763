import h5py
import numpy as np
import pandas as pd
import pytest

import zonate as zn
from zonate.io.platforms import gef, molecules
from zonate.io.tables import text


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(text, "PIECE_BYTES", 1500)
    monkeypatch.setattr(gef, "PIECE_ROWS", 170)
    monkeypatch.setattr(molecules, "_LEAST_MERGED", 100)


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    genes, (x, y) = random.integers(30, size=2000), random.integers(-40, 160, (2, 2000))
    columns = {"geneID": [f"ID{g:02}" for g in genes], "geneName": [f"G{g:02}" for g in genes]}
    return pd.DataFrame({**columns, "x": x, "y": y, "MIDCount": random.integers(1, 250, 2000)})


def write_gem(rows, path, header="#FileFormat=GEMv0.2\n#BinSize=1\n#OffsetX=0\n"):
    path.write_text(header + rows.to_csv(sep="\t", index=False))
    return path


def write_gef(rows, path, fields=("geneID", "geneName"), level=1):
    rows = rows.sort_values("geneID")
    genes = rows.groupby(list(fields)).size().rename("count").reset_index()
    genes["offset"] = genes["count"].cumsum() - genes["count"]
    kinds = {"count": "u4", "offset": "u4", **dict.fromkeys(fields, "S64")}
    entries = rows[["x", "y", "MIDCount"]].rename(columns={"MIDCount": "count"})
    with h5py.File(path, "w") as file:
        group = file.create_group(f"geneExp/bin{level}")
        group["gene"] = genes.to_records(index=False, column_dtypes=kinds)
        group["expression"] = entries.to_records(index=False, column_dtypes={"count": "u1"})
    return path


def check_bins(adata, rows, size):
    keys = [rows["x"] // size * size, rows["y"] // size * size, "geneName"]
    expected = rows.groupby(keys)["MIDCount"].sum().unstack(fill_value=0)
    np.testing.assert_array_equal(adata[:, expected.columns].X.toarray(), expected)
    np.testing.assert_array_equal(adata.obsm["spatial"], expected.index.to_frame() + (size - 1) / 2)


@pytest.mark.parametrize("size", [None, 1, 20])
@pytest.mark.parametrize(("write", "name"), [(write_gem, "a.gem"), (write_gef, "a.gef")])
def test_bins_hold_the_sums_of_their_molecules(rows, tmp_path, write, name, size):
    adata = zn.read(write(rows, tmp_path / name), bin_size=size)
    check_bins(adata, rows, size or 50)
    assert adata.var.loc["G07", "gene_ids"] == "ID07"
    assert adata.uns["zonate"]["bin_size"] == (size or 50)


@pytest.mark.parametrize("count", ["MIDCounts", "UMICount"])
def test_older_gem_files(rows, tmp_path, count):
    old = rows.drop(columns="geneID").rename(columns={"geneName": "geneID", "MIDCount": count})
    check_bins(zn.read(write_gem(old, tmp_path / "a.tsv", "")), rows, 50)


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (20, 0), (20, 10)])
def test_stored_bins_are_placed_in_nanoballs_whatever_their_unit(rows, tmp_path, unit, shift):
    binned = rows.assign(**{axis: rows[axis] // 20 * unit + shift for axis in "xy"})
    for path in (
        write_gem(binned, tmp_path / "a.gem", "#BinSize=20\n"),
        write_gem(binned, tmp_path / "a_bin20.tsv", ""),
        write_gef(binned.assign(gene=rows["geneName"]), tmp_path / "b.gef", ["gene"], 20),
    ):
        check_bins(zn.read(path), rows, 20)
        with pytest.raises(zn.InputError, match="20"):
            zn.read(path, bin_size=40)


@pytest.mark.parametrize("background", [True, False])
def test_gem_cells_and_the_two_meanings_of_label_zero(rows, tmp_path, background):
    rows["CellID"] = (rows["x"] + 40) // 20 * 10 + (rows["y"] + 40) // 20
    if background:
        rows.loc[::7, "CellID"] = 0
    adata = zn.read(write_gem(rows, tmp_path / "a.gem"), bin_size="cells")
    rows = rows[rows["CellID"] >= background]
    expected = rows.groupby(["CellID", "geneName"])["MIDCount"].sum().unstack(fill_value=0)
    assert list(adata.obs_names) == list(expected.index.astype(str))
    np.testing.assert_array_equal(adata[:, expected.columns].X.toarray(), expected)
    weighted = rows[["x", "y"]].mul(rows["MIDCount"], axis=0).groupby(rows["CellID"]).sum()
    np.testing.assert_allclose(adata.obsm["spatial"], weighted.div(expected.sum(axis=1), axis=0))


def test_a_saw_folder_gives_tissue_bins_or_cells(rows, tmp_path):
    folder = tmp_path / "outs/feature_expression"
    folder.mkdir(parents=True)
    write_gef(rows, folder / "SN.raw.gef")
    write_gef(rows[:900], folder / "SN.tissue.gef")
    with h5py.File(folder / "SN.cellbin.gef", "w") as file:
        fields = [(name, "u4") for name in ("id", "x", "y", "offset", "geneCount")]
        file["cellBin/cell"] = np.array([(5, 10, 20, 0, 2), (9, 30, 40, 2, 1)], fields)
        file["cellBin/gene"] = np.array([("A",), ("B",), ("C",)], [("geneName", "S32")])
        entries = [(2, 7), (0, 1), (1, 300)]
        file["cellBin/cellExp"] = np.array(entries, [("geneID", "u4"), ("count", "u2")])
    check_bins(zn.read(tmp_path), rows[:900], 50)
    cells = zn.read(tmp_path, bin_size="cells")
    assert cells.to_df().T.to_dict("list") == {"5": [1, 0, 7], "9": [0, 300, 0]}
    assert cells.obsm["spatial"].tolist() == [[10, 20], [30, 40]]


def test_a_saw_7_run_gives_the_bins_on_the_tissue(rows, tmp_path):
    for name in ("00.mapping", "02.count", "04.tissuecut", "041.cellcut"):
        (tmp_path / name).mkdir()
    write_gef(rows, tmp_path / "02.count/SN.raw.gef")
    write_gef(rows, tmp_path / "04.tissuecut/SN.gef")
    write_gem(rows[:900], tmp_path / "04.tissuecut/SN.tissue.gem")
    write_gem(rows.assign(CellID=7), tmp_path / "041.cellcut/SN.cellbin.gem")
    check_bins(zn.read(tmp_path), rows[:900], 50)
    assert list(zn.read(tmp_path, bin_size="cells").obs_names) == ["7"]


@pytest.mark.parametrize("name", ["SN.protein.tissue.gef", "SN_b.tissue.gef"])
def test_stereo_cite_gives_the_rna(rows, tmp_path, name):
    write_gem(rows, tmp_path / "SN.tissue.gem")
    with h5py.File(write_gef(rows[:50], tmp_path / name), "r+") as file:
        file.attrs["omics"] = np.array(["Proteomics"], "S32")
    check_bins(zn.read(tmp_path), rows, 50)
    check_bins(zn.read(tmp_path / name), rows[:50], 50)


def test_faults_are_named(rows, tmp_path):
    path = write_gem(rows, tmp_path / "a.gem")
    for whole in (path, write_gef(rows, tmp_path / "a.gef")):
        with pytest.raises(zn.InputError, match="cellbin"):
            zn.read(whole, bin_size="cells")
    path.write_text(path.read_text() + "ID01\tG01\t5")
    with pytest.raises(zn.InputError, match="cut short"):
        zn.read(path)
    with pytest.raises(zn.InputError, match="needs 'geneID', 'x', 'y' and 'MIDCount'"):
        zn.read(write_gem(rows.drop(columns="MIDCount"), path))
    with pytest.raises(zn.InputError, match="no spots"):
        zn.read(write_gem(rows[:0], path))


@pytest.mark.parametrize("size", [20, 50, 100])
def test_bins_that_nothing_declares_are_told_from_their_spacing(rows, tmp_path, size):
    rows = rows.assign(x=rows["x"] * 3 + 200, y=rows["y"] * 3 + 200)
    binned = rows.assign(**{axis: rows[axis] // size * size for axis in "xy"})
    adata = zn.read(write_gem(binned, tmp_path / "a.gem", ""))
    check_bins(adata, rows, size)
    assert adata.uns["zonate"]["bin_size"] == size


def test_numbered_bins_are_not_binned_again(rows, tmp_path, caplog):
    binned = rows.assign(x=rows["x"] // 20, y=rows["y"] // 20)
    adata = zn.read(write_gem(binned, tmp_path / "a.gem", ""))
    check_bins(adata, binned, 1)
    assert "binned already" in caplog.text and "unit" not in adata.uns["zonate"]
