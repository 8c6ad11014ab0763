"""Join several inputs into one AnnData object, each as one or more slices."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData, settings

from zonate.counts.blocks import Counts
from zonate.errors import InputError, listing, notify
from zonate.inputs import find_expression, find_positions, find_slices
from zonate.inputs.positions import unplaced_spots
from zonate.io.annotations import join_obs
from zonate.io.lazy import stack
from zonate.io.naming import made_distinct

LEAST_SHARED_GENES = 10
LEAST_SHARED_SHARE = 0.1


@dataclass(frozen=True)
class _Input:
    """What is kept of each input, so that its other matrices can be freed."""

    name: str
    counts: Counts
    kind: str
    var: pd.DataFrame
    ids: pa.Array
    obs: pd.DataFrame
    obsm: dict[str, np.ndarray]
    slices: np.ndarray
    images: list[tuple[str, Any]]  # each slice's name, and its entry in uns["spatial"] or None
    facts: dict[str, Any]


def join(
    named: Iterable[tuple[str, AnnData]],
    *,
    layer: str | None,
    spatial_key: str,
    library_key: str | None,
) -> AnnData:
    """The inputs' counts on their shared genes, as a `LazyMatrix` in `X`."""
    inputs, has_layer, has_key = [], False, False
    for name, adata in named:
        own_layer = layer if layer is not None and layer in adata.layers else None
        own_key = library_key if library_key in adata.obs else None
        has_layer, has_key = has_layer or bool(own_layer), has_key or bool(own_key)
        try:
            inputs.append(_take(name, adata, own_layer, spatial_key, own_key))
        except InputError as error:
            raise InputError(f"In {name}: ", error.message) from error
    for option, value, found in (("layer", layer, has_layer), ("column", library_key, has_key)):
        if value is not None and not found:
            raise InputError(f"No input has the {option} {value!r}; check its name.")
    _check_kinds(inputs)
    var, columns = _shared_genes(inputs)
    matrix = stack(
        [i.counts.source for i in inputs],
        [
            c if i.counts.genes is None else i.counts.genes[c]
            for i, c in zip(inputs, columns, strict=True)
        ],
    )
    images = [pair for own in inputs for pair in own.images]
    names = made_distinct([name for name, _ in images])
    starts = np.cumsum([0, *(len(own.images) for own in inputs)], dtype=np.int32)
    codes = np.concatenate([own.slices + start for own, start in zip(inputs, starts, strict=False)])
    sample = pd.Categorical.from_codes(codes, names)
    obs = join_obs([own.obs for own in inputs], [own.ids for own in inputs], sample)
    uns: dict[str, Any] = {"zonate": {**_shared_facts(inputs), "library_key": "sample"}}
    if spatial := {name: entry for name, (_, entry) in zip(names, images, strict=True) if entry}:
        uns["spatial"] = spatial
    with settings.override(check_uniqueness=False):  # they are unique, and checking is slow
        return AnnData(matrix, obs=obs, var=var, obsm=_join_obsm(inputs), uns=uns)


def _take(
    name: str, adata: AnnData, layer: str | None, spatial_key: str, library_key: str | None
) -> _Input:
    positions = find_positions(adata, spatial_key)
    slices, own_names, _ = find_slices(adata, positions, library_key)
    counts, summary, _ = find_expression(adata, layer, everywhere=True, owner=f"In {name}: ")
    spatial = adata.uns.get("spatial")
    spatial = spatial if isinstance(spatial, dict) else {}
    if len(own_names) == 1 and len(spatial) == 1:
        images = [(name, next(iter(spatial.values())))]
    else:
        labels = [name] if len(own_names) == 1 else [f"{name}_{own}" for own in own_names]
        images = [(label, spatial.get(own)) for label, own in zip(labels, own_names, strict=True)]
    obsm = {key: value for key, value in adata.obsm.items() if isinstance(value, np.ndarray)}
    obsm["spatial"] = np.where(unplaced_spots(adata, spatial_key)[:, None], np.nan, positions)
    obs = adata.obs.rename(columns={"sample": "original_sample"} if "sample" in adata.obs else {})
    obs = obs.loc[:, ~obs.columns.duplicated(keep="last")]
    facts = adata.uns["zonate"]
    joined_before = "library_key" in facts and "spot_id" in obs
    names = obs.pop("spot_id").astype(str) if joined_before else obs.index.astype(str)
    # In Arrow, millions of ids take a fifth of the room that they take as Python strings.
    ids = pa.array(names.to_numpy(object), pa.large_string())
    obs = obs.reset_index(drop=True)
    return _Input(name, counts, summary.kind, adata.var, ids, obs, obsm, slices, images, facts)


