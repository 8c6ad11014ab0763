import csv
import gzip
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import zonate as zn
from zonate.io.tables import text
from zonate.runtime import memory


def read_texts(folder, counts, positions):
    for name, content in (("counts.csv", counts), ("xy.csv", positions)):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return zn.read(folder / "counts.csv", positions=folder / "xy.csv")


def pad(table):
    return "".join(f"{line},,\n" for line in table.to_csv().splitlines())


SAVED_BY = {
    "pandas": lambda t: t.to_csv(),
    "Excel on Windows": lambda t: "\ufeff" + t.to_csv(lineterminator="\r\n", index_label="id"),
    "Excel on an old Mac": lambda t: t.to_csv(lineterminator="\r"),
    "Excel in Germany": lambda t: "sep=;\n" + t.to_csv(sep=";", decimal=","),
    "Excel with a title and empty cells": lambda t: (
        f"My run{',' * (t.shape[1] + 2)}\n\n{pad(t)},,\n"
    ),
    "write.csv": lambda t: t.to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "write.csv with row numbers": lambda t: t.reset_index(names="name").to_csv(),
    "write.table": lambda t: t.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "a script": lambda t: "# made by a script\n" + t.to_csv(sep="\t").rstrip(),
    "hand": lambda t: t.to_csv().replace(",", " , ") + "  \n\n",
    "ids last": lambda t: t.assign(id=t.index).to_csv(index=False),
}


@pytest.mark.parametrize("genes_in_rows", [False, True])
@pytest.mark.parametrize("save", SAVED_BY.values(), ids=SAVED_BY)
def test_every_dialect_gives_the_same_result(sample, tmp_path, save, genes_in_rows):
    counts = sample.counts.T if genes_in_rows else sample.counts
    adata = read_texts(tmp_path, save(counts), save(sample.positions))
    sample.check(adata)
    assert list(adata.obs_names) == list(sample.counts.index)


@pytest.mark.parametrize("genes_in_rows", [False, True])
def test_parquet(sample, tmp_path, genes_in_rows):
    counts = sample.counts.astype({"Actb": float, "Sox2": np.uint8})
    (counts.T if genes_in_rows else counts).to_parquet(tmp_path / "counts.parquet")
    sample.positions.to_parquet(tmp_path / "xy.parquet")
    sample.check(zn.read(tmp_path / "counts.parquet", positions=tmp_path / "xy.parquet"))


def test_ids_that_r_respelled_still_join(sample, tmp_path):
    counts = sample.counts.T.rename(columns=lambda spot: spot.replace("-", "."))
    adata = read_texts(tmp_path, counts.to_csv(), sample.positions.to_csv())
    sample.check(adata)
    assert list(adata.obs_names) == list(sample.counts.index)


def test_row_numbers_never_outrank_ids(sample, tmp_path):
    numbers = {spot: i for i, spot in enumerate(sample.counts.index)}
    counts, positions = (
        table.rename(index=numbers).reset_index(names="cell").to_csv()
        for table in (sample.counts, sample.positions)
    )
    sample.check(read_texts(tmp_path, counts, positions))


def test_gene_ids_beside_symbols_are_kept(sample, tmp_path):
    counts = sample.counts.T.reset_index(names="symbol").set_axis([f"ENSG0{i}" for i in range(4)])
    adata = read_texts(tmp_path, counts.to_csv(), sample.positions.to_csv())
    sample.check(adata)
    assert list(adata.var["gene_ids"]) == list(counts.index)


def test_coordinates_in_the_counts_table_are_not_genes(sample, tmp_path):
    both = sample.counts.join(sample.positions).to_csv()
    sample.check(read_texts(tmp_path, both, both))


def test_other_columns_reach_obs_and_survive_writing(sample, tmp_path):
    table = sample.positions.assign(**{"layer/zone": "L1", "area": 2.5, "z": 3.0})
    table.iloc[0, 2:4] = None
    adata = read_texts(tmp_path, sample.counts.to_csv(), table.to_csv())
    assert adata.obsm["spatial"].shape == (40, 3)
    assert adata.obs.count().to_dict() == {"layer_zone": 39, "area": 39}
    zn.io.write_h5ad(adata, tmp_path / "out.h5ad")
    assert zn.read(tmp_path / "out.h5ad").obs["area"].sum() == 39 * 2.5


def test_spots_are_never_dropped_silently(sample, tmp_path, caplog):
    lost = sample.positions.index[0]
    adata = read_texts(tmp_path, sample.counts.to_csv(), sample.positions[1:].to_csv())
    sample.check(adata, list(sample.counts.index.drop(lost)))
    assert "Left out 1 spots" in caplog.text and lost in caplog.text
    assert read_texts(tmp_path, sample.counts[:30].to_csv(), sample.positions.to_csv()).n_obs == 30
    assert "10 spots in" in caplog.text


COUNTS, XY = "id,A,B\na,1,2\nb,3,4\n", "id,x,y\na,0,1\nb,2,3\n"


