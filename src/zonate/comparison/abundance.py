"""Whether each domain takes up another share of the tissue in one group than in another."""

import numpy as np
import pandas as pd

from zonate.arrays import Float64, Ints
from zonate.comparison.design import Model
from zonate.comparison.moderated_t import moderated_t
from zonate.fdr import benjamini_hochberg

# Added before the logarithm. It is a share and not a count, so that a donor weighs the same
# however much of their tissue was measured.
_SMALL_SHARE = 1e-3


def compare_abundance(shares: Float64, groups: Ints, models: list[Model]) -> pd.DataFrame:
    """From samples x domains. A row for each domain that has spots, and each group."""
    domains, parts = np.flatnonzero(shares.any(axis=0)), []
    for model in models:
        own = shares[model.samples][:, domains].T
        test = moderated_t(np.log2(own + _SMALL_SHARE), model)
        for i, group in enumerate(model.groups):
            columns = {
                "domain": domains,
                "group": group,
                "log2_fold_change": test.effect[:, i],
                "share_group": own[:, groups[model.samples] == group].mean(axis=1),
                "share_reference": own[:, groups[model.samples] == 0].mean(axis=1),
                "score": test.score[:, i],
                "pval": test.pval[:, i],
            }
            parts.append(pd.DataFrame(columns))
    table = pd.concat(parts).sort_values(["domain", "group"], ignore_index=True)
    return table.assign(qval=benjamini_hochberg(table["pval"].to_numpy()))
