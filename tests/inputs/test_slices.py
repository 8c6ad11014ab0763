import numpy as np
import pytest
from anndata import AnnData

from zonate import InputError
from zonate.inputs import find_slices, stacking
from zonate.inputs.slices import find_fields

N = 6000
POSITIONS = np.random.default_rng(0).random((N, 2))


def spots(**columns):
    return AnnData(obs=columns)


@pytest.mark.parametrize("column", ["library_id", "batch", "fov"])
def test_stacked_groups_become_slices_with_a_notice(column, caplog):
    codes, names, key = find_slices(spots(**{column: np.arange(N) % 3}), POSITIONS, None)
    assert (names, key) == (["0", "1", "2"], column) and (codes == np.arange(N) % 3).all()
    assert "on top of each other" in caplog.text


def test_small_fields_side_by_side_are_one_tissue_even_when_sampled(monkeypatch):
    monkeypatch.setattr(stacking, "_SAMPLE_SPOTS", 2000)
    fields = np.floor(POSITIONS * 12) @ [12, 1]
    assert find_slices(spots(fov=fields), POSITIONS, None)[2] is None


def test_two_stacked_samples_among_many_are_noticed():
    sample = np.arange(N) % 10
    positions = POSITIONS + 2 * np.maximum(sample, 1)[:, None]
    assert find_slices(spots(sample=sample), positions, None)[2] == "sample"


def test_sections_within_samples_are_not_merged():
    sample, section = np.arange(N) % 2, np.arange(N) % 6
    assert find_slices(spots(sample=sample, section=section), POSITIONS, None)[2] == "section"
    with pytest.raises(InputError, match="no one column tells them apart"):
        find_slices(spots(sample=sample, section=section // 2), POSITIONS, None)


def test_a_chosen_column_may_not_merge_stacked_inputs():
    adata = spots(sample=np.arange(N) % 4, animal=np.arange(N) % 2)
    adata.uns["zonate"] = {"library_key": "sample"}
    with pytest.raises(InputError, match="gives one name to slices"):
        find_slices(adata, POSITIONS, "animal")
    apart = POSITIONS + 2 * (np.arange(N) % 4)[:, None]
    assert find_slices(adata, apart, "animal")[1] == ["0", "1"]


@pytest.mark.parametrize(("key", "message"), [("nope", "no column"), ("part", "no slice for 1")])
def test_a_bad_column_is_refused(key, message):
    with pytest.raises(InputError, match=message):
        find_slices(spots(part=np.r_[np.nan, np.ones(N - 1)]), POSITIONS, key)


def test_fields_of_view_are_found_by_name():
    assert find_fields(spots(Field_of_View=["b", "a", "b"])).tolist() == [0, 1, 0]
    assert find_fields(spots(tile_area=[1, 2, 3])) is None
