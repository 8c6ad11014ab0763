"""Renaming, merging and subdividing domains, with everything derived from them following."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import InputError, notify
from zonate.inputs import find_expression
from zonate.inputs.embedding import find_embedding
from zonate.inputs.tissue import in_place_or_copy
from zonate.results.colors import palette
from zonate.results.labels import (
    Labels,
    Names,
    analyses,
    current_table,
    find_labels,
    find_layout,
    fit_record,
    label_colors,
    recorded_option,
)
from zonate.results.proportions import domain_proportions
from zonate.runtime.memory import require_memory
from zonate.tl._borders import borders
from zonate.tl._cell_types import composition
from zonate.tl._domains import domains as find_domains
from zonate.tl._markers import markers
from zonate.tl._trajectory import trajectory

_TOOLS: dict[str, Any] = {t.__name__: t for t in (borders, composition, markers, trajectory)}
_OPTIONS_NAMING_DOMAINS = ("groups", "reference", "root", "within")
_COLUMNS_NAMING_DOMAINS = ("domain", "neighbor")


def rename_domains(
    adata: AnnData, names: Mapping[Any, str], *, key: str = "domain", copy: bool = False
) -> AnnData | None:
    """Give domains new names. Domains that end up with the same name are merged.

    Parameters
    ----------
    adata
        Data with labels in `obs[key]`.
    names
        New names by old name, such as `{"1": "Cortex"}`. Other domains keep theirs.
    key
        The `obs` column of domains.
    copy
        Return a changed copy.

    Returns
    -------
    `obs[key]`, its colours, and every table in `uns[key]`. `uns[key]["edits"]` lists the changes.
    """
    old = find_labels(adata, key)
    if not isinstance(names, Mapping):
        raise InputError("names must map old names to new ones, such as {'1': 'Cortex'}.")
    old.choose(list(names))
    if not all(isinstance(name, str | int) and str(name).strip() for name in names.values()):
        raise InputError("A new name is empty or is not text; give each domain a name.")
    changes = {str(before): str(after) for before, after in names.items()}
    targets = [changes.get(name, name) for name in old.names]
    numbers, new_names = pd.factorize(np.array(targets, object))
    new = Labels(key, np.append(numbers, -1).astype(np.int32)[old.codes], list(new_names))
    # Merged domains take the colour of the largest.
    colors = label_colors(adata, old)
    largest = {targets[i]: colors[i] for i in np.argsort(old.sizes, kind="stable")}
    note = ", ".join(f"{before} to {after}" for before, after in changes.items())
    adata = in_place_or_copy(adata, copy)
    heirs = {name: [target] for name, target in zip(old.names, targets, strict=True)}
    _relabel(adata, old, new, heirs, [largest[name] for name in new.names], f"Relabelled {note}")
    return adata if copy else None


def merge_domains(
    adata: AnnData,
    domains: Names,
    *,
    name: str | None = None,
    key: str = "domain",
    copy: bool = False,
) -> AnnData | None:
    """Join domains into one, which keeps the colour of the largest.

    Parameters
    ----------
    adata
        Data with labels in `obs[key]`.
    domains
        Two or more domains.
    name
        The new domain's name. By default, such as "2+5".
    key
        The `obs` column of domains.
    copy
        Return a changed copy.

    Returns
    -------
    As `rename_domains`. Markers and the other tables are computed again.
    """
    labels = find_labels(adata, key)
    parts = labels.named(labels.choose(domains))
    if len(parts) < 2:
        raise InputError("Merging needs two or more domains; give them as a list.")
    name = "+".join(parts) if name is None else name
    if str(name) in set(labels.names) - set(parts):
        raise InputError(f"Another domain is already called {name!r}; choose a different name.")
    return rename_domains(adata, dict.fromkeys(parts, name), key=key, copy=copy)


def subdivide_domain(
    adata: AnnData,
    domain: str | int,
    *,
    n_domains: int | None = None,
    key: str = "domain",
    copy: bool = False,
    **options: Any,
) -> AnnData | None:
    """Split a domain, by running `tl.domains` on its spots alone.

    Parameters
    ----------
    adata
        Data with labels in `obs[key]`.
    domain
        The domain to split. The parts of "3" are "3.1", "3.2", ... from the largest.
    n_domains
        The number of parts. None chooses it, and leaves a uniform domain whole.
    key
        The `obs` column of domains.
    copy
        Return a changed copy.
    **options
        For `tl.domains`, such as `rng`. The method and its inputs default to those behind `key`.

    Returns
    -------
    As `merge_domains`. The spots' `obs[f"{key}_confidence"]` is multiplied by the confidence in
    their part. The embeddings are not changed.
    """
    old = find_labels(adata, key)
    number = int(old.choose([domain]).argmax())
    rows, parent = np.flatnonzero(old.codes == number), old.names[number]
    part = _fit_part(adata, key, rows, n_domains, options)
    found = find_labels(part, "domain")
    adata = in_place_or_copy(adata, copy)
    if len(found.names) == 1:
        notify(f"No parts were found within domain {parent!r}, so it is left whole.")
        return adata if copy else None
    if not part.uns["domain"]["structure_found"]:
        notify(f"No spatial structure was found within domain {parent!r}: its parts are arbitrary.")

    parts = [f"{parent}.{name}" for name in found.names]
    while set(parts) & set(old.names):
        parts = [f"{name}'" for name in parts]
    codes = np.where(old.codes > number, old.codes + len(parts) - 1, old.codes)
    codes[rows] = np.where(found.codes >= 0, number + found.codes, -1)
    new = Labels(key, codes, [*old.names[:number], *parts, *old.names[number + 1 :]])
    colors = label_colors(adata, old)
    unused = [color for color in palette(len(new.names)) if color not in colors]
    colors[number + 1 : number + 1] = unused[: len(parts) - 1]
    if (column := f"{key}_confidence") in adata.obs:
        confidence = adata.obs[column].to_numpy(np.float32, copy=True)
        confidence[rows] *= part.obs["domain_confidence"].to_numpy()
        adata.obs[column] = confidence
    heirs = {**{name: [name] for name in old.names}, parent: parts}
    _relabel(adata, old, new, heirs, colors, f"Split {parent} into {', '.join(parts)}")
    return adata if copy else None


def _fit_part(
    adata: AnnData, key: str, rows: np.ndarray, n_domains: int | None, options: dict[str, Any]
) -> AnnData:
    """Run `tl.domains` on a new object that holds only what the fit needs of these rows."""
    record = fit_record(adata, key)
    positions, slices, *_ = find_layout(
        adata, key, options.pop("spatial_key", None), options.pop("library_key", None)
    )
    layer = recorded_option(adata, key, "layer", options.pop("layer", None))
    use_rep = options.pop("use_rep", record.get("use_rep"))
    fields: dict[str, Any] = {
        "obs": pd.DataFrame({"slice": slices[rows]}, index=pd.RangeIndex(len(rows)).astype(str)),
        "obsm": {"spatial": positions[rows]},
    }
    if use_rep is None:
        counts, summary, _ = find_expression(adata, layer)
        n_bytes = 16 * summary.spot_genes[rows].sum(dtype=np.int64)
        require_memory(n_bytes, "Subdividing this domain", "Use fewer slices or genes.")
        fields["X"] = counts.select(rows).load()
    else:
        fields["obsm"]["features"] = find_embedding(adata, use_rep)[rows]
        options["use_rep"] = "features"
    if "method" in record:
        options.setdefault("method", record["method"])
    part = AnnData(**fields)
    find_domains(part, n_domains=n_domains, library_key="slice", **options)
    return part


def _relabel(
    adata: AnnData,
    old: Labels,
    new: Labels,
    heirs: dict[str, list[str]],
    colors: list[str],
    note: str,
) -> None:
    """Write the new labels. `heirs` names the new domains that hold each old one's spots."""
    key, runs = old.key, analyses(adata, old.key)
    only_renamed = len(new.names) == len(old.names)
    tables = {name: current_table(adata, old, name) for name in runs}
    record = {name: value for name, value in fit_record(adata, key).items() if name not in runs}
    record |= {"analyses": {}, "edits": [*map(str, record.get("edits", ())), note]}
    if "n_domains" in record:
        record.setdefault("n_domains_fitted", record["n_domains"])
        record["n_domains"] = len(new.names)
    adata.obs[key] = new.column(new.codes)
    adata.uns[f"{key}_colors"] = colors
    adata.uns[key] = record
    if "proportions" in record:
        # A column name with a slash, such as "L2/3", cannot be written to an .h5ad file.
        shares = domain_proportions(adata, key)
        record["proportions"] = shares.rename(columns=lambda name: name.replace("/", "|"))

    for name, run in runs.items():
        params = dict(run["params"])
        for option in set(params) & set(_OPTIONS_NAMING_DOMAINS):
            params[option] = [heir for was in params[option] for heir in heirs.get(was, [was])]
        if only_renamed and (table := tables[name]) is not None:
            renamed = {
                column: new.column(pd.Categorical(table[column], old.names).codes)
                for column in table.columns.intersection(_COLUMNS_NAMING_DOMAINS)
            }
            adata.uns[key][name] = table.assign(**renamed)
            adata.uns[key]["analyses"][name] = {**run, "params": params, "labels": new.checksum}
            continue
        try:
            _TOOLS[run["tool"]](adata, key=key, **params)
        except InputError as error:
            notify(f"uns[{key!r}][{name!r}] no longer applies and was removed. {error}")
