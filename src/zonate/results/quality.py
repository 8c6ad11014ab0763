"""The filter that leaves spots out of later results."""

import numpy as np
from anndata import AnnData

from zonate.errors import InputError, Option, check_number
from zonate.inputs import find_expression
from zonate.results.ledger import write_result


def filter_spots(adata: AnnData, min_counts: float, *, layer: str | None = None) -> None:
    """Write `obs["passes_qc"]`, which every later tool honours."""
    check_number("min_counts", min_counts, 0)
    _, summary, source = find_expression(adata, layer, everywhere=True)
    option = Option("min_counts", bare=True)
    if summary.kind in ("log", "scaled"):
        raise InputError(
            option, f" needs counts, and {source} has none; name them with ", Option("layer"), "."
        )
    passes = summary.spot_totals >= min_counts
    if not passes.any():
        raise InputError(
            option,
            f" is {min_counts:g}, which no spot reaches; the median is "
            f"{np.median(summary.spot_totals):,.0f}. Give a lower one.",
        )
    write_result(adata, "qc_filter", "qc", obs={"passes_qc": passes})
