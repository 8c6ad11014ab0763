"""Which columns of users' tables are ids, coordinates and genes."""

import numpy as np
import pandas as pd
import pytest

import zonate as zn
from zonate.io.tables import dense, digits, text


@pytest.fixture
def read(tmp_path):
    def read_texts(counts, positions=None):
        (tmp_path / "counts.csv").write_text(counts, newline="")
        if positions is None:
            return zn.read(tmp_path / "counts.csv")
        (tmp_path / "xy.csv").write_text(positions)
        return zn.read(tmp_path / "counts.csv", positions=tmp_path / "xy.csv")

    return read_texts


def with_ids(sample, ids):
    names = dict(zip(sample.counts.index, ids, strict=True))
    return sample.counts.rename(index=names), sample.positions.rename(index=names)


def with_row_numbers(table, name, start):
    return table.reset_index(names=name).set_axis(range(start, start + len(table))).to_csv()


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("counts_too", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("label", "label"),
        ("CellNumber", "ObjectNumber"),
        ("nucleus", "nucleus"),
        ("cell", "mask"),
        ("cellInImage", "cellInImage"),
    ],
)
def test_numeric_ids_outrank_row_numbers(sample, read, ours, theirs, start, counts_too):
    counts, positions = with_ids(sample, range(1, 41))
    counts = (
        with_row_numbers(counts, ours, start) if counts_too else counts.to_csv(index_label=ours)
    )
    sample.check(read(counts, with_row_numbers(positions, theirs, start)))


def test_ids_written_as_floats_beside_outlines(sample, tmp_path):
    counts, positions = with_ids(sample, np.arange(40.0))
    counts.to_csv(tmp_path / "counts.csv", index_label="label")
    table = positions.reset_index(names="label").assign(geometry=b"\x01\xff")
    table.to_parquet(tmp_path / "xy.parquet")
    sample.check(zn.read(tmp_path / "counts.csv", positions=tmp_path / "xy.parquet"))


def test_row_numbers_do_not_stand_in_for_ids_that_differ(sample, read):
    counts, positions = with_ids(sample, range(1, 41))[0], with_ids(sample, range(101, 141))[1]
    with pytest.raises(zn.InputError, match="No id in"):
        read(counts.to_csv(index_label="label"), with_row_numbers(positions, "label", 1))


def test_row_numbers_that_may_be_ids_are_refused(sample, read):
    counts, positions = with_ids(sample, np.arange(40)[::-1])
    with pytest.raises(zn.InputError, match="counts its rows"):
        read(counts.to_csv(index_label="label"), positions.sort_index().to_csv())
    counts, positions = with_ids(sample, range(1, 41))
    with pytest.raises(zn.InputError, match="counts its rows"):
        read(counts.reset_index(drop=True).to_csv(), positions.to_csv(index_label="label"))


def test_the_row_numbers_of_r_and_pandas_are_not_off_by_one(sample, read):
    positions = sample.positions.loc[sample.counts.index].set_axis(range(1, 41))
    sample.check(read(sample.counts.reset_index(drop=True).to_csv(), positions.to_csv()))


def test_cells_numbered_within_each_image(sample, read):
    image, cell = np.divmod(np.arange(40), 10)
    keys = pd.DataFrame({"ImageNumber": image, "ObjectNumber": cell}, sample.counts.index)
    positions = sample.positions.join(keys).reset_index(drop=True)
    sample.check(read(keys.join(sample.counts).to_csv(index=False), positions.to_csv()))


@pytest.mark.parametrize(
    "names",
    [
        ("global_x", "global_y"),
        ("Centroid X µm", "Centroid Y µm"),
        ("Location_Center_X", "Location_Center_Y"),
        ("Cell X Position", "Cell Y Position"),
        ("centroid-1", "centroid-0"),
        ("SPATIAL_1", "SPATIAL_2"),
        ("sdimx", "sdimy"),
        ("pixel_x", "pixel_y"),
        ("X.X", "Y.Y"),
    ],
)
def test_spellings_of_coordinates_with_the_id_in_any_column(sample, read, names):
    table = sample.positions.set_axis(names, axis=1).assign(min_x=1, min_y=2, local_x=3, local_y=4)
    table.insert(1, "which", table.index)
    sample.check(read(sample.counts.to_csv(), table.iloc[:, ::-1].to_csv(index=False)))


def test_the_whole_slide_outranks_the_tile_and_brings_its_z(sample, read):
    table = sample.positions.add_prefix("global_").assign(x=1, y=2, z=3, global_z=range(40))
    expected = table.filter(like="global").loc[sample.counts.index]
    np.testing.assert_array_equal(
        read(sample.counts.to_csv(), table.to_csv()).obsm["spatial"], expected
    )


def test_a_z_is_used_or_named(sample, read, caplog):
    table = sample.positions.add_prefix("center_").assign(z=range(40))
    assert read(sample.counts.to_csv(), table.to_csv()).obsm["spatial"].shape == (40, 3)
    table = sample.positions.add_suffix("_px").assign(z=range(40))
    sample.check(read(sample.counts.to_csv(), table.to_csv()))
    assert "read as flat" in caplog.text


