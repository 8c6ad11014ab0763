from pathlib import Path

import anndata
import numpy as np
import pytest

import zonate as zn
from zonate.inputs import read_tissue
from zonate.io import write_h5ad
from zonate.io.naming import slice_names


def logged(adata):
    adata = adata.copy()
    adata.X = adata.X.log1p()
    return adata


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["/d/A1/outs", "/d/B1/outs"], ["A1", "B1"]),
        (["/d/A1/outs/binned_outputs/square_008um", "/d/b.1.h5ad"], ["A1", "b.1"]),
        (["/d/m1/x/region_0", "/d/m2/x/region_0", "/d/c"], ["m1_region_0", "m2_region_0", "c"]),
        (["/d/G1_filtered_feature_bc_matrix.h5", "/d/p/counts.csv.gz"], ["G1", "p"]),
        (["/d/a.h5ad", "/d/a.zarr/tables/table"], ["a", "a_2"]),
    ],
)
def test_slices_are_named_by_what_tells_them_apart(paths, names):
    assert slice_names(list(map(Path, paths))) == names


def test_a_list_gives_samples_and_unique_spots(tissue, tmp_path):
    other = tissue[:100].copy()
    other.obs = other.obs.assign(note="x", flag=True, depth=3)
    adata = zn.read({"left": tissue, "right/2": other})
    assert adata.obs["sample"].value_counts().to_dict() == {"left": 1500, "right_2": 100}
    assert adata.obs_names.is_unique
    assert list(adata.obs["spot_id"]) == [*tissue.obs_names, *other.obs_names]
    assert read_tissue(adata)[0].slice_names == ["left", "right_2"]
    adata.write_h5ad(tmp_path / "a.h5ad")
    obs = anndata.read_h5ad(tmp_path / "a.h5ad").obs
    assert obs[["note", "flag", "depth", "true_domain"]].count().tolist() == [100, 100, 100, 1600]


@pytest.mark.filterwarnings("ignore:Observation names")
def test_names_stay_as_they_are_unless_they_repeat(tissue, tmp_path):
    adata = zn.read([tissue[:700], tissue[700:]])
    assert list(adata.obs_names) == list(adata.obs["spot_id"]) == list(tissue.obs_names)
    adata.write_h5ad(tmp_path / "a.h5ad")
    tissue.obs_names = ["same"] * 1500
    assert zn.read([tissue, tissue]).obs_names.is_unique


def test_a_list_of_one_keeps_the_whole_object(tissue):
    tissue.layers["other"] = tissue.X
    adata = zn.read({"only": tissue})
    assert set(adata.obs["sample"]) == {"only"} and "other" in adata.layers


@pytest.mark.parametrize("lazy", [False, True, "dask"])
def test_counts_are_joined_wherever_they_sit_and_only_on_shared_genes(
    tissue, tmp_path, lazy, caplog
):
    in_layer, in_raw = logged(tissue[:, ::-1]), logged(tissue[:, 10:])
    in_layer.layers["counts"], in_raw.raw = tissue[:, ::-1].X.copy(), tissue
    write_h5ad(in_layer, tmp_path / "layer.h5ad")
    write_h5ad(in_raw, tmp_path / "raw.h5ad")
    adata = zn.read([tissue[:, :100], tmp_path / "layer.h5ad", tmp_path / "raw.h5ad"], lazy=lazy)
    assert list(adata.var_names) == list(tissue.var_names[10:100])
    counts = read_tissue(adata)[0].counts.load().toarray()
    np.testing.assert_array_equal(counts, np.vstack([tissue.X[:, 10:100].toarray()] * 3))
    assert "Keeping the 90 genes" in caplog.text and "In raw: X does not" in caplog.text


def test_a_named_layer_serves_the_inputs_that_have_it(tissue, tmp_path):
    odd = logged(tissue)
    odd.layers["molecules"] = tissue.X
    with pytest.raises(zn.InputError, match="different kinds of values"):
        zn.read([tissue, odd])
    with pytest.raises(zn.InputError, match="No input has the layer"):
        zn.read([tissue, tissue], layer="molecules")
    write_h5ad(zn.read([tissue, odd], layer="molecules"), tmp_path / "a.h5ad")
    adata = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert (adata.X[1500:] != tissue.X).nnz == (adata.layers["molecules"] != adata.X).nnz == 0


def test_too_few_shared_genes_are_refused_with_the_numbers(tissue):
    with pytest.raises(zn.InputError, match=r"only 4 genes, and 10 are needed.*has 62"):
        zn.read([tissue[:, :62], tissue[:, 58:]])


def test_gene_ids_outrank_symbols(tissue):
    tissue.var["gene_ids"] = [f"ENSG{i}" for i in range(tissue.n_vars)]
    renamed = tissue[:, ::-1].copy()
    renamed.var_names = tissue.var_names
    adata = zn.read([tissue, renamed])
    assert (adata.X[1500:] != tissue.X).nnz == 0
    assert list(adata.var["gene_ids"]) == list(tissue.var["gene_ids"])


@pytest.mark.parametrize(("column", "apart"), [("batch", 0), ("library_id", 1e5), ("mine", 0)])
def test_slices_within_an_input_stay_apart(tissue, column, apart):
    half = np.arange(1500) % 2
    tissue.obs[column] = np.array(["p", "q"])[half]
    tissue.obsm["spatial"] = tissue.obsm["spatial"] + apart * half[:, None]
    adata = zn.read({"a": tissue, "b": tissue}, library_key="mine" if column == "mine" else None)
    assert list(adata.obs["sample"].iloc[[0, 1, 1500, 1501]]) == ["a_p", "a_q", "b_p", "b_q"]


def test_a_joined_object_can_be_joined_again(tissue):
    adata = zn.read({"old": zn.read({"a": tissue, "b": tissue}), "new": tissue})
    assert list(adata.obs["sample"].cat.categories) == ["old_a", "old_b", "new"]
    assert list(adata.obs["spot_id"]) == list(tissue.obs_names) * 3


def test_positions_pair_up_with_the_counts_tables_among_other_inputs(sample, tmp_path):
    sample.counts.to_csv(tmp_path / "t.csv")
    sample.positions.to_csv(tmp_path / "xy.csv")
    inputs = [sample.write_visium(tmp_path / "v"), tmp_path / "t.csv"]
    for positions in ([tmp_path / "xy.csv"], [None, tmp_path / "xy.csv"]):
        sample.check(zn.read(inputs, positions=positions), list(sample.counts.index) * 2)
    with pytest.raises(zn.InputError, match="2 positions tables for 1 counts"):
        zn.read(inputs, positions=[tmp_path / "xy.csv"] * 2)


def test_bad_lists_are_refused(tissue, tmp_path):
    unplaced = anndata.AnnData(tissue.X)
    for inputs, message in (
        ([], "empty"),
        ([tmp_path, tmp_path / "."], "given twice"),
        ([3], "not int"),
        ([tissue, unplaced], "In slice2: No positions"),
    ):
        with pytest.raises(zn.InputError, match=message):
            zn.read(inputs)
