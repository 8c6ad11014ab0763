"""What differs between groups of donors."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.comparison.abundance import compare_abundance
from zonate.comparison.design import Design, Model
from zonate.comparison.differences import FEWEST_SPOTS, compare_genes
from zonate.errors import InputError, listing, notify
from zonate.inputs import find_expression
from zonate.inputs.gene_names import gene_names
from zonate.inputs.tissue import in_place_or_copy
from zonate.markers.group_sums import domain_sums
from zonate.progress_bar import showing_progress
from zonate.results.labels import Labels, find_labels, recorded_option, store_tables
from zonate.tl.inputs.study import Study, find_study


@showing_progress()
def compare(
    adata: AnnData,
    group_key: str,
    *,
    key: str = "domain",
    replicate_key: str | None = None,
    reference: str | int | None = None,
    covariates: str | Iterable[str] | None = None,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test which domains change in abundance between groups, and which genes within each domain.

    Each donor counts once, however many sections and spots it has. Both tests are moderated
    t-tests: on the logarithm of each donor's share of the domain, and on its summed counts with
    voom's weights. Donors that appear in several groups make the design paired.

    Parameters
    ----------
    adata
        Counts, or normalised values, of several donors, with labels in `obs[key]`.
    group_key
        The `obs` column of groups, such as a condition. Spots without a group are left out.
    key
        The `obs` column of domains.
    replicate_key
        The `obs` column of donors or animals. By default, one with a name such as "donor" or
        "patient". Slices are never taken for donors unless their column is named here.
    reference
        The group that each other group is compared with. By default, one with a name such as
        "control", or else the first.
    covariates
        `obs` columns to allow for, with one value for each donor in each group. Numbers get a
        slope. Text, categories and columns with a name such as "batch" get a term for each value.
    layer
        Where the counts are. By default, where `tl.domains` found them.
    copy
        Return a changed copy.

    Returns
    -------
    Four tables in `uns[key]`. `abundance` has `domain`, `group`, `log2_fold_change`,
    `share_group`, `share_reference`, `score`, `pval` and `qval`. `differences` has `domain`,
    `group`, `gene`, `log2_fold_change`, `mean_expression`, `score`, `pval` and `qval`, for the
    genes with enough counts. `replicate_shares` and `replicate_expression` hold each donor's
    share of each domain, and its expression of each domain's best genes.
    """
    labels = find_labels(adata, key)
    if key in (group_key, replicate_key):
        raise InputError(
            f"obs[{key!r}] holds the domains, so it cannot also hold the groups or the donors. "
            "To compare domains with each other, use tl.markers."
        )
    layer = recorded_option(adata, key, "layer", layer)
    counts, summary, _ = find_expression(adata, layer)
    covariates = [covariates] if isinstance(covariates, str) else list(covariates or ())
    kept = (labels.codes >= 0) & summary.included
    study = find_study(adata, kept, replicate_key, group_key, reference, covariates)
    samples, design = study.samples, study.design
    _describe_pairs(study.models, design)

    shape, linear = (len(samples), len(labels.names)), summary.kind == "counts"
    sums, n_spots = domain_sums(
        counts, summary, samples.codes, labels.codes, shape, normalise=not linear
    )
    shares = n_spots / n_spots.sum(axis=1, keepdims=True)
    found = compare_genes(sums, n_spots, summary.kind, design)
    sample, domain = np.nonzero(np.broadcast_to(n_spots.any(axis=0), shape))
    per_sample = {"n_spots": n_spots[sample, domain], "share": shares[sample, domain]}
    numbered = {
        "abundance": compare_abundance(shares, design.groups, study.models),
        "differences": found.tests,
        "replicate_shares": pd.DataFrame({"sample": sample, "domain": domain, **per_sample}),
        "replicate_expression": found.values,
    }
    genes = gene_names(adata)
    tables = {name: _named(t, labels, genes, study) for name, t in numbered.items()}
    _list_untested(tables["abundance"], tables["differences"])

    options = {
        "group_key": group_key,
        "replicate_key": samples.replicate_key,
        "reference": design.group_names[0],
        "covariates": covariates or None,
        "layer": layer,
    }
    reads = [("obs", name) for name in (group_key, samples.replicate_key, *covariates)]
    adata = in_place_or_copy(adata, copy)
    store_tables(adata, labels, "compare", tables, options, reads=reads)
    return adata if copy else None


def _describe_pairs(models: list[Model], design: Design) -> None:
    for model in models:
        if model.paired:
            notify(
                f"{listing(design.group_names[g] for g in model.groups)} is compared with "
                f"{design.group_names[0]!r} within each of the "
                f"{len(set(design.donors[model.samples]))} donors that have both."
            )


def _named(table: pd.DataFrame, labels: Labels, genes: pd.Index, study: Study) -> pd.DataFrame:
    """The table with names in place of numbers."""
    names = {"domain": labels.names, "gene": genes, "group": study.groups.categories}
    columns: dict[str, object] = {}
    for column, values in table.items():
        if column == "sample":
            columns |= {"replicate": study.donors[values], "group": study.groups[values]}
        elif column in names:
            columns[column] = pd.Categorical.from_codes(values, names[column])
        else:
            columns[column] = values
    return pd.DataFrame(columns)


def _list_untested(abundance: pd.DataFrame, differences: pd.DataFrame) -> None:
    pairs = ["domain", "group"]
    both = pd.concat([abundance[pairs], differences[pairs].drop_duplicates()])
    if len(domains := both.drop_duplicates(keep=False)["domain"].unique()):
        notify(
            f"Genes could not be tested for every group in the domains {listing(domains)}: too "
            f"few donors have {FEWEST_SPOTS} spots and enough counts there."
        )
