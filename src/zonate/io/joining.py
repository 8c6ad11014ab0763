"""Join several inputs into one AnnData object, each as one or more slices."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData, settings

from zonate.arrays import Ints
from zonate.counts.blocks import Counts
from zonate.errors import InputError, notify
from zonate.inputs import find_expression, find_positions, find_slices
from zonate.inputs.gene_names import gene_names
from zonate.inputs.positions import unplaced_spots
from zonate.inputs.sections import ONE_SECTION
from zonate.io.annotations import join_obs, join_obsm, join_var
from zonate.io.lazy import stack
from zonate.io.naming import made_distinct
from zonate.io.panels import Panel, shared_genes


@dataclass(frozen=True)
class _Input:
    """What is kept of each input, so that its other matrices can be freed."""

    name: str
    counts: Counts
    kind: str
    var: pd.DataFrame
    ids: pa.Array
    obs: pd.DataFrame
    obsm: dict[str, Any]
    slices: Ints
    images: list[tuple[str, Any]]  # each slice's name, and its entry in uns["spatial"] or None
    facts: dict[str, Any]
    symbols: pd.Index
    others: list[str]  # its fields that are never joined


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
        own_key = library_key if library_key in (*adata.obs, ONE_SECTION) else None
        has_layer, has_key = has_layer or bool(own_layer), has_key or bool(own_key)
        try:
            inputs.append(_take(name, adata, own_layer, spatial_key, own_key))
        except InputError as error:
            raise InputError(f"In {name}: ", error.message) from error
    for option, value, found in (("layer", layer, has_layer), ("column", library_key, has_key)):
        if value is not None and not found:
            raise InputError(f"No input has the {option} {value!r}; check its name.")
    _check_kinds(inputs)
    columns, lost = shared_genes([Panel(own.name, own.var, own.symbols) for own in inputs])
    var = join_var([own.var.iloc[kept] for own, kept in zip(inputs, columns, strict=True)])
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
    obsm = join_obsm([own.obsm for own in inputs], obs.index)
    _name_dropped(inputs, var, obsm)
    facts = {**_shared_facts(inputs), "library_key": "sample"}
    if len(names) > len(inputs):
        owners = (own.name for own in inputs for _ in own.images)
        facts["slice_inputs"] = dict(zip(names, owners, strict=True))
    if len(lost):
        facts["lost_genes"] = lost
    if "n_controls" not in facts and any("n_controls" in own.facts for own in inputs):
        sizes = [len(own.obs) for own in inputs]
        obs["n_controls"] = np.repeat([own.facts.get("n_controls", 0) for own in inputs], sizes)
    uns: dict[str, Any] = {"zonate": facts}
    if spatial := {name: entry for name, (_, entry) in zip(names, images, strict=True) if entry}:
        uns["spatial"] = spatial
    with settings.override(check_uniqueness=False):  # they are unique, and checking is slow
        return AnnData(matrix, obs=obs, var=var, obsm=obsm, uns=uns)


def _take(
    name: str, adata: AnnData, layer: str | None, spatial_key: str, library_key: str | None
) -> _Input:
    positions = find_positions(adata, spatial_key)
    slices, own_names, _ = find_slices(adata, positions, library_key)
    counts, summary, source = find_expression(adata, layer, everywhere=True, owner=f"In {name}: ")
    spatial = adata.uns.get("spatial")
    spatial = spatial if isinstance(spatial, dict) else {}
    if len(own_names) == 1 and len(spatial) == 1:
        images = [(name, next(iter(spatial.values())))]
    else:
        labels = [name] if len(own_names) == 1 else [f"{name}_{own}" for own in own_names]
        images = [(label, spatial.get(own)) for label, own in zip(labels, own_names, strict=True)]
    obsm = dict(adata.obsm)
    obsm["spatial"] = np.where(unplaced_spots(adata, spatial_key)[:, None], np.nan, positions)
    obs = adata.obs.rename(columns={"sample": "original_sample"} if "sample" in adata.obs else {})
    obs = obs.loc[:, ~obs.columns.duplicated(keep="last")]
    facts = adata.uns["zonate"]
    joined_before = "library_key" in facts and "spot_id" in obs
    names = obs.pop("spot_id").astype(str) if joined_before else obs.index.astype(str)
    # In Arrow, millions of ids take a fifth of the room that they take as Python strings.
    ids = pa.array(names.to_numpy(object), pa.large_string())
    obs = obs.reset_index(drop=True)
    places = "layers", "obsp", "varm", "varp"
    others = [f"{place}[{key!r}]" for place in places for key in getattr(adata, place) if key]
    others += ["X"] * (adata.X is not None) + ["raw"] * (adata.raw is not None)
    others.remove(source)
    return _Input(
        name,
        counts,
        summary.kind,
        adata.var,
        ids,
        obs,
        obsm,
        slices,
        images,
        facts,
        gene_names(adata),
        others,
    )


def _name_dropped(inputs: Sequence[_Input], var: pd.DataFrame, obsm: dict[str, Any]) -> None:
    dropped = [f"var[{name!r}]" for own in inputs for name in own.var if name not in var]
    dropped += [f"obsm[{name!r}]" for own in inputs for name in own.obsm if name not in obsm]
    if dropped := list(dict.fromkeys(dropped + [name for own in inputs for name in own.others])):
        notify(
            f"These fields hold for single inputs and were not joined: {', '.join(dropped[:30])}"
            f"{', ...' * (len(dropped) > 30)}."
        )


def _check_kinds(inputs: Sequence[_Input]) -> None:
    examples = {own.kind: own.name for own in reversed(inputs)}
    if len(examples) > 1:
        held = ", ".join(f"{name} has {kind!r}" for kind, name in examples.items())
        raise InputError(
            f"The inputs hold different kinds of values: {held}. Joined, they would differ for "
            "that reason alone; give raw counts for all, naming their layer if need be."
        )


def _shared_facts(inputs: Sequence[_Input]) -> dict[str, Any]:
    return {
        key: inputs[0].facts[key]
        for key in ("platform", "unit", "bin_size", "microns_per_unit", "n_controls")
        if key in inputs[0].facts and len({own.facts.get(key) for own in inputs}) == 1
    }