@pytest.mark.parametrize(
    ("counts", "positions", "message"),
    [
        ("", XY, "is empty"),
        ("id,A,B\n", XY, "no rows"),
        (COUNTS + "c,5", XY, "'c,5' has 2 fields, not 3"),
        ("id,A,B\na,1,\nb,3,4\n", XY, "row 'a' and column 'B' is missing"),
        ("id,A,B\na,1,.5\nb,nan,4\n", XY, "row 'b' and column 'A' is missing"),
        ("id,A,B\na,1,2\nb,#REF!,4\n", XY, "'#REF!', not a plain number"),
        ('id,A,B\na,"1,234",2\nb,3,4\n', XY, "thousands or decimals"),
        ("id\tA\tB\na\t1.234\t2\nb\t3\t4\n", XY, "thousands or decimals"),
        ("a,1,1\nb,3,4\n", XY, "add a header"),
        ("a,b\n1,2\n3,4\n", XY, "no column of gene names"),
        ("id,a,b\nA,1,2\nTotal,1,2\n", XY, "totals"),
        ("id,a,b\na,1,2\nb,3,4\n", XY, "equally well"),
        (COUNTS + "a,5,6\n", XY, "repeats spot ids: 'a'"),
        (COUNTS, XY + "1.1E+18,1,1\n" * 2, "spreadsheet has rounded"),
        (COUNTS, "id,x,y\np,0,1\nq,2,3\n", "No id in"),
        (COUNTS, "id,x,y\na,0,1\nb,NA,3\n", "Only 1 of the 2 spots"),
        (COUNTS, "x,y\n0,1\n2,3\n", "fit both sides"),
        (COUNTS, "x,y\n0,1\n2,3\n4,5\n", "not as many as the spots"),
        (COUNTS, "id,nCount_RNA,cell_area\na,0,1\nb,2,3\n", "Name them 'x' and 'y'"),
        ("id,A,B\na,1,2 UMI\nb,3,4 UMI\n", XY, "'B' holds '2 UMI', not a plain number"),
        ("id,A,B\na,1,2\xa0000\nb,3,4\xa0000\n", XY, "column 'B' holds"),
        ("id,A,B\na,1,2 UMI\nb,3,4\n", XY, "'2 UMI', not a plain number"),
        (COUNTS, "id,p,q,r\na,0,1,2\nb,2,3,4\n", "Name them 'x' and 'y'"),
        (COUNTS.encode("utf-16"), XY, "CSV UTF-8"),
        (COUNTS.replace("A", "é").encode("latin-1"), XY, "CSV UTF-8"),
    ],
)
def test_faults_are_named(tmp_path, counts, positions, message):
    with pytest.raises(zn.InputError, match=message):
        read_texts(tmp_path, counts, positions)


def test_a_counts_table_needs_positions_and_a_whole_archive(sample, tmp_path):
    path = tmp_path / "counts.csv.gz"
    path.write_bytes(gzip.compress(sample.counts.to_csv().encode()))
    with pytest.raises(zn.InputError, match="give a positions table"):
        zn.read(path)
    path.write_bytes(path.read_bytes()[:-30])
    sample.positions.to_csv(tmp_path / "xy.csv")
    with pytest.raises(zn.InputError, match="cut short"):
        zn.read(path, positions=tmp_path / "xy.csv")


def test_a_table_too_large_for_memory_is_refused_after_its_first_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "PIECE_BYTES", 1000)
    monkeypatch.setattr(memory, "available_bytes", lambda: 100_000)
    with pytest.raises(zn.InputError, match=r"counts\.csv needs about"):
        read_texts(tmp_path, COUNTS + "c,1,1\n" * 10_000 + "broken", XY)


NAMES = st.text("abcXYZ019-_.,;é' \"", min_size=1, max_size=6).map(lambda name: f"n{name}_")


@settings(max_examples=60)
@given(
    data=st.data(),
    values=arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 10**6)),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
    genes_in_rows=st.booleans(),
    piece_bytes=st.sampled_from([3, 16, 1000]),
)
def test_any_table_reads_back_exactly(
    tmp_path_factory, data, values, delimiter, ending, quoting, genes_in_rows, piece_bytes
):
    n_spots, n_names = len(values), sum(values.shape)
    names = data.draw(st.lists(NAMES, min_size=n_names, max_size=n_names, unique=True))
    counts = pd.DataFrame(values, names[:n_spots], [f"G{name}" for name in names[n_spots:]])
    xy = data.draw(arrays(float, (n_spots, 2), elements=st.floats(-1e9, 1e9)))
    positions = pd.DataFrame(xy, counts.index, ["x", "y"])[::-1]
    style = {"sep": delimiter, "lineterminator": ending, "quoting": quoting}
    texts = [table.to_csv(**style) for table in (counts.T if genes_in_rows else counts, positions)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "PIECE_BYTES", piece_bytes)
        adata = read_texts(tmp_path_factory.mktemp("table"), *texts)
    assert (list(adata.obs_names), list(adata.var_names)) == (names[:n_spots], list(counts))
    np.testing.assert_array_equal(adata.X.toarray(), values)
    np.testing.assert_array_equal(adata.obsm["spatial"], xy)


@settings(max_examples=150)
@given(
    which=st.integers(0, 2),
    start=st.integers(0, 45),
    length=st.integers(0, 45),
    junk=st.text('ab01.,;\t "#\n\r-e\0é', max_size=5),
)
def test_damaged_text_is_read_or_refused_but_never_crashes(
    tmp_path_factory, which, start, length, junk
):
    texts = [COUNTS, XY, "geneID\tx\ty\tMIDCount\nA\t1\t2\t3\nB\t70\t2\t1\n"]
    texts[which] = texts[which][:start] + junk + texts[which][start + length :]
    folder = tmp_path_factory.mktemp("damaged")
    (folder / "chip.gem").write_bytes(texts[2].encode())
    with suppress(zn.InputError):
        adata = zn.read(folder / "chip.gem") if which == 2 else read_texts(folder, *texts[:2])
        assert np.isfinite(adata.X.data).all() and np.isfinite(adata.obsm["spatial"]).all()
        assert adata.obs_names.is_unique and adata.var_names.is_unique
