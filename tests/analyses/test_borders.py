import anndata
import numpy as np
import pytest

import zonate as zn


def contacts(adata, **options):
    zn.tl.borders(adata, **options)
    table = adata.uns["domain"]["borders"]
    return {a + b: n for a, b, n in table[["domain", "neighbor", "contacts"]].to_numpy() if a < b}


def test_stripes_touch_their_neighbours_only(stripes):
    assert contacts(stripes) == {"ab": 20, "bc": 20, "cd": 20}
    x = stripes.obsm["spatial"][:, 0]
    expected = np.abs(x[:, None] - [9.5, 19.5, 29.5]).min(axis=1)
    np.testing.assert_allclose(stripes.obs["domain_border_distance"], expected)


def test_a_thin_domain_keeps_its_neighbours_apart(stripes):
    stripes.obs.loc[stripes.obsm["spatial"][:, 0] > 10, "domain"] = "c"
    assert contacts(stripes) == {"ab": 20, "bc": 20}


def test_gaps_and_slices_are_no_borders(stripes):
    stripes.obsm["spatial"][stripes.obs["domain"] == "d", 0] += 5
    stripes.obs["part"] = stripes.obs["domain"] == "a"
    assert contacts(stripes, library_key="part") == {"bc": 20}
    missing = stripes.obs["domain_border_distance"].isna()
    assert (missing == stripes.obs["domain"].isin(["a", "d"])).all()


@pytest.mark.filterwarnings("ignore:Observation names")
def test_three_dimensions_and_missing_labels(stripes):
    block = anndata.concat([stripes] * 3)
    block.obsm["spatial"] = np.column_stack([block.obsm["spatial"], np.repeat([0, 1, 2], 800)])
    block.obs["domain"] = block.obs["domain"].cat.remove_categories("d")
    assert contacts(block) == {"ab": 60, "bc": 60}
