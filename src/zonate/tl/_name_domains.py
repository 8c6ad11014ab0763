"""Names for domains, from the user's lists of marker genes."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Ints
from zonate.gene_sets.scoring import Fits, fit_lists
from zonate.inputs import find_expression
from zonate.inputs.gene_names import gene_names
from zonate.inputs.tissue import in_place_or_copy
from zonate.markers.statistics import marker_statistics
from zonate.progress_bar import showing_progress
from zonate.results.labels import Labels, find_labels, recorded_option, store_tables
from zonate.results.markers import find_strata
from zonate.tl._edit import rename_domains
from zonate.tl.inputs.gene_lists import match_gene_lists

_GENES_SHOWN = 10
# Lists are kept with the result, to name the domains again after an edit. A large file is not.
_MOST_GENES_KEPT = 20_000


@showing_progress()
def name_domains(
    adata: AnnData,
    gene_sets: Mapping[str, Iterable[str]] | str | os.PathLike[str],
    *,
    key: str = "domain",
    apply: bool = False,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Suggest a name for each domain from lists of marker genes, or none if no list fits.

    A list fits if a third of its genes in the data are raised in the domain, and they rank higher
    there than random genes would (q < 0.05) or are mostly among its ten best markers.

    Parameters
    ----------
    adata
        Counts, or normalised values, with labels in `obs[key]`.
    gene_sets
        Genes by name, such as `{"White matter": ["MBP", "PLP1"]}`, or a GMT or CSV file of them.
        Symbols and ids match in any letter case.
    key
        The `obs` column of domains.
    apply
        Also rename the domains. Those that get the same name are numbered, and not merged.
    layer
        Where the counts are. By default, where `tl.domains` found them.
    copy
        Return a changed copy.

    Returns
    -------
    `uns[key]["names"]`: a row for each domain, with `domain`, `name` (missing if none fits) and
    `score` (0 to 1). The evidence is in `qval`, `n_genes` (the list's genes in the data), `genes`
    (those that are raised, best first) and `runner_up` (another list that fits).
    """
    labels = find_labels(adata, key)
    lists, members = match_gene_lists(adata, gene_sets)
    layer = recorded_option(adata, key, "layer", layer)
    counts, summary, _ = find_expression(adata, layer)
    codes, present = np.where(summary.included, labels.codes, -1), labels.choose(None)
    markers = marker_statistics(counts, summary, codes, find_strata(adata, key, None), present)
    markers = {name: values[:, present] for name, values in markers.items()}
    listed = np.array([len(lists[name]) for name in members])
    fits = fit_lists(markers, list(members.values()), listed, labels.sizes[present])  # type: ignore
    table = _table(fits, members, labels, gene_names(adata))

    large = sum(map(len, lists.values())) > _MOST_GENES_KEPT
    kept = str(Path(gene_sets).resolve()) if large and isinstance(gene_sets, str | Path) else lists
    adata = in_place_or_copy(adata, copy)
    options = {"gene_sets": kept, "layer": layer}
    store_tables(adata, labels, "name_domains", {"names": table}, options)
    if apply and (names := _distinct_names(table, labels)):
        rename_domains(adata, names, key=key)
    return adata if copy else None


def _table(fits: Fits, members: dict[str, Ints], labels: Labels, genes: pd.Index) -> pd.DataFrame:
    names, rows = list(members), []
    for domain, scores in enumerate(fits.score.T):
        fitting = np.flatnonzero(fits.accepted[:, domain])
        first, second, *_ = [*fitting[np.argsort(-scores[fitting], kind="stable")], -1, -1]
        if first < 0:
            rows.append((-1, 0.0, np.nan, 0, "", -1))
            continue
        own = members[names[first]]
        raised = own[np.isfinite(fits.ranks[own, domain])]
        best = ", ".join(genes[raised[np.argsort(fits.ranks[raised, domain])][:_GENES_SHOWN]])
        rows.append((first, scores[first], fits.qval[first, domain], len(own), best, second))
    table = pd.DataFrame(rows, columns=["name", "score", "qval", "n_genes", "genes", "runner_up"])
    for column in ("name", "runner_up"):
        table[column] = pd.Categorical.from_codes(table[column], names)
    table.insert(0, "domain", labels.column(np.flatnonzero(labels.sizes)))
    return table


def _distinct_names(table: pd.DataFrame, labels: Labels) -> dict[str, str]:
    named = table.dropna(subset="name").sort_values("score", ascending=False, kind="stable")
    taken = set(labels.names) - set(named["domain"])
    repeats, names = Counter([*named["name"], *taken]), {}
    for domain, name in zip(named["domain"], named["name"], strict=True):
        numbered = (f"{name} ({i})" for i in range(1, len(labels.names) + 1))
        options = [name] if repeats[name] == 1 and name not in taken else numbered
        names[domain] = next(option for option in options if option not in taken)
        taken.add(names[domain])
    return names
