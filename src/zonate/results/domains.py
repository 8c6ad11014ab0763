"""Write domain labels and their embeddings into an AnnData object."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from anndata import AnnData

from zonate.domains.labelling import Labelling
from zonate.errors import InputError
from zonate.results.colors import palette
from zonate.results.proportions import domain_proportions

DEFAULT_KEY = "domain"


def check_key(key: object, *inputs: str | None) -> None:
    """Refuse a name that cannot be stored, or that would replace one of the `inputs`."""
    if not isinstance(key, str) or not key or "/" in key:
        raise InputError(f"key_added is {key!r}; give a name without '/'.")
    if key in ("zonate", "spatial", "spatial_genes", *inputs):
        raise InputError(f"key_added is {key!r}, which would replace an input; give another name.")


def write_domains(
    adata: AnnData, key: str, labelling: Labelling, numbers: Sequence[int], record: dict[str, Any]
) -> None:
    """The first level goes under `key`, and with several levels each also under `key_K`."""
    suffix = "" if key == DEFAULT_KEY else f"_{key}"
    for field, name, values in (
        ("expression_key", f"X_expression{suffix}", labelling.expression),
        ("embedding_key", f"X_spatial{suffix}", labelling.spatial),
    ):
        if _is_input(adata, name, record):
            name += "_zonate"
        adata.obsm[name], record[field] = values, name
    # Levels of an earlier fit would no longer match the embeddings.
    earlier = adata.uns.get(key)
    for name in earlier.get("level_keys", ()) if isinstance(earlier, dict) else ():
        adata.obs = adata.obs.drop(columns=[name, f"{name}_confidence"], errors="ignore")
        for stale in (name, f"{name}_colors"):
            adata.uns.pop(stale, None)
    levels = {f"{key}_{k}": i for i, k in enumerate(numbers) if len(numbers) > 1}
    for name, i in {key: 0, **levels}.items():
        names = [str(number + 1) for number in range(numbers[i])]
        adata.obs[name] = pd.Categorical.from_codes(labelling.labels[i], names)
        adata.obs[f"{name}_confidence"] = labelling.confidence[i]
        adata.uns[f"{name}_colors"] = palette(numbers[i])
        adata.uns[name] = {**record, "n_domains": numbers[i]}
        adata.uns[name]["proportions"] = domain_proportions(adata, name)
    if levels:
        adata.uns[key]["level_keys"] = list(levels)


def _is_input(adata: AnnData, name: str, record: dict[str, Any]) -> bool:
    """Whether `obsm[name]` holds the features that were used, or (in some tools) positions."""
    if name in (record.get("use_rep"), record["spatial_key"]):
        return True
    ours = any(isinstance(r, dict) and name in _names(r) for r in adata.uns.values())
    return name in adata.obsm and adata.obsm[name].shape[1] <= 3 and not ours


def _names(record: dict[str, Any]) -> list[Any]:
    return [record.get("expression_key"), record.get("embedding_key")]
