"""Each domain's marker genes."""

import pandas as pd
from anndata import AnnData

from zonate.errors import InputError, Option, listing, notify
from zonate.inputs import find_expression
from zonate.inputs.tissue import in_place_or_copy
from zonate.progress_bar import showing_progress
from zonate.results.labels import (
    Names,
    analyses,
    find_labels,
    fit_record,
    recorded_option,
    store_table,
)
from zonate.results.markers import marker_table
from zonate.results.names import check_key


@showing_progress()
def markers(
    adata: AnnData,
    *,
    key: str = "domain",
    groups: Names | None = None,
    reference: Names | None = None,
    tie_correct: bool = True,
    layer: str | None = None,
    library_key: str | None = None,
    key_added: str = "markers",
    copy: bool = False,
) -> AnnData | None:
    """Rank each domain's genes with the Wilcoxon test on log-normalised expression.

    Spots are compared only within their slice, so that batch effects do not become markers.
    Labels that fill whole slices, such as a condition, are ranked without p-values: see
    `tl.compare`.

    The domains were found from these same genes, and neighbouring spots are not independent.
    So the p-values rank genes; they do not confirm the domains.

    Parameters
    ----------
    adata
        Counts, or normalised values, with labels in `obs[key]`. Unlabelled spots are ignored.
    key
        The `obs` column of domains.
    groups
        The domains to describe. By default, all.
    reference
        The domains to compare with, pooled. By default, all. A domain is never compared with
        itself, so the same list for `groups` and `reference` compares each with the others.
    tie_correct
        Allow for equal values, which are mostly zeros. scanpy's default is False.
    layer
        Where the counts are. By default, where `tl.domains` found them.
    library_key
        The `obs` column of slices. By default, as `tl.domains` found them.
    key_added
        The table's name inside `uns[key]`. The report shows the one named "markers".
    copy
        Return a changed copy.

    Returns
    -------
    `uns[key][key_added]`: a row for each domain and gene, best first, with `domain`, `gene`,
    `rank`, `score`, `log2_fold_change`, `share_in`, `share_out`, `mean_in`, `mean_out`, `pval`,
    `qval`, `auc`, `margin` and `marker_rank`. The last numbers the genes that are significant,
    clearly raised and highest in the domain, and is 0 for the rest. The table is empty when
    there is only one domain.
    """
    labels = find_labels(adata, key)
    described, compared = labels.choose(groups), labels.choose(reference)
    if reference is not None and compared.sum() == 1 and (described == compared).all():
        raise InputError(
            Option("groups", bare=True),
            " and ",
            Option("reference", bare=True),
            " name the same domain; choose different ones.",
        )
    check_key(key_added)
    if key_added in {"analyses", *fit_record(adata, key)} - set(analyses(adata, key)):
        raise InputError(
            f"uns[{key!r}][{key_added!r}] holds something else; change ",
            Option("key_added", bare=True),
            ".",
        )
    layer = recorded_option(adata, key, "layer", layer)
    counts, summary, _ = find_expression(adata, layer)
    table = marker_table(
        adata,
        labels,
        counts,
        summary,
        described=described,
        compared=compared,
        tie_correct=tie_correct,
        library_key=library_key,
    )
    _explain_missing_pvalues(table, key)
    adata = in_place_or_copy(adata, copy)
    store_table(
        adata,
        labels,
        key_added,
        table,
        "markers",
        groups=None if groups is None else labels.named(described),
        reference=None if reference is None else labels.named(compared),
        tie_correct=bool(tie_correct),
        layer=layer,
        library_key=library_key,
        key_added=key_added,
    )
    return adata if copy else None


def _explain_missing_pvalues(table: pd.DataFrame, key: str) -> None:
    if len(apart := table["domain"][table["pval"].isna()].unique()):
        notify(
            f"In obs[{key!r}], {listing(apart)} can be compared only across slices, so the genes "
            "are ranked without p-values: the spots of one slice are not replicates. To test "
            "between groups of donors, use tl.compare."
        )
