"""Spots off the tissue or without a position keep their rows and take no part."""

import numpy as np
import pandas as pd
import pytest

import zonate as zn
from zonate.inputs import find_expression, read_tissue

OFF = np.arange(1500) % 30 == 0


@pytest.mark.parametrize(
    "flags", [(~OFF).astype(int), ~OFF, pd.Categorical(np.where(OFF, "FALSE", None))]
)
def test_spots_off_the_tissue_read_as_empty(tissue, flags, caplog):
    tissue.obs["In_Tissue"] = flags
    before = tissue.X.copy()
    found = read_tissue(tissue)[0]
    np.testing.assert_array_equal(found.occupied, np.flatnonzero(~OFF))
    part = found.counts.select(np.arange(25, 95), np.array([5, 2])).load().toarray()
    np.testing.assert_array_equal(part, (before.toarray() * ~OFF[:, None])[25:95, [5, 2]])
    assert "50 spots that lie off the tissue" in caplog.text and (before != tissue.X).nnz == 0
    assert find_expression(tissue, None, everywhere=True)[1].spot_genes.all()


@pytest.mark.parametrize("cause", ["in_tissue", "position"])
def test_results_are_those_of_the_other_spots_alone(tissue, cause):
    alone = tissue[~OFF].copy()
    if cause == "in_tissue":
        tissue.obs["in_tissue"] = (~OFF).astype(int)
    else:
        tissue.obsm["spatial"][OFF, 1] = np.nan
    whole = zn.read(tissue)
    for adata in (whole, alone):
        zn.tl.domains(adata, n_domains=4)
    np.testing.assert_array_equal(whole.obs["domain"].isna(), OFF)
    assert zn.metrics.ari(whole.obs["domain"][~OFF], alone.obs["domain"]) > 0.95
    assert np.isnan(whole.obsm["spatial"]).any() == (cause == "position")


def test_only_spots_off_the_tissue_may_lack_positions_in_numbers(tissue):
    tissue.obsm["spatial"][:200] = np.nan
    with pytest.raises(zn.InputError, match="coordinates for 200 spots"):
        read_tissue(tissue)
    tissue.obs["in_tissue"] = np.arange(1500) >= 200
    assert len(read_tissue(tissue)[0].occupied) == 1300
    tissue.obs["in_tissue"] = 0
    with pytest.raises(zn.InputError, match="No spot is left"):
        read_tissue(tissue)
