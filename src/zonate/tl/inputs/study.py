"""Check that a study's groups can be compared."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Bools
from zonate.comparison.design import Design, Model
from zonate.errors import InputError, Option, listing, notify
from zonate.inputs.replicates import Samples, find_covariates, find_samples, shared_donors

_CONTROL = re.compile(
    r"control|ctrl|healthy|normal|wt$|wild.?type|untreated|vehicle|sham|baseline|non[ _-]", re.I
)


@dataclass(frozen=True)
class Study:
    samples: Samples
    donors: pd.Categorical  # of each sample
    groups: pd.Categorical  # of each sample; the reference is the first category
    design: Design
    models: list[Model]  # for all the samples


def find_study(
    adata: AnnData,
    kept: Bools,
    replicate_key: str | None,
    group_key: str,
    reference: str | int | None,
    covariates: Iterable[str] | None,
) -> Study:
    """The design among the `kept` spots. Refuses one that cannot be estimated."""
    samples = find_samples(adata, kept, replicate_key, group_key)
    donors = samples.categories(adata.obs[samples.replicate_key])
    groups = _reference_first(samples.categories(adata.obs[group_key]), group_key, reference)
    _check_replicates(adata, samples, groups, group_key)
    terms = find_covariates(adata, samples, covariates or ())
    design = Design(groups.codes, donors.codes, list(groups.categories), terms)
    return Study(samples, donors, groups, design, design.models(np.ones(len(samples), bool)))


def _reference_first(
    groups: pd.Categorical, group_key: str, reference: str | int | None
) -> pd.Categorical:
    names = list(groups.categories)
    if len(names) < 2:
        raise InputError(f"obs[{group_key!r}] has only the group {listing(names)}; two are needed.")
    if reference is None:
        reference = next(filter(_CONTROL.match, names), names[0])
        notify(f"Groups are compared with {reference!r}; choose with ", Option("reference"), ".")
    if (first := str(reference)) not in names:
        raise InputError(
            f"obs[{group_key!r}] has no group {first!r}; set ",
            Option("reference", bare=True),
            f" to one of {listing(names, 20)}.",
        )
    return groups.reorder_categories([first, *(name for name in names if name != first)])


def _check_replicates(
    adata: AnnData, samples: Samples, groups: pd.Categorical, group_key: str
) -> None:
    if len(alone := groups.categories[np.bincount(groups.codes) < 2]):
        raise InputError(
            f"The group {listing(alone)} has only one replicate in obs[{samples.replicate_key!r}], "
            "so its difference cannot be told from that between any two donors. Each group needs "
            f"two donors or more: add donors, or leave the group empty in obs[{group_key!r}]."
        )
    if column := shared_donors(adata, samples, group_key):
        notify(
            f"Several replicates in obs[{samples.replicate_key!r}] share one {column!r}. If they "
            "are sections of one donor, the p-values are too small: use ",
            Option("replicate_key", column),
            ".",
        )