def _check_kinds(inputs: Sequence[_Input]) -> None:
    examples = {own.kind: own.name for own in reversed(inputs)}
    if len(examples) > 1:
        held = ", ".join(f"{name} has {kind!r}" for kind, name in examples.items())
        raise InputError(
            f"The inputs hold different kinds of values: {held}. Joined, they would differ for "
            "that reason alone; give raw counts for all, naming their layer if need be."
        )


def _shared_genes(inputs: Sequence[_Input]) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """The genes measured in every input, and their columns in each. Ids outrank symbols."""
    choices = [[own.var.index for own in inputs]]
    if all("gene_ids" in own.var and own.var["gene_ids"].is_unique for own in inputs):
        ids = [pd.Index(own.var["gene_ids"].astype(str)) for own in inputs]
        choices.insert(0, ids)
    for keys in choices:
        shared = keys[0]
        for key in keys[1:]:
            shared = shared[shared.isin(key)]
        fewest = min(map(len, keys))
        needed = min(max(LEAST_SHARED_GENES, int(np.ceil(LEAST_SHARED_SHARE * fewest))), fewest)
        if len(shared) >= needed:
            break
    sizes = ", ".join(f"{own.name} has {len(own.var):,}" for own in inputs[:8])
    sizes += ", ..." * (len(inputs) > 8)
    if len(shared) < needed:
        odd = min(inputs[1:], key=lambda own: own.var.index.isin(inputs[0].var.index).mean())
        raise InputError(
            f"The inputs share only {len(shared):,} genes, and {needed:,} are needed ({sizes}). "
            f"{inputs[0].name} has names like {listing(inputs[0].var.index[:2])} and {odd.name} "
            f"{listing(odd.var.index[:2])}. Use one kind of name, or analyse them apart."
        )
    if any(len(key) > len(shared) for key in keys):
        notify(f"Keeping the {len(shared):,} genes that every input measured ({sizes}).")
    columns = [key.get_indexer(shared) for key in keys]
    var = pd.DataFrame(index=inputs[0].var.index[columns[0]])
    for own, kept in zip(inputs, columns, strict=True):
        if "gene_ids" in own.var and "gene_ids" not in var:
            var["gene_ids"] = own.var["gene_ids"].to_numpy()[kept]
    return var, columns


def _join_obsm(inputs: Sequence[_Input]) -> dict[str, np.ndarray]:
    n_axes = max(own.obsm["spatial"].shape[1] for own in inputs)
    for own in inputs:
        flat = own.obsm["spatial"]
        own.obsm["spatial"] = np.pad(flat, ((0, 0), (0, n_axes - flat.shape[1])))
    return {
        key: np.concatenate([own.obsm[key] for own in inputs])
        for key, first in inputs[0].obsm.items()
        if all(key in own.obsm and own.obsm[key].shape[1:] == first.shape[1:] for own in inputs)
    }


def _shared_facts(inputs: Sequence[_Input]) -> dict[str, Any]:
    return {
        key: inputs[0].facts[key]
        for key in ("platform", "unit", "bin_size", "microns_per_unit")
        if key in inputs[0].facts and len({own.facts.get(key) for own in inputs}) == 1
    }
