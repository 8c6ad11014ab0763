import pickle
import struct
from types import SimpleNamespace

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from anndata.io import write_elem
from scipy import sparse

import zonate as zn
from zonate.inputs import read_tissue
from zonate.io import reading, write_h5ad
from zonate.io.lazy import LazyMatrix

pytestmark = pytest.mark.filterwarnings("ignore:.*[Zz]arr")


@pytest.fixture
def small(tissue):
    adata = tissue[:200].copy()
    adata.obs = adata.obs[[]]
    return adata


def dense(matrix):
    matrix = matrix.compute() if hasattr(matrix, "dask") else matrix[:]
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def save(adata, path):
    if path.suffix == ".h5ad":
        write_h5ad(adata, path)
    else:
        adata.write_zarr(path)
    return path


@pytest.mark.parametrize("lazy", [False, True, "dask"])
@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_every_matrix_survives_reading_and_writing(small, tmp_path, name, lazy):
    counts = small.X.toarray()
    small.raw = small
    small.layers.update(by_column=small.X.tocsc(), full=counts.astype(np.uint16))
    adata = zn.read(save(small, tmp_path / name), lazy=lazy)
    assert sparse.issparse(adata.X) == (not lazy) and hasattr(adata.X, "dask") == (lazy == "dask")
    np.testing.assert_array_equal(read_tissue(adata)[0].counts.load().toarray(), counts)
    write_h5ad(adata, tmp_path / "out.h5ad")
    again = anndata.read_h5ad(tmp_path / "out.h5ad")
    for matrix in (again.X, again.raw.X, again.layers["by_column"], again.layers["full"]):
        np.testing.assert_array_equal(dense(matrix), counts)
    np.testing.assert_array_equal(again.obsm["spatial"], small.obsm["spatial"])


def test_large_inputs_stay_on_disk_by_default(small, tmp_path, monkeypatch):
    paths = [save(small, tmp_path / f"{name}.h5ad") for name in "ab"]
    monkeypatch.setattr(reading, "LAZY_ABOVE_BYTES", 12 * small.X.nnz)
    assert sparse.issparse(zn.read(paths[0]).X)
    assert isinstance(zn.read(paths).X, LazyMatrix)
    assert isinstance(zn.read([zn.read(paths[0], lazy=True), small]).X, LazyMatrix)


def test_a_lazy_object_can_be_subset_copied_and_pickled(tissue, tmp_path, monkeypatch):
    monkeypatch.setattr("zonate.io.lazy.block_rows", lambda n_genes: 400)
    adata = zn.read([save(tissue, tmp_path / f"{name}.h5ad") for name in "ab"], lazy=True)
    whole = np.vstack([tissue.X.toarray()] * 2)
    for rows in (
        slice(1400, 1700),
        slice(None, None, -7),
        np.array([2999, 3, 1500]),
        whole[:, 0] > 0,
    ):
        np.testing.assert_array_equal(adata[rows].copy().X.toarray(), whole[rows])
        np.testing.assert_array_equal(adata[rows, [5, 2]].X.toarray(), whole[rows][:, [5, 2]])
    np.testing.assert_array_equal(dense(pickle.loads(pickle.dumps(adata.copy().X))), whole)


def test_dask_graphs_carry_paths_and_not_counts(tissue, tmp_path):
    matrix = zn.read(save(tissue, tmp_path / "a.h5ad"), lazy="dask").X
    assert len(pickle.dumps(matrix)) < tissue.X.data.nbytes / 20


def test_anndata_can_load_and_write_a_lazy_object(small, tmp_path):
    adata = zn.read(save(small, tmp_path / "a.h5ad"), lazy=True)
    adata.write_h5ad(tmp_path / "b.h5ad")
    for loaded in (adata.copy().to_memory(), anndata.read_h5ad(tmp_path / "b.h5ad")):
        assert type(loaded) is anndata.AnnData and (loaded.X != small.X).nnz == 0


