"""A column of the user's own labels, as people type it."""

import numpy as np
import pandas as pd

from zonate.errors import InputError
from zonate.inputs.words import NO_LABEL


def without_blanks(names: pd.Series) -> pd.Series:
    """Text, missing where it says that there is no label."""
    return names.astype(object).mask(names.str.lower().isin(NO_LABEL))


def clean_labels(column: pd.Series) -> pd.Series:
    found = pd.Categorical(column).remove_unused_categories()
    # Whole numbers with gaps between them are stored as floats.
    text = [f"{v:.15g}" if isinstance(v, float) else str(v).strip() for v in found.categories]
    codes, names = pd.factorize(without_blanks(pd.Series(text, dtype=object)))
    if len(names) == 0:
        raise InputError(f"obs[{column.name!r}] labels no spot; fill it in for some of them.")
    labels = pd.Categorical.from_codes(np.r_[codes, -1][found.codes], list(names))
    return pd.Series(labels, column.index, name=column.name)