def test_a_bounding_box_gives_its_centre_and_any_lone_pair_is_x_and_y(sample, read):
    x, y = sample.positions["x"], sample.positions["y"]
    for columns in (
        {"XMin": x - 1, "XMax": x + 1, "YMin": y - 3, "YMax": y + 3},
        {"row": x, "col": y},
    ):
        sample.check(read(sample.counts.to_csv(), pd.DataFrame(columns).to_csv()))


@pytest.mark.parametrize("types", ["TYPE,numeric,numeric", "varchar,decimal,decimal", ",(mm),(mm)"])
def test_a_row_of_types(sample, read, types):
    body = sample.positions.to_csv(header=False)
    sample.check(read(sample.counts.to_csv(), f"NAME,X,Y\n{types}\n{body}"))


NO_IDS = {
    "header": lambda t: t.to_csv(index=False),
    "no header": lambda t: t.to_csv(index=False, header=False, sep=" "),
    "a title": lambda t: "My spots,\n" + t.to_csv(index=False),
    "row numbers": lambda t: t.reset_index(drop=True).to_csv(),
    "pandas' header": lambda t: t.set_axis([0, 1], axis=1).to_csv(index=False),
    "R's header": lambda t: t.set_axis(["V1", "V2"], axis=1).to_csv(index=False),
    "annotations": lambda t: t.assign(kind="T cell", area=range(40)).to_csv(index=False),
}


@pytest.mark.parametrize("genes_in_rows", [False, True])
@pytest.mark.parametrize("save", NO_IDS.values(), ids=NO_IDS)
def test_positions_without_ids_are_taken_in_order(sample, read, caplog, save, genes_in_rows):
    counts = (sample.counts.T if genes_in_rows else sample.counts).to_csv()
    adata = read(counts, save(sample.positions.loc[sample.counts.index]))
    sample.check(adata)
    assert list(adata.obs_names) == list(sample.counts.index) and "in the order" in caplog.text


def test_counts_without_ids_keep_their_first_gene(sample, read):
    positions = sample.positions.loc[sample.counts.index]
    sample.check(read(sample.counts.to_csv(index=False), positions.to_csv(index=False)))


@pytest.mark.parametrize("genes_in_rows", [False, True])
def test_measurements_are_no_genes_and_genes_are_not_lost(sample, read, genes_in_rows):
    sample.counts.columns = ["y", "z", "MAX", "IDS"]
    sample.counts = sample.counts.assign(SNN=1, row=2, Id1=3, mmy=4, **{"pct-1": 5})
    facts = {"cell_area": 80, "nCount_Spatial": 9, "percent.mt": 0.5, "DAPI": np.arange(40) + 0.5}
    counts = sample.counts.assign(**facts)
    adata = read((counts.T if genes_in_rows else counts).to_csv(), sample.positions.to_csv())
    sample.check(adata)
    np.testing.assert_array_equal(adata.obs[list(facts)], counts[list(facts)])


def test_a_word_that_names_share_says_nothing(sample, read):
    sample.counts = sample.counts.add_suffix("_count")
    sample.check(read(sample.counts.to_csv(), sample.positions.to_csv()))
    counts, positions = with_ids(sample, [f"tile_{i}" if i < 9 else f"s{i}" for i in range(40)])
    sample.check(read(counts.T.to_csv(), positions.to_csv()))


def test_fractional_counts_are_all_genes(sample, read):
    sample.counts = sample.counts + 0.25
    sample.check(read(sample.counts.to_csv(), sample.positions.to_csv()))


@pytest.mark.parametrize("layout", ["ids", "no ids", "transposed"])
def test_one_table_of_everything(sample, read, layout):
    sample.positions = sample.positions.round()
    table = sample.positions.assign(cell_area=2.5).join(sample.counts, how="right")
    if layout == "transposed":
        adata = read(table.T.to_csv())
    else:
        adata = read(table.assign(kind="T cell").to_csv(index=layout == "ids"))
    sample.check(adata)
    assert set(adata.obs["cell_area"]) == {2.5}
    assert layout == "no ids" or list(adata.obs_names) == list(sample.counts.index)


def test_one_table_keeps_the_fly_genes_y_and_z(sample, read):
    sample.counts.columns = ["w", "y", "z", "ftz"]
    table = sample.positions.set_axis(["X", "Y"], axis=1).join(sample.counts, how="right")
    sample.check(read(table.to_csv()))


def test_tables_that_hold_no_counts_are_refused_alone(sample, read):
    with pytest.raises(zn.InputError, match="no column of counts"):
        read(sample.visium_positions().to_csv(index=False))
    with pytest.raises(zn.InputError, match="rows are molecules"):
        read(sample.positions.assign(gene="Actb", qv=30).to_csv())