def test_writing_over_the_source_of_a_lazy_object_loses_nothing(small, tmp_path):
    path = save(small, tmp_path / "a.h5ad")
    adata = zn.read(path, lazy=True)
    with pytest.raises(OSError, match="already open"):
        adata.write_h5ad(path)
    write_h5ad(adata[::2], path)
    np.testing.assert_array_equal(dense(adata.X), small.X.toarray())
    with pytest.raises(zn.InputError, match="has changed"):
        pickle.loads(pickle.dumps(adata.X))[:5]


def test_rows_past_two_billion_entries(small, tmp_path, monkeypatch):
    monkeypatch.setattr("zonate.runtime.memory.available_bytes", lambda: 10**9)
    path, skipped = save(small, tmp_path / "a.h5ad"), 2**31
    with h5py.File(path, "r+") as file:
        # The first row owns a long run that was never written, and so takes no room.
        for name in ("data", "indices"):
            values = file["X"].pop(name)[:]
            shape = (skipped + len(values),)
            file["X"].create_dataset(name, shape, values.dtype, chunks=(4096,))[skipped:] = values
        file["X/indptr"] = np.r_[0, file["X"].pop("indptr")[1:].astype(np.int64) + skipped]
    np.testing.assert_array_equal(zn.read(path).X[9:10].toarray(), small.X[9:10].toarray())
    with pytest.raises(zn.InputError, match=r"needs about .* lazy=True"):
        zn.read(path, lazy=False)


def test_a_truncated_or_foreign_file_is_named(small, tmp_path):
    path = save(small, tmp_path / "a.h5ad")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(zn.InputError, match=r"a\.h5ad could not be read"):
        zn.read(path)
    with h5py.File(path, "w") as file:
        file["other"] = 1
    with pytest.raises(zn.InputError, match="holds 'other'"):
        zn.read(path)


def test_the_table_of_a_spatialdata_store(small, tmp_path):
    tables = zarr.open_group(tmp_path / "s.zarr").create_group("tables")
    write_elem(tables, "cells", small)
    assert zn.read(tmp_path / "s.zarr").shape == small.shape
    write_elem(tables, "bins", small[:9].copy())
    with pytest.raises(zn.InputError, match="several tables: 'bins', 'cells'"):
        zn.read(tmp_path / "s.zarr")
    assert zn.read(tmp_path / "s.zarr/tables/bins").n_obs == 9


def test_a_spatialdata_store_lends_the_centres_of_its_shapes(small, tmp_path):
    def polygon(*corners):
        squares = [np.add([(0, 0), (2, 0), (2, 2), (0, 2), (0, 0)], at) for at in corners]
        rings = (struct.pack("<I10d", 5, *square.ravel()) for square in squares)
        return struct.pack("<BII", 1, 3, len(corners)) + b"".join(rings)

    point = struct.pack("<BIdd", 1, 1, 7, 8)
    pair = struct.pack("<BII", 1, 6, 2) + polygon((0, 0), (0, 0)) + polygon((10, 0))
    table = anndata.AnnData(small.X[:3], obs={"region": ["cells"] * 3, "instance": [30, 10, 20]})
    table.uns["spatialdata_attrs"] = {"region_key": "region", "instance_key": "instance"}
    write_elem(zarr.open_group(tmp_path).create_group("tables"), "table", table)
    (tmp_path / "shapes/cells").mkdir(parents=True)
    shapes = pd.DataFrame({"geometry": [point, polygon((3, 4)), pair]}, [10, 20, 30])
    shapes.to_parquet(tmp_path / "shapes/cells/shapes.parquet")
    assert zn.read(tmp_path).obsm["spatial"].tolist() == [[6, 1], [7, 8], [4, 5]]


def test_a_spatialdata_object_lends_the_centres_of_its_shapes(small):
    centres = pd.DataFrame(small.obsm.pop("spatial"), columns=["x", "y"])
    small.obs = small.obs.assign(region="cells", instance=np.arange(200))
    small.uns["spatialdata_attrs"] = {"region_key": "region", "instance_key": "instance"}
    shapes = {"cells": SimpleNamespace(centroid=centres[::-1])}
    adata = zn.read(SimpleNamespace(tables={"counts": small}, shapes=shapes))
    np.testing.assert_array_equal(adata.obsm["spatial"], centres)
    assert "spatial" not in small.obsm


