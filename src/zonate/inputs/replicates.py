"""Find a study's donors, its groups and its covariates in `obs`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Bools, Float64, Ints
from zonate.errors import InputError, Option, listing, notify

MAX_SAMPLES = 5000

_DONORS = "donor|patient|subject|individual|participant|animal|mouse|rat"
_BATCHES = "batch|slide|chip|run|lane|plate|site|cent(er|re)|cohort|litter|cage|pair"
_SUFFIX = "([ ._-]?(id|name|no|number))?"
_DONOR = re.compile(f"({_DONORS}){_SUFFIX}", re.IGNORECASE)
# Numbers in such a column are names: batch 3 is not three times batch 1.
_NUMBERED = re.compile(f"(.*[ ._-])?({_DONORS}|{_BATCHES}){_SUFFIX}", re.IGNORECASE)


@dataclass(frozen=True)
class Samples:
    """Sets of spots that count once each: a donor, or a donor within a group."""

    replicate_key: str
    codes: Ints  # each spot's sample, or -1
    first: Ints  # a spot of each sample

    def __len__(self) -> int:
        return len(self.first)

    def is_constant(self, column: pd.Series) -> bool:
        """Whether the column has one value in each sample."""
        for rows in (slice(None, None, len(column) // 1000 + 1), slice(None)):  # a quick look first
            codes, values = self.codes[rows], pd.factorize(column.iloc[rows])[0]
            one = np.zeros(len(self), values.dtype)
            one[codes[codes >= 0]] = values[codes >= 0]
            if ((one[codes] != values) & (codes >= 0)).any():
                return False
        return True

    def categories(self, column: pd.Series) -> pd.Categorical:
        """Each sample's value, as text."""
        values = pd.Categorical(column.iloc[self.first]).remove_unused_categories()
        # A column of whole numbers turns to floats where some are missing.
        return values.rename_categories(lambda v: str(v).removesuffix(".0" * isinstance(v, float)))


def find_samples(
    adata: AnnData, kept: Bools, replicate_key: str | None, group_key: str | None
) -> Samples:
    """The samples among the `kept` spots. Spots in no group are left out."""
    if group_key is not None:
        kept = kept & _is_filled(obs_column(adata, group_key, "the groups"))
    if not kept.any():
        raise InputError(f"No labelled spot has a group in obs[{group_key!r}]; fill it in.")
    donor_columns = [name for name in adata.obs if _DONOR.fullmatch(str(name))]
    donor_columns = [name for name in donor_columns if name != group_key]
    replicate_key = _only_donors(adata, donor_columns) if replicate_key is None else replicate_key
    if n_missing := int((kept & ~_is_filled(obs_column(adata, replicate_key, "donors"))).sum()):
        raise InputError(
            f"obs[{replicate_key!r}] names no donor for {n_missing:,} spots; fill in or drop them."
        )
    by = [name for name in dict.fromkeys([group_key, replicate_key]) if name is not None]
    codes = np.full(adata.n_obs, -1)
    codes[kept] = adata.obs[by][kept].reset_index(drop=True).groupby(by, observed=True).ngroup()
    n_samples = int(codes.max()) + 1
    if n_samples > min(MAX_SAMPLES, kept.sum() / 2):
        raise InputError(
            f"{listing(by)} in obs part the spots into {n_samples:,} samples; there may be "
            f"{MAX_SAMPLES:,}, of several spots each. Name the column of donors with ",
            Option("replicate_key"),
            ".",
        )
    first = np.zeros(n_samples, np.int64)
    first[codes[kept]] = np.flatnonzero(kept)
    return Samples(replicate_key, codes, first)


def shared_donors(adata: AnnData, samples: Samples, group_key: str) -> str | None:
    """A column by which two samples of one group come from the same donor."""
    for name in adata.obs:
        if _DONOR.fullmatch(str(name)) and name not in (group_key, samples.replicate_key):
            rows = adata.obs[[name, group_key]].iloc[samples.first].dropna()
            if rows.duplicated().any() and samples.is_constant(adata.obs[name]):
                return name
    return None


def find_covariates(adata: AnnData, samples: Samples, names: Iterable[str]) -> dict[str, Float64]:
    """Samples x columns for each covariate: quantities as they are, the rest as classes."""
    found = {}
    for name in names:
        column = obs_column(adata, name, "a covariate")
        if not samples.is_constant(column):
            raise InputError(
                f"obs[{name!r}] varies within one {samples.replicate_key!r}, whose spots are added "
                "up. Give each donor one value in each group, or leave it out of ",
                Option("covariates", bare=True),
                ".",
            )
        values = column.iloc[samples.first]
        if not (filled := _is_filled(values)).all():
            donors = adata.obs[samples.replicate_key].iloc[samples.first[~filled]].unique()
            raise InputError(f"obs[{name!r}] is missing for {listing(donors)}; fill it in.")
        if (
            values.dtype.kind in "iuf"
            and name != samples.replicate_key
            and not _NUMBERED.fullmatch(name)
        ):
            numbers = values.to_numpy(np.float64)[:, None]
            found[name] = (numbers - numbers.mean()) / (np.ptp(numbers) or 1)
        else:
            found[name] = pd.get_dummies(samples.categories(column)).to_numpy(np.float64)
    return found


def obs_column(adata: AnnData, name: str, role: str) -> pd.Series:
    if not isinstance(name, str) or name not in adata.obs:
        raise InputError(
            f"obs has no column {name!r} for {role}; it has {listing(adata.obs.columns, 20)}."
        )
    return adata.obs[name]


def _is_filled(column: pd.Series) -> Bools:
    return (column.notna() & ~column.isin(["", np.inf, -np.inf])).to_numpy()


def _only_donors(adata: AnnData, columns: list[str]) -> str:
    """Slices are never taken for donors unasked: sections of one donor would count as several."""
    if len({pd.factorize(adata.obs[name])[0].tobytes() for name in columns}) == 1:
        notify(f"Each value of obs[{columns[0]!r}] is taken as one donor.")
        return columns[0]
    raise InputError(
        "Name the column of donors or animals with ",
        Option("replicate_key"),
        f"; obs has {listing(columns or adata.obs.columns, 20)}. The column of slices will do only "
        "if each slice comes from a different donor.",
    )
