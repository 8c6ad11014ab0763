"""The options with which a stored fit is made again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zonate.model import DomainModel


def fit_options(record: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The options of the fit that `record` describes, where `given` has none."""
    options = {name: record[name] for name in ("method", "batch_key") if name in record}
    if "method" in record and given.get("method", record["method"]) == record["method"]:
        known = DomainModel(method=record["method"]).settings
        # `params` also holds the smoothing that was chosen, and a part needs its own.
        used = {name: v for name, v in record["params"].items() if name != "smoothing"}
        for name, value in {**used, **record.get("settings", {})}.items():
            if name == "rng" or hasattr(known, name):
                options[name] = value
    # A file gives NumPy's scalars back, where the settings want Python's.
    return {name: np.asarray(value).tolist() for name, value in options.items()} | given
