import numpy as np
import pytest

import zonate as zn
from zonate.io.samples import sample_paths

CLEAN = "sample,path,donor,age\nleft,data/a.h5ad,007,61.5\nright,data/b.h5ad,7,\n"


@pytest.fixture
def sheet(tissue, tmp_path):
    tissue.obs["donor"] = "unknown"
    tissue.layers["doubled"] = tissue.X * 2
    zn.io.write_h5ad(tissue[:100].copy(), tmp_path / "data/a.h5ad")
    tissue.obs["section"] = np.arange(1500) // 150
    zn.io.write_h5ad(tissue[:300].copy(), tmp_path / "data/b.h5ad")

    def write(text):
        (tmp_path / "samples.csv").write_bytes(text.encode())
        return tmp_path / "samples.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy study;;;;\r\n;;;;\r\nPath; Sample ;donor;age;\r\n"
        "data\\a.h5ad;left ;007;61,5;\r\n;;;;\r\ndata\\b.h5ad;right;7;NA;\r\n",
    ],
)
def test_the_sheets_columns_reach_every_slice_of_its_inputs(sheet, tissue, text):
    adata = zn.read_samples(sheet(text), layer="doubled")
    slices = adata.obs.groupby("sample", observed=True).first()
    assert list(slices.index) == ["left", "right_0", "right_1"]
    assert list(slices["donor"]) == ["007", "7", "7"]
    np.testing.assert_array_equal(slices["age"], [61.5, np.nan, np.nan])
    assert set(adata.obs["original_donor"]) == {"unknown"}
    assert adata.X[:100].sum() == 2 * tissue.X[:100].sum()
    assert [path.name for path in sample_paths(sheet(text))] == ["a.h5ad", "b.h5ad"]


def test_a_sheet_of_one_sample(sheet):
    obs = zn.read_samples(sheet(CLEAN.rpartition("right")[0])).obs
    assert set(obs["sample"]) == {"left"} and set(obs["age"]) == {61.5}


def test_all_faults_are_named_before_anything_is_read(sheet, monkeypatch):
    monkeypatch.delattr("zonate.io.samples.read")
    path = sheet(CLEAN + "left,data/c.h5ad,,\nup,,,\n,data/../data/a.h5ad,,\n")
    faults = r"'left' is repeated.*no file or folder \S*c.h5ad.*'up' has no path.*no sample.*same"
    with pytest.raises(zn.InputError, match=faults):
        zn.read_samples(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,file\na,b\n", "needs 'sample' and 'path'"),
        ("sample,path,arm\na,b,Drug\nc,d,drug\n", "'Drug', 'drug' in 'arm' differ only"),
        ("sample,path\n", "lists no samples"),
        ("sample,path,Path\na,b,c\n", "several columns named 'path'"),
    ],
)
def test_a_sheet_of_the_wrong_shape_is_refused(sheet, text, message):
    with pytest.raises(zn.InputError, match=message):
        zn.read_samples(sheet(text))
