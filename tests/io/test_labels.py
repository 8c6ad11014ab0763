import json

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Outline

import zonate as zn
from zonate.io.labels import read_labels
from zonate.spatial.shapes import SpotIndex


@pytest.fixture
def grid():
    """20 x 20 spots, 10 apart, from (5, 5). Spot "x3y7-1" is at (35, 75)."""
    x, y = np.divmod(np.arange(400), 20)
    obs = pd.DataFrame(index=[f"x{i}y{j}-1" for i, j in zip(x, y, strict=True)])
    return anndata.AnnData(np.ones((400, 2)), obs, obsm={"spatial": 10.0 * np.c_[x, y] + 5})


@pytest.fixture
def write(tmp_path):
    def write(content, name="labels.csv"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(name, kind, coordinates, /, **properties):
    properties = {"objectType": "annotation", "classification": {"name": name}, **properties}
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def sizes(labels):
    return labels.value_counts().to_dict()


def test_polygons_agree_with_matplotlib():
    rng = np.random.default_rng(0)
    points, angles = rng.uniform(-1, 1, (3000, 2)), np.linspace(0, 2 * np.pi, 40, endpoint=False)
    star = rng.uniform(0.2, 1.2, (40, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    expected = np.flatnonzero(Outline(star).contains_points(points))
    np.testing.assert_array_equal(np.sort(SpotIndex(points).inside([star])), expected)


def test_a_stroke_has_its_width_and_round_ends():
    points = np.random.default_rng(1).uniform(-2, 2, (3000, 2))
    found = SpotIndex(points).under(np.array([[-1.0, 0], [0, 0], [1, 0]]), 0.5)
    gaps = np.hypot(np.maximum(np.abs(points[:, 0]) - 1, 0), points[:, 1])
    np.testing.assert_array_equal(np.sort(found), np.flatnonzero(gaps < 0.25))


@pytest.mark.parametrize(
    "text",
    [
        "Barcode,My regions\nx0y0-1,Layer 1\nx0y1-1,\nx3y7-1,2\n",
        "cell_id,group,color\nx0y0-1,Layer 1,#ff0000\nx3y7-1,2,#00ff00\nx0y1-1,Unassigned,\n",
        "\ufeffMy notes\n\nLayer;Name\r\nLayer 1;x0y0-1\r\n;\r\n2;x3y7-1\r\n",
        "x0y0-1\tLayer 1\nx3y7-1\t2\n",
        ",x,y,domain\nx0y0-1,5,5,Layer 1\nx3y7-1,35,75,2\n",
        "barcode,label\nx0y0,Layer 1\nx3y7,2\nx3y7,2\nx99y99,2\n",
    ],
    ids=["Loupe", "cell groups", "spreadsheet", "no header", "pandas", "no suffix"],
)
def test_tables_of_ids(grid, write, text):
    labels = read_labels(grid, write(text))
    assert labels.index.equals(grid.obs_names)
    assert labels.dtype == "category"
    assert labels.dropna().to_dict() == {"x0y0-1": "Layer 1", "x3y7-1": "2"}


def test_a_selection_is_named_by_its_comment_or_its_file(grid, write):
    cells = write(
        "#Selection name: Duct, large\n#Area (µm^2): 80.5\n"
        "Cell ID,Cluster,Transcripts,Area (µm^2)\nx0y0-1,Cluster 3,50,40\nx0y1-1,Cluster 1,9,40.5\n"
    )
    bare = write("Barcode\nx5y5-1\n", "Stroma.csv")
    assert sizes(read_labels(grid, [cells, bare])) == {"Duct, large": 2, "Stroma": 1}


def test_outlines_of_selections(grid, write):
    one = "#Selection name: Duct\n#Area (µm^2): 400\nX,Y\n0,0\n20,0\n20,20\n0,20\n"
    assert sizes(read_labels(grid, write(one))) == {"Duct": 4}
    lines = ['#Selection names:,"A, B, C"', "#Areas (µm^2): 1, 2, 3", "Selection,X,Y,Class,Color"]
    for name, kind, left in [("A", "Tumour", 0), ("B", "Tumour", 50), ("C", "Unclassified", 100)]:
        lines += [f"{name},{x},{y},{kind},#c2c2c2" for x, y in box(left, 0, left + 30, 10)]
    assert sizes(read_labels(grid, write("\r\n".join(lines)))) == {"Tumour": 6, "C": 3}


def test_every_kind_of_shape(grid, write, caplog):
    features = [
        feature("Nested", "Polygon", [box(0, 0, 10, 20)]),
        feature("Ring", "Polygon", [box(0, 0, 50, 50), box(20, 20, 30, 30)]),
        feature("Two", "MultiPolygon", [[box(60, 0, 70, 10)], [box(80, 0, 100, 10)]]),
        feature("Line", "LineString", [[5, 105], [45, 105], [45, 125]]),
        feature(None, "MultiPoint", [[195, 195], [176, 194]], name="Dabs"),
        feature("Region*", "Polygon", [box(0, 0, 200, 200)]),
        feature("T cell", "Polygon", [box(150, 0, 160, 10)], objectType="cell"),
        feature("Elsewhere", "Polygon", [box(900, 0, 990, 10)]),
    ]
    expected = {"Ring": 22, "Nested": 2, "Two": 3, "Line": 7, "Dabs": 2}
    for content in (features, {"type": "FeatureCollection", "features": features}):
        labels = read_labels(grid, write(content, "a.geojson"))
        assert sizes(labels) == expected
    assert labels["x0y1-1"] == "Nested"
    assert pd.isna(labels["x2y2-1"])
    assert "'Elsewhere' have no spot" in caplog.text


def test_pixels_are_brought_to_the_positions_unit(grid, write):
    path = write(feature("A", "Polygon", [box(400, 400, 800, 800)]), "a.geojson")
    with pytest.raises(zn.InputError, match=r"miss the tissue.*pixel_size="):
        read_labels(grid, path)
    assert sizes(read_labels(grid, path, pixel_size=0.25)) == {"A": 100}
    grid.uns["zonate"] = {"platform": "xenium", "unit": "µm"}
    assert read_labels(grid, path).equals(read_labels(grid, path, pixel_size=0.2125))
    grid.uns["zonate"]["platform"] = "merscope"
    with pytest.raises(zn.InputError, match="pixel_size="):
        read_labels(grid, path)


def test_a_drawing_on_the_reduced_image_is_noticed(grid, write):
    grid.obsm["spatial"] += 100
    grid.uns["spatial"] = {"slide": {"scalefactors": {"tissue_hires_scalef": 0.5}}}
    halves = [feature(n, "Polygon", [box(x, 50, x + 50, 150)]) for n, x in [("A", 50), ("B", 100)]]
    with pytest.raises(zn.InputError, match=r"reduced image.*pixel_size=2\.0"):
        read_labels(grid, write(halves, "a.geojson"))


def test_several_slices(grid, write):
    both = zn.read({"S1": grid, "S10": grid})
    listed = "Barcode,label\nx0y0-1,A\n"
    drawn = feature("A", "Polygon", [box(0, 0, 10, 10)])
    for source in (
        {"S10": write(listed)},
        {"S10": [write(drawn, "a.geojson")]},
        write(listed, "strokes_S10.csv"),
        write(drawn, "S10.geojson"),
        write("sample,Barcode,label\nS1,x0y0-1,\nS10,x0y0-1,A\n", "all.csv"),
        write(f"Barcode,label\n{both.obs_names[400]},A\n", "joined.csv"),
    ):
        assert np.flatnonzero(read_labels(both, source).notna()).tolist() == [400]
    for source in (write(listed), write(drawn, "a.geojson")):
        with pytest.raises(zn.InputError, match="any of the slices 'S1', 'S10'"):
            read_labels(both, source)
    with pytest.raises(zn.InputError, match="slice 'S2'"):
        read_labels(both, {"S2": write(listed)})


def test_a_column(grid):
    grid.obs["numbers"] = np.r_[1, 2, np.full(398, np.nan)]
    grid.obs["words"] = ["A ", "A", "nan", *[""] * 397]
    assert sizes(read_labels(grid, "numbers")) == {"1": 1, "2": 1}
    assert sizes(read_labels(grid, "words")) == {"A": 2}
    with pytest.raises(zn.InputError, match=r"neither a file.*'numbers', 'words'"):
        read_labels(grid, "strokes")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("Barcode,label\nAAAC-1,A\n", "a.csv", "0 of the 1 ids.*'AAAC-1'"),
        ("Barcode,Graph-based,K-means\nx0y0-1,1,2\n", "a.csv", "several columns"),
        ("Barcode,label\nx0y0-1,A\nx0y0-1,B\n", "a.csv", "more than one label"),
        ("sample,barcode,label\nS1,x0y0-1,A\nS2,x0y1-1,B\n", "a.csv", "slices 'S1', 'S2'"),
        ("Barcode,label\nx0y0-1,\n", "a.csv", "name no spot"),
        ("Barcode,label\n", "a.csv", "no rows"),
        ("", "a.csv", "is empty"),
        ("X,Y\n0,0\n10,\n0,10\n", "a.csv", "y of row 2 is missing"),
        ('{"type": "Feature', "a.geojson", "could not be read"),
        ([1], "a.geojson", "could not be read"),
        (feature("A", "Polygon", [[1, 2]]), "a.geojson", "could not be read"),
        (feature(None, "Point", [5, 5]), "a.geojson", "no named shapes"),
    ],
)
def test_bad_files_are_refused(grid, write, content, name, message):
    with pytest.raises(zn.InputError, match=message):
        read_labels(grid, write(content, name))


def test_real_strokes_lie_in_their_layers(real_data):
    adata = anndata.read_h5ad(real_data / "dlpfc_151507.h5ad")
    path = real_data / "strokes" / "dlpfc_151507.csv"
    labels = read_labels(adata, path).dropna()
    assert len(labels) == len(pd.read_csv(path))
    assert (labels.astype(str) == adata.obs["truth"][labels.index]).mean() > 0.9


@pytest.mark.parametrize("text", ["A,one\nB,two\n", "barcode,x,y,Ann\nA-1,1,2,one\nB-1,3,4,two\n"])
def test_labels_without_a_header_and_suffix_or_beside_coordinates(tmp_path, text):
    adata = anndata.AnnData(obs=pd.DataFrame(index=["A-1", "B-1"]), obsm={"spatial": np.eye(2)})
    (tmp_path / "a.csv").write_text(text)
    assert list(read_labels(adata, tmp_path / "a.csv")) == ["one", "two"]
