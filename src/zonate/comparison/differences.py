"""Which genes differ between groups within each domain."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from zonate.arrays import Bools, Float64, Ints
from zonate.comparison.design import Design
from zonate.comparison.moderated_t import moderated_t
from zonate.comparison.voom import (
    centred_sizes,
    comparable,
    log_cpm,
    tmm_sizes,
    voom_weights,
    well_expressed,
)
from zonate.counts.summary import Kind
from zonate.errors import InputError
from zonate.fdr import benjamini_hochberg
from zonate.runtime.parallel import map_threads
from zonate.runtime.progress import track

FEWEST_SPOTS = 10
# Four donors can be paired off in only three ways, so any hidden factor often follows the groups.
_FEWEST_SAMPLES = 5
_GENES_KEPT = 25
_MANY_GENES = 5
_TEST_COLUMNS = {
    **dict.fromkeys(("domain", "group", "gene"), "i4"),
    **dict.fromkeys(("log2_fold_change", "mean_expression", "score"), "f4"),
    **dict.fromkeys(("pval", "qval"), "f8"),
}
_VALUE_COLUMNS = {"domain": "i4", "gene": "i4", "sample": "i4", "expression": "f4"}


@dataclass(frozen=True)
class Differences:
    """Tables that hold domains, groups, genes and samples as numbers."""

    tests: pd.DataFrame
    values: pd.DataFrame  # each sample's expression of the best genes


def compare_genes(sums: Float64, n_spots: Ints, kind: Kind, design: Design) -> Differences:
    """From samples x domains x genes: sums of counts, or else of log-normalised values."""
    n_domains = sums.shape[1]
    tasks = ((d, sums[:, d].T, n_spots[:, d], kind, design) for d in range(n_domains))
    found = list(track(map_threads(_compare_domain, tasks), "Comparing groups", n_domains))
    tests = [test for domain_tests, _ in found for test in domain_tests]
    _guard_lone_discoveries(tests)
    values = [values for _, values in found if values is not None]
    return Differences(_joined(tests, _TEST_COLUMNS), _joined(values, _VALUE_COLUMNS))


def _guard_lone_discoveries(tests: list[pd.DataFrame]) -> None:
    """Among many domains, some would have a significant gene or two by chance alone.

    So a list that short must also stand an adjustment over all the lists. A list's least q-value
    is Simes's p-value for "no gene differs here".
    """
    adjusted = benjamini_hochberg(np.array([test["qval"].iloc[0] for test in tests]))
    for test, least in zip(tests, adjusted, strict=True):
        enough = test["qval"].iloc[_MANY_GENES - 1] if len(test) >= _MANY_GENES else 1
        test["qval"] = np.maximum(test["qval"].to_numpy(), min(least, enough))


def _compare_domain(
    domain: int, sums: Float64, n_spots: Ints, kind: Kind, design: Design
) -> tuple[list[pd.DataFrame], pd.DataFrame | None]:
    usable = (n_spots >= FEWEST_SPOTS) & sums.any(axis=0)
    try:
        models = design.models(usable)
    except InputError:  # the donors that have this domain are too few for the covariates
        models = []
    if not models or usable.sum() < min(_FEWEST_SAMPLES, len(usable)):
        return [], None
    samples = np.unique(np.concatenate([model.samples for model in models]))
    genes = np.flatnonzero(_testable(sums[:, samples], kind, design.groups[samples]))
    if not len(genes):
        return [], None
    sums, tests = sums[genes], []
    if kind == "counts":
        sizes = np.ones(len(n_spots))
        sizes[samples] = tmm_sizes(sums[:, samples])
        for model in models:
            sizes = centred_sizes(sums, sizes, model)
        values = log_cpm(sums, sizes)
    else:
        values = sums / np.maximum(n_spots, 1) / (1 if kind == "scaled" else np.log(2))
    for model in models:
        own, groups = model.samples, design.groups[model.samples]
        weights = (
            voom_weights(values[:, own], sizes[own], model.matrix) if kind == "counts" else None
        )
        test = moderated_t(values[:, own], model, weights, trend=weights is None)
        for i, group in enumerate(model.groups):
            columns = {
                "group": group,
                # Centred values have no ratio.
                "log2_fold_change": np.nan if kind == "scaled" else test.effect[:, i],
                "mean_expression": values[:, own].mean(axis=1),
                "score": test.score[:, i],
                "pval": test.pval[:, i],
            }
            table = pd.DataFrame(columns)
            if kind == "counts":
                table = table[comparable(sums[:, own], sizes[own], groups == 0, groups == group)]
            if len(table):
                table = table.sort_values("pval", kind="stable")
                tests.append(table.assign(qval=benjamini_hochberg(table["pval"].to_numpy())))
    if not tests:
        return [], None
    best = np.unique(np.concatenate([test.index[:_GENES_KEPT] for test in tests]))
    kept = {
        "domain": domain,
        "gene": np.repeat(genes[best], len(samples)),
        "sample": np.tile(samples, len(best)),
        "expression": values[best][:, samples].ravel(),
    }
    return [t.assign(domain=domain, gene=genes[t.index]) for t in tests], pd.DataFrame(kept)


def _testable(sums: Float64, kind: Kind, groups: Ints) -> Bools:
    smallest = int(np.unique(groups, return_counts=True)[1].min())
    # In a large study, a gene need not show in every donor of a group (as in edgeR).
    needed = round(min(smallest, 10 + 0.7 * (smallest - 10)))
    return well_expressed(sums, needed) if kind == "counts" else (sums != 0).sum(axis=1) >= needed


def _joined(tables: list[pd.DataFrame], types: dict[str, str]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=list(types))
    return table[list(types)].astype(types)
