"""Stores laid out as spatialdata 0.7 writes them."""

import struct
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import zarr
from anndata import AnnData
from anndata.io import write_elem
from pyarrow import parquet

import zonate as zn

pytestmark = pytest.mark.filterwarnings("ignore:.*[Zz]arr")

CENTRES = np.array([[1.0, 2.0], [7.0, 4.0], [4.0, 10.0]])
SQUARE = np.array([(-1, -1), (1, -1), (1, 0), (1, 1), (-1, 1), (-1, -1)])


def move(kind, value=None, source="xy", target=None, system="global"):
    axes = [[{"name": axis} for axis in names] for names in (source, target or source)]
    ends = {"input": {"axes": axes[0]}, "output": {"name": system, "axes": axes[1]}}
    return {"type": kind, "transformations" if kind == "sequence" else kind: value, **ends}


def points(centres):
    kind = 1001 if centres.shape[1] == 3 else 1
    return [struct.pack("<BI", 1, kind) + centre.tobytes() for centre in centres]


def element(store, path, *moves, **attrs):
    group = zarr.open_group(store).require_group(path)
    group.attrs.update({"coordinateTransformations": list(moves), **attrs})
    return group


def shapes(store, name, geometry, *moves):
    element(store, f"shapes/{name}", *moves)
    table = pa.Table.from_pandas(pd.DataFrame(index=[1, 2, 3])).append_column(
        "geometry", [geometry]
    )
    parquet.write_table(table, store / "shapes" / name / "shapes.parquet")


def read(store, regions=("a",), **obsm):
    obs = {"region": pd.Categorical(np.repeat(regions, 3)), "id": [1, 2, 3] * len(regions)}
    link = {"region": list(regions), "region_key": "region", "instance_key": "id"}
    table = AnnData(np.ones((3 * len(regions), 2)), obs, uns={"spatialdata_attrs": link}, obsm=obsm)
    write_elem(zarr.open_group(store).require_group("tables"), "table", table)
    return zn.read(store)


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ([move("scale", [5, 2], "yx")], CENTRES * [2, 5]),
        ([move("affine", [[2, 0, 1], [0, 3, 0]], "yx", "xy")], CENTRES[:, ::-1] * [2, 3] + [1, 0]),
        ([move("scale", [9, 9], system="a"), move("identity")], CENTRES),
        (
            [
                move(
                    "sequence", [move("translation", [1, 0]), move("mapAxis", {"x": "y", "y": "x"})]
                )
            ],
            CENTRES[:, ::-1] + [0, 1],
        ),
    ],
)
def test_transformations_are_applied(tmp_path, moves, expected):
    shapes(tmp_path, "a", points(CENTRES), *moves)
    np.testing.assert_allclose(read(tmp_path).obsm["spatial"], expected)


@pytest.mark.parametrize("shift", [0, 50])
def test_a_tables_own_positions_give_way_only_to_another_layout(tmp_path, shift):
    for name, x in (("a", 0), ("b", shift)):
        shapes(tmp_path, name, points(CENTRES), move("translation", [x, 0]))
    own = np.vstack([CENTRES] * 2) / 2
    adata = read(tmp_path, ["a", "b"], spatial=own)
    expected = np.vstack([CENTRES, np.add(CENTRES, [shift, 0])]) if shift else own
    np.testing.assert_allclose(adata.obsm["spatial"], expected)
    region = adata.uns["spatialdata_attrs"]["region"]
    assert isinstance(region, list) and region == ["a", "b"]  # as SpatialData wants it back


@pytest.mark.parametrize("depth", [0, 2, 3])
def test_geoarrow_points_polygons_and_multipolygons(tmp_path, depth):
    def geometry(centre):
        ring = [{"x": x, "y": y} for x, y in centre + SQUARE]
        return {0: dict(zip("xy", centre, strict=True)), 2: [ring], 3: [[ring], [ring]]}[depth]

    shapes(tmp_path, "a", list(map(geometry, CENTRES)))
    np.testing.assert_allclose(read(tmp_path).obsm["spatial"], CENTRES)


def test_shapes_in_three_dimensions(tmp_path):
    centres = np.c_[CENTRES, [0.5, 3, 4]]
    shapes(tmp_path, "a", points(centres), move("scale", [1, 1, 2], "xyz"))
    np.testing.assert_allclose(read(tmp_path).obsm["spatial"], centres * [1, 1, 2])


def test_a_table_of_points(tmp_path):
    element(tmp_path, "points/a", move("scale", [2, 2]), axes=["x", "y"])
    table = pd.DataFrame(CENTRES, [1, 2, 3], ["x", "y"])[::-1]
    table.to_parquet(tmp_path / "points/a/points.parquet")
    np.testing.assert_allclose(read(tmp_path).obsm["spatial"], 2 * CENTRES)


def test_a_table_of_labels_in_a_store_or_an_object(tmp_path, monkeypatch):
    monkeypatch.setattr("zonate.io.elements._BLOCK_PIXELS", 30)
    mask = np.full((12, 9), 4_000_000_000, np.uint32)
    for label, (x, y) in enumerate(CENTRES.astype(int), 1):
        mask[y - 1 : y + 1, x - 1 : x + 1] = label
    pyramid = {"datasets": [{"path": "s0"}], "axes": [{"name": "y"}, {"name": "x"}]}
    element(tmp_path, "labels/a", ome={"multiscales": [pyramid]}).create_array("s0", data=mask)
    table = read(tmp_path)
    np.testing.assert_allclose(table.obsm.pop("spatial"), CENTRES)
    doubling = SimpleNamespace(to_affine_matrix=lambda *axes: np.diag([2, 2, 1, 1]))
    labels = SimpleNamespace(data=mask, dims=("y", "x"), attrs={"transform": {"global": doubling}})
    adata = zn.read(SimpleNamespace(tables={"table": table}, labels={"a": labels}))
    np.testing.assert_allclose(adata.obsm["spatial"], 2 * CENTRES)
