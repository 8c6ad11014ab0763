"""Renaming, merging and subdividing domains, with everything derived from them following."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import KDTree

from zonate.arrays import Ints
from zonate.errors import InputError, notify, quietly
from zonate.inputs import find_expression
from zonate.inputs.embedding import find_embedding
from zonate.inputs.slices import find_fields
from zonate.inputs.tissue import in_place_or_copy
from zonate.results.colors import palette
from zonate.results.edits import Edit, apply_edit
from zonate.results.labels import (
    Labels,
    Names,
    find_labels,
    find_layout,
    fit_record,
    label_colors,
    recorded_option,
)
from zonate.runtime.memory import require_memory
from zonate.tl._domains import domains as find_domains
from zonate.tl.inputs.fit_options import fit_options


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
    _relabel(adata, Edit(old, new, heirs, [largest[n] for n in new.names], f"Relabelled {note}"))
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
        For `tl.domains`, such as `rng`. The method, its settings and its inputs default to
        those behind `key`.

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
    codes[rows] = number + _nearest_part(part, found.codes)
    new = Labels(key, codes, [*old.names[:number], *parts, *old.names[number + 1 :]])
    colors = label_colors(adata, old)
    unused = [color for color in palette(len(new.names)) if color not in colors]
    colors[number + 1 : number + 1] = unused[: len(parts) - 1]
    certainty = np.ones(adata.n_obs, np.float32)
    certainty[rows] = part.obs["domain_confidence"].fillna(0).to_numpy()
    heirs = {**{name: [name] for name in old.names}, parent: parts}
    note = f"Split {parent} into {', '.join(parts)}"
    _relabel(adata, Edit(old, new, heirs, colors, note, certainty))
    return adata if copy else None


def _fit_part(
    adata: AnnData, key: str, rows: Ints, n_domains: int | None, options: dict[str, Any]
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
    if (fovs := find_fields(adata)) is not None:
        fields["obs"]["fov"] = fovs[rows]
    options = fit_options(record, options)
    if isinstance(batch_key := options.get("batch_key"), str):
        fields["obs"]["batch"] = find_labels(adata, batch_key).codes[rows]
        options["batch_key"] = "batch"
    part = AnnData(**fields)
    find_domains(part, n_domains=n_domains, library_key="slice", **options)
    return part


def _nearest_part(part: AnnData, codes: Ints) -> Ints:
    """A spot that the fit left out joins the part nearest to it, and so keeps a label."""
    if (left_out := codes < 0).any():
        positions = part.obsm["spatial"]
        apart = 4 * np.ptp(positions) * part.obs["slice"].to_numpy(float)
        points = np.column_stack([positions, apart])
        codes = codes.copy()
        codes[left_out] = codes[~left_out][KDTree(points[~left_out]).query(points[left_out])[1]]
    return codes


def _relabel(adata: AnnData, edit: Edit) -> None:
    """Make the edit, and run again the tools whose results it outdates."""
    from zonate import tl

    for name, entry in apply_edit(adata, edit).items():
        try:
            if entry.options is None:
                raise InputError(f"Run tl.{entry.tool} again.")
            with quietly():
                getattr(tl, entry.tool)(adata, **entry.options)
        except InputError as error:
            notify(f"The result {name!r} no longer applies and was removed. ", error.message)