@pytest.mark.parametrize("genes_in_rows", [False, True])
def test_st_ids_are_positions(sample, read, genes_in_rows):
    x, y = np.divmod(np.arange(40), 7)
    counts = sample.counts.set_axis([f"{a}x{b}" for a, b in zip(x, y, strict=True)])
    table = (counts.T if genes_in_rows else counts).to_csv(sep="\t")
    spots = pd.DataFrame({"x": x, "y": y, "new_x": x + 0.1, "new_y": y + 0.1, "selected": 1})
    for adata, n in ((read(table), 40), (read(table, spots[29::-1].to_csv(index=False)), 30)):
        np.testing.assert_array_equal(adata.X.toarray(), counts[:n])
        np.testing.assert_array_equal(adata.obsm["spatial"], np.c_[x, y][:n])


@pytest.mark.parametrize(
    ("name", "spell"), [("in_tissue", int), ("In_Tissue", bool), ("tissue", int)]
)
def test_spots_off_the_tissue_keep_their_rows_and_their_mark(sample, read, name, spell):
    on = sample.counts["Actb"] > 0
    table = sample.positions.set_axis(["imagecol", "imagerow"], axis=1)
    adata = read(sample.counts.to_csv(), table.assign(**{name: on.map(spell)}).to_csv())
    sample.check(adata)
    assert list(adata.obs["in_tissue"]) == list(on.astype(int))


@pytest.mark.parametrize("style", [{}, {"sep": "\t", "lineterminator": "\r\n"}, {"quoting": 2}])
@pytest.mark.parametrize("kind", [int, float])
def test_large_tables_read_the_same_by_the_shortcut(sample, read, monkeypatch, style, kind):
    random, taken = np.random.default_rng(0), []
    values = random.integers(300, size=(40, 90)) * (random.random((40, 90)) < 0.1)
    sample.counts = pd.DataFrame(values, sample.counts.index).add_prefix("G").astype(kind)

    def parse(*arguments):
        taken.append(digits.parse_digits(*arguments))
        return taken[-1]

    monkeypatch.setattr(dense, "SHORTCUT_BYTES", 0)
    monkeypatch.setattr(dense, "parse_digits", parse)
    monkeypatch.setattr(text, "PIECE_BYTES", 300)
    sample.check(read(sample.counts.T.to_csv(**style), sample.positions.to_csv()))
    assert len(taken) > 3 and all(piece is not None for piece in taken)


@pytest.mark.parametrize(
    "line", ["a,1", "a,1,2,3", "a,1,", "a,1,2.5", "a,-1,2", '"a,b",1', "a,1,1.000", "a", "a,1,2x"]
)
def test_the_shortcut_leaves_anything_unusual_to_the_parser(line):
    assert digits.parse_digits(f"z,0,0\n{line}\n".encode(), ",", 1, 2) is None


@pytest.mark.parametrize("name", ["nuc_px", "Convexity", "girth", "nReads", "Cell Age (days)"])
@pytest.mark.parametrize("genes_in_rows", [False, True])
def test_a_measurement_of_any_name_beside_the_genes(sample, read, name, genes_in_rows):
    sample.counts = sample.counts.assign(Gfap=1, Malat1=50, Fos=2, tdTomato=[0, 3] * 20)
    counts = sample.counts.assign(**{name: np.arange(40) % 7 + 20})
    adata = read((counts.T if genes_in_rows else counts).to_csv(), sample.positions.to_csv())
    sample.check(adata)
    assert list(adata.obs[name]) == list(counts[name])


def test_st_ids_may_begin_with_the_section(sample, read):
    ids = [f"A1_{i // 7}x{i % 7}" for i in range(40)]
    positions = read(sample.counts.set_axis(ids).to_csv()).obsm["spatial"]
    np.testing.assert_array_equal(positions.T, np.divmod(np.arange(40), 7))


@pytest.mark.parametrize("level", [100, 0.5])
def test_antibodies_with_long_names_stay(sample, read, level):
    sample.counts = sample.counts.assign(Vimentin=1) + level
    sample.check(read(sample.counts.to_csv(), sample.positions.to_csv()))


def test_a_flag_beside_the_genes(sample, read):
    sample.check(
        read(sample.counts.assign(is_doublet=[0, 1] * 20).to_csv(), sample.positions.to_csv())
    )


@pytest.mark.parametrize("names", [("cx", "cy"), ("XM", "YM"), ("centroid_col", "centroid_row")])
def test_the_only_pair_of_names_is_x_and_y(sample, read, names):
    table = sample.positions.set_axis(names, axis=1).assign(umap_x=1, umap_y=2, girth=0.5)
    sample.check(read(sample.counts.to_csv(), table.to_csv()))


def test_positions_that_lay_the_tiles_apart_win_under_any_name(sample, read):
    tiles = sample.positions // 500
    table = (sample.positions % 500).assign(tile=tiles["x"] * 5 + tiles["y"])
    table = table.join(tiles.add_suffix("_stage")).join(sample.positions.add_suffix("_total"))
    sample.check(read(sample.counts.to_csv(), table.to_csv()))


def test_either_table_may_lack_the_suffix_of_10x(sample, read):
    counts, positions = with_ids(sample, sample.counts.index.str.removesuffix("-1"))
    sample.check(read(counts.to_csv(), sample.positions.to_csv()))
    sample.check(read(sample.counts.to_csv(), positions.to_csv()))
