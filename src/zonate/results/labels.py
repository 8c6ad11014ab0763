"""Read domain labels from an AnnData object, and keep what is derived from them in step."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate._version import __version__
from zonate.arrays import Bools, Floats, Ints
from zonate.errors import InputError, Option, listing
from zonate.inputs.positions import find_positions
from zonate.inputs.slices import find_slices
from zonate.inputs.tissue import check_anndata
from zonate.results.colors import palette
from zonate.results.entry import table_result
from zonate.results.fields import Field, label_checksum, label_codes
from zonate.results.ledger import DomainNames, Values, is_current, read_ledger, write_result

MAX_LABELS = 2000

Names = str | int | Iterable[str | int]


@dataclass(frozen=True)
class Labels:
    key: str
    codes: Ints  # each spot's index into `names`, or -1
    names: list[str]

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    @property
    def checksum(self) -> int:
        return label_checksum(self.codes, self.names)

    def choose(self, chosen: Names | None) -> Bools:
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

    def named(self, mask: Bools) -> DomainNames:
        return DomainNames(self.names[i] for i in np.flatnonzero(mask))

    def column(self, codes: Ints) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, self.names)


def find_labels(adata: AnnData, key: str) -> Labels:
    check_anndata(adata)
    if key not in adata.obs:
        raise InputError(
            f"obs has no column {key!r} (it has {listing(adata.obs.columns)}); "
            "run tl.domains first, or name the labels with ",
            Option("key"),
            ".",
        )
    column = pd.Categorical(adata.obs[key])
    if column.isna().all() or len(column.categories) > MAX_LABELS:
        raise InputError(
            f"obs[{key!r}] has {adata.obs[key].nunique():,} different values; "
            f"give a column with 1 to {MAX_LABELS:,} labels."
        )
    return Labels(key, *label_codes(adata.obs[key]))


def label_colors(adata: AnnData, labels: Labels) -> list[str]:
    """The stored colours as #rrggbb, or Zonate's own if too few are stored."""
    stored = adata.uns.get(f"{labels.key}_colors", ())
    if len(stored) < len(labels.names):
        return palette(len(labels.names))
    return [_as_hex(color) for color in stored[: len(labels.names)]]


def _as_hex(color: Any) -> str:
    if isinstance(color, str) and re.fullmatch("#[0-9a-f]{6}", color):
        return str(color)
    from matplotlib.colors import to_hex  # slow to import, and seldom needed

    return to_hex(color)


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
) -> tuple[Floats, Ints, list[str], str | None]:
    """Positions, then what `find_slices` gives, by default as they were when `key` was made."""
    check_anndata(adata)
    spatial_key = recorded_option(adata, key, "spatial_key", spatial_key) or "spatial"
    positions = find_positions(adata, spatial_key)
    library_key = recorded_option(adata, key, "library_key", library_key)
    return positions, *find_slices(adata, positions, library_key)


def store_tables(
    adata: AnnData,
    labels: Labels,
    tool: str,
    tables: Mapping[str, pd.DataFrame],
    options: Mapping[str, Any],
    *,
    obs: Values = None,
    reads: Iterable[Field] = (),
) -> None:
    """Keep a tool's tables, and any columns that go with them, as one result about `labels`.

    The tables go in `uns[key]`. A refit removes them, a rename is followed in their `domain` and
    `neighbor` columns, and any other edit calls `tl.{tool}(adata, key=key, **options)` again.
    Give options that list domains as `Labels.named` returns them. `reads` are further fields that
    the tables describe, such as another column of labels.
    """
    key = labels.key
    if "analyses" in tables:
        raise InputError("A table cannot be called 'analyses'; give another name.")
    options = {option: value for option, value in options.items() if value is not None}
    write_result(
        adata,
        table_result(key, next(iter(tables))),
        tool,
        obs=obs,
        tables={(key, name): table for name, table in tables.items()},
        reads=[("obs", key), *reads],
        options={"key": key, **options},
    )
    # A mapping's keys are the user's text, which an .h5ad file may not be able to hold.
    params = {
        option: list(value) if isinstance(value, list | tuple) else value
        for option, value in options.items()
        if not isinstance(value, Mapping)
    }
    run = {"tool": tool, "params": params, "labels": labels.checksum, "version": __version__}
    adata.uns[key]["analyses"] = {**analyses(adata, key), **dict.fromkeys(tables, run)}
    if f"{key}_colors" not in adata.uns:
        adata.uns[f"{key}_colors"] = palette(len(labels.names))


def store_table(
    adata: AnnData, labels: Labels, name: str, table: pd.DataFrame, tool: str, **options: Any
) -> None:
    """`store_tables` for a tool that writes one table and nothing else."""
    store_tables(adata, labels, tool, {name: table}, options)


def analyses(adata: AnnData, key: str) -> Mapping[str, Any]:
    """For each table in `uns[key]`: the tool that made it, and with which options."""
    return fit_record(adata, key).get("analyses", {})


def current_table(adata: AnnData, labels: Labels, name: str) -> pd.DataFrame | None:
    """A stored table, unless the spots, the labels or its other inputs have changed since."""
    field = "uns", labels.key, name
    owners = [result for result, entry in read_ledger(adata).items() if field in entry.writes]
    current = owners and is_current(adata, owners[0])
    return fit_record(adata, labels.key).get(name) if current else None


def required_table(adata: AnnData, labels: Labels, name: str, tool: str) -> pd.DataFrame:
    if (table := current_table(adata, labels, name)) is None:
        raise InputError(
            f"uns[{labels.key!r}] has no {name!r} for these spots and labels; run tl.{tool} first."
        )
    return table
