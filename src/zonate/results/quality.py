"""Read back what `tl.qc` wrote."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd
from anndata import AnnData


def qc_table(adata: AnnData, name: Literal["slices", "domains", "findings"]) -> pd.DataFrame | None:
    """One of the tables of `tl.qc`, or None if it has not been made."""
    record = adata.uns.get("qc")
    return record.get(name) if isinstance(record, Mapping) else None
