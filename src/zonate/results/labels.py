"""Read domain labels from an AnnData object, and keep what is derived from them in step."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted

from zonate._version import __version__
from zonate.errors import InputError, listing
from zonate.inputs.positions import find_positions
from zonate.inputs.slices import find_slices
from zonate.inputs.tissue import check_anndata
from zonate.results.colors import palette

MAX_LABELS = 2000

Names = str | int | Iterable[str | int]


@dataclass(frozen=True)
class Labels:
    key: str
    codes: np.ndarray  # each spot's index into `names`, or -1
    names: list[str]

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.codes.tobytes(), zlib.crc32("\0".join(self.names).encode()))

    def choose(self, chosen: Names | None) -> np.ndarray:
        """A mask over the domains, from one name or several. None is all that have spots."""
        present = self.sizes > 0
        if chosen is None:
            return present
        several = isinstance(chosen, Iterable) and not isinstance(chosen, str)
        wanted = [str(name) for name in (chosen if several else [chosen])]  # type: ignore
        unknown = [name for name in wanted if name not in self.named(present)]
        if unknown or not wanted:
            raise InputError(
                f"obs[{self.key!r}] has no domain {listing(unknown)}; "
                f"choose from {listing(self.named(present), 20)}."
            )
        return np.array([name in wanted for name in self.names])

    def named(self, mask: np.ndarray) -> list[str]:
        return [self.names[i] for i in np.flatnonzero(mask)]

    def column(self, codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, self.names)


def find_labels(adata: AnnData, key: str) -> Labels:
    check_anndata(adata)
    if key not in adata.obs:
        raise InputError(
            f"obs has no column {key!r} (it has {listing(adata.obs.columns)}); "
            "run tl.domains first, or name the labels with key=."
        )
    column = pd.Categorical(adata.obs[key])
    if column.isna().all() or len(column.categories) > MAX_LABELS:
        raise InputError(
            f"obs[{key!r}] has {adata.obs[key].nunique():,} different values; "
            f"give a column with 1 to {MAX_LABELS:,} labels."
        )
    if not isinstance(adata.obs[key].dtype, pd.CategoricalDtype):
        # The order that scanpy and write_h5ad would give, so that colours stay with their labels.
        column = column.reorder_categories(natsorted(column.categories))
    return Labels(key, column.codes.astype(np.int32), [str(name) for name in column.categories])


def label_colors(adata: AnnData, labels: Labels) -> list[str]:
    """The stored colours as #rrggbb, or Zonate's own if too few are stored."""
    from matplotlib.colors import to_hex

    stored = adata.uns.get(f"{labels.key}_colors", ())
    if len(stored) < len(labels.names):
        return palette(len(labels.names))
    return [to_hex(color) for color in stored[: len(labels.names)]]


def fit_record(adata: AnnData, key: str) -> Mapping[str, Any]:
    """What `uns` says about how `key` was made. Empty for a user's own labels."""
    record = adata.uns.get(key)
    return record if isinstance(record, Mapping) else {}


def recorded_option(adata: AnnData, key: str, name: str, given: Any = None) -> Any:
    """`given`, or else the value with which the domains, or else the genes, were found."""
    record = fit_record(adata, key)
    if "spatial_key" not in record:
        record = fit_record(adata, "spatial_genes")
    return record.get(name) if given is None else given


def find_layout(
    adata: AnnData, key: str, spatial_key: str | None = None, library_key: str | None = None
) -> tuple[np.ndarray, np.ndarray, list[str], str | None]:
    """Positions, then what `find_slices` gives, by default as they were when `key` was made."""
    check_anndata(adata)
    spatial_key = recorded_option(adata, key, "spatial_key", spatial_key) or "spatial"
    positions = find_positions(adata, spatial_key)
    library_key = recorded_option(adata, key, "library_key", library_key)
    return positions, *find_slices(adata, positions, library_key)


def store_table(
    adata: AnnData, labels: Labels, name: str, table: pd.DataFrame, tool: str, **params: Any
) -> None:
    """Keep a tool's table inside `uns[key]`, so that a new fit under that key discards it."""
    key = labels.key
    if not isinstance(adata.uns.get(key, {}), Mapping):
        raise InputError(f"uns[{key!r}] is not a dictionary, so it cannot hold results; rename it.")
    record = dict(fit_record(adata, key))
    params = {option: value for option, value in params.items() if value is not None}
    run = {"tool": tool, "params": params, "labels": labels.checksum, "version": __version__}
    record["analyses"] = {**record.get("analyses", {}), name: run}
    adata.uns[key] = {**record, name: table}
    if f"{key}_colors" not in adata.uns:
        adata.uns[f"{key}_colors"] = palette(len(labels.names))


def analyses(adata: AnnData, key: str) -> Mapping[str, Any]:
    """For each table in `uns[key]`: the tool that made it, and with which options."""
    return fit_record(adata, key).get("analyses", {})


def current_table(adata: AnnData, labels: Labels, name: str) -> pd.DataFrame | None:
    """A stored table, unless spots or labels have changed since it was made."""
    run = analyses(adata, labels.key).get(name)
    current = run is not None and run["labels"] == labels.checksum
    return adata.uns[labels.key].get(name) if current else None


def required_table(adata: AnnData, labels: Labels, name: str, tool: str) -> pd.DataFrame:
    if (table := current_table(adata, labels, name)) is None:
        raise InputError(
            f"uns[{labels.key!r}] has no {name!r} for these spots and labels; run tl.{tool} first."
        )
    return table
