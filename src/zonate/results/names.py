"""Which names a result may take, and where a user's field goes when its name is needed."""

from collections.abc import Collection, Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import InputError, Option
from zonate.inputs.sections import is_slice_column
from zonate.results.entry import Entry
from zonate.results.fields import Field, get, put, spelled

_RESERVED = ("zonate", "zonate_results", "spatial")
_PLACE_OF_OPTION = {"library_key": "obs", "batch_key": "obs", "spatial_key": "obsm"}


def check_key(key: object, *inputs: str | None) -> None:
    """Refuse a name that cannot be stored, or that would replace one of the `inputs`."""
    option = Option("key_added", bare=True)
    if not isinstance(key, str) or not key or "/" in key:
        raise InputError(option, f" is {key!r}; give a name without '/'.")
    if key in (*_RESERVED, "spatial_genes", *inputs):
        raise InputError(option, f" is {key!r}, which would replace an input; give another name.")


def check_free(
    adata: AnnData, field: Field, tool: str, inputs: Collection[Field], ledger: Mapping[str, Entry]
) -> None:
    """Refuse a field that the tool read, that the tissue needs, or that another tool wrote."""
    if len(field) == 3 and not isinstance(adata.uns.get(field[1], {}), Mapping):
        raise InputError(
            f"{spelled(field[:2])} is not a dictionary, so it cannot hold results; rename it."
        )
    if get(adata, field) is None:
        return
    owners = [entry.tool for entry in ledger.values() if field in entry.writes]
    if field in inputs or (not owners and field in _layout_fields(adata)):
        held = "is an input"
    elif owners and tool not in owners:
        held = f"holds the result of tl.{owners[0]}"
    elif not owners and len(field) == 3:
        held = "holds something else"
    else:
        return
    raise InputError(
        f"{spelled(field)} {held}, which tl.{tool} would replace; give another ",
        Option("key_added", bare=True),
        ".",
    )


def _layout_fields(adata: AnnData) -> Iterator[Field]:
    """Where positions and slices are looked for, so that moving them would change later results."""
    yield from (("obs", name) for name in adata.obs if is_slice_column(name))
    yield from (("uns", name) for name in _RESERVED)
    yield "obsm", "spatial"
    for key in adata.uns:
        for option, place in _PLACE_OF_OPTION.items():
            if isinstance(name := get(adata, ("uns", key, option)), str):
                yield place, name


def set_aside(adata: AnnData, field: Field, new: Any) -> Field | None:
    """Copy what `field` holds to `original_NAME`, unless it is `new` already. Returns where."""
    place, name = field[:2]
    old = get(adata, field)
    if old is None or _same_column(old, new):
        return None
    names = (f"original_{name}" + f"_{n}" * (n > 1) for n in count(1))
    free = next(name for name in names if name not in getattr(adata, place))
    put(adata, (place, free), old)
    if place == "obs" and f"{name}_colors" in adata.uns:
        adata.uns[f"{free}_colors"] = adata.uns.pop(f"{name}_colors")
    return place, free


def _same_column(old: Any, new: Any) -> bool:
    if not isinstance(old, pd.Series):
        return False
    new = pd.Series(new, old.index)
    if old.dtype.kind in "biuf" and new.dtype.kind in "biuf":
        was, now = (column.to_numpy(np.float64, na_value=np.nan) for column in (old, new))
        return bool(np.allclose(was, now, rtol=1e-6, atol=0, equal_nan=True))
    return old.equals(new)
