import numpy as np
import pandas as pd
import pytest

from zonate import InputError
from zonate.inputs import find_positions


def test_a_data_frame_is_read_by_its_column_names(tissue):
    x, y = (expected := tissue.obsm["spatial"]).T
    tissue.obsm["spatial"] = pd.DataFrame({"area": 1, "Y": y, "X": x}, tissue.obs_names)
    np.testing.assert_array_equal(find_positions(tissue), expected)


@pytest.mark.parametrize(
    "columns",
    [
        ["x_centroid", "y_centroid"],
        ["imagecol", "imagerow"],
        ["pxl_col_in_fullres", "pxl_row_in_fullres"],
        ["X", "Y", "Z"],
    ],
)
def test_the_usual_obs_columns_serve(tissue, columns):
    expected = np.c_[tissue.obsm.pop("spatial"), np.arange(1500)][:, : len(columns)]
    tissue.obs[columns] = expected
    np.testing.assert_array_equal(find_positions(tissue), expected)


@pytest.mark.parametrize("home", ["spatial_fov", "global", "obs"])
def test_stacked_fields_of_view_give_way_to_the_whole_slide(tissue, home, caplog):
    slide = tissue.obsm["spatial"] - tissue.obsm["spatial"].min(axis=0)
    field, tissue.obsm["spatial"] = np.divmod(slide, slide.max() / 2.9)
    tissue.obs["fov"] = field @ [3, 1]
    if home == "obs":
        tissue.obs[["CenterX_global_px", "CenterY_global_px"]] = slide
    else:
        tissue.obsm[home] = slide
    np.testing.assert_array_equal(find_positions(tissue), slide)
    assert "whole slide" in caplog.text
    tissue.obsm["spatial"] = in_microns = slide * 0.12
    np.testing.assert_array_equal(find_positions(tissue), in_microns)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ones((1500, 2)), "one position"),
        (np.ones((1500, 4)), "2 or 3 columns"),
        (np.full((1500, 2), np.nan), "missing or infinite"),
        (np.full((1500, 2), "a"), "not numbers"),
    ],
)
def test_unusable_positions_are_refused(tissue, values, message):
    tissue.obsm["spatial"] = values
    with pytest.raises(InputError, match=message):
        find_positions(tissue)


def test_an_embedding_is_not_taken_for_positions(tissue):
    tissue.obsm = {"X_spatial": np.ones((1500, 20))}
    with pytest.raises(InputError, match="No positions were found"):
        find_positions(tissue)
