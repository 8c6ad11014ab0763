"""The first release of format 2 wrote format2/, from simulated tissue. Never make it again."""

from pathlib import Path

import anndata
import pandas as pd
import pytest

import zonate as zn

HERE = Path(__file__).parent


@pytest.mark.parametrize("model", ["levels", "guided", "aligned", "sece"])
def test_a_model_keeps_the_labels_of_its_finest_level(model):
    """The models were fitted on the first two slices."""
    adata = anndata.read_h5ad(HERE / "format1" / "three_slices.h5ad")
    zn.DomainModel.load(HERE / "format2" / f"{model}.zonate").predict(adata)
    finest = adata.uns["domain"].get("level_keys", ["domain"])[-1]
    stored = pd.read_csv(HERE / "format2" / "labels.csv", dtype=str)[model]
    assert (adata.obs[finest].to_numpy(str) == stored).mean() >= 0.99