@pytest.mark.filterwarnings("ignore:Variable names")
def test_an_object_is_tidied_without_being_changed(small):
    small.obs[["x", "y"]] = positions = small.obsm.pop("spatial")
    small.var_names = ["A", "A", *small.var_names[2:]]
    small.raw = small
    adata = zn.read(small, platform="xenium")
    assert list(adata.var_names[:2]) == list(adata.raw.var_names[:2]) == ["A", "A-1"]
    np.testing.assert_array_equal(adata.obsm["spatial"], positions)
    assert list(small.var_names[:2]) == list(small.raw.var_names[:2]) == ["A", "A"]
    assert not small.obsm and small.uns["zonate"]["platform"] == "simulated"


def test_the_layer_named_when_reading_is_the_one_used(small):
    small.layers["spliced"] = small.X * 2
    assert read_tissue(zn.read(small, layer="spliced"))[1].source == "layers['spliced']"


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_writing_a_backed_object(small, tmp_path, layout):
    counts = small.X.toarray()
    source = anndata.AnnData(layout(counts))
    backed = anndata.read_h5ad(save(source, tmp_path / "a.h5ad"), backed="r")
    write_h5ad(backed, tmp_path / "b.h5ad")
    np.testing.assert_array_equal(dense(anndata.read_h5ad(tmp_path / "b.h5ad").X), counts)


def test_writing_changes_nothing_and_takes_text_with_gaps(small, tmp_path):
    small.obs["note"] = np.array(["a", None, 3, "a"] * 50, object)
    small.obs["a/b"] = pd.array(["b", None] * 100, "string")
    before = small.obs.copy()
    obs = anndata.read_h5ad(save(small, tmp_path / "a.h5ad")).obs
    pd.testing.assert_frame_equal(small.obs, before)
    assert obs["note"].value_counts().to_dict() == {"a": 100, "3": 50}
    assert obs["a_b"].count() == 100


def test_a_failed_write_leaves_the_earlier_file(small, tmp_path):
    earlier = save(small, tmp_path / "a.h5ad").read_bytes()
    small.uns["unwritable"] = object()
    with pytest.raises(Exception, match="No method registered"):
        write_h5ad(small, tmp_path / "a.h5ad")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


def test_a_seuratdisk_file_can_be_read_and_written(small, tmp_path):
    with h5py.File(tmp_path / "seurat.h5ad", "w") as file:
        write_elem(file, "X", small.X.log1p())
        write_elem(file.create_group("raw"), "X", small.X)
        for key in ("obs", "var", "raw/var"):
            names = getattr(small, key[-3:]).index.to_numpy(h5py.string_dtype())
            file[f"{key}/_index"], file[key].attrs["_index"] = names, "_index"
        file["obs/imagecol"], file["obs/imagerow"] = small.obsm["spatial"].T
        table = {"encoding-type": "dataframe", "encoding-version": "0.1.0"}
        file["obs"].attrs.update({"column-order": ["imagecol", "imagerow"], **table})
    adata = zn.read(tmp_path / "seurat.h5ad")
    adata.obs["_index"] = 1
    again = anndata.read_h5ad(save(adata, tmp_path / "out.h5ad"))
    assert again.raw.var_names.equals(small.var_names) and again.var_names.equals(small.var_names)
    assert again.obs_names.equals(small.obs_names) and read_tissue(again)[1].source == "raw"


def test_a_slash_in_any_name_is_written(tmp_path):
    table = pd.DataFrame({"L2/3": [0.5, 1.0]}, ["a", "b"])
    adata = anndata.AnnData(np.eye(2), table, obsm={"a/b": table}, uns={"by": {"c/d": table}})
    zn.io.write_h5ad(adata, tmp_path / "a.h5ad")
    back = anndata.read_h5ad(tmp_path / "a.h5ad")
    for kept in (back.obs, back.obsm["a_b"], back.uns["by"]["c_d"]):
        assert list(kept["L2_3"]) == [0.5, 1.0]
    assert list(adata.obsm["a/b"]) == ["L2/3"]
