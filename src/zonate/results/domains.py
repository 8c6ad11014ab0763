"""Write domain labels and their embeddings into an AnnData object."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from zonate.domains.labelling import Labelling
from zonate.results.colors import palette
from zonate.results.fields import Field
from zonate.results.labels import Labels
from zonate.results.ledger import write_result
from zonate.results.levels import level_tree
from zonate.results.proportions import proportions_of

DEFAULT_KEY = "domain"
_INPUTS = {"use_rep": "obsm", "spatial_key": "obsm", "library_key": "obs", "batch_key": "obs"}


def write_domains(
    adata: AnnData,
    key: str,
    labelling: Labelling,
    numbers: Sequence[int],
    record: dict[str, Any],
    names: Sequence[Sequence[str]] | None = None,
) -> None:
    """The first level goes under `key`, and with several levels each also under `key_K`.

    `names` are each level's categories, by default "1", "2", ...
    """
    names = names or [[str(i + 1) for i in range(k)] for k in numbers]
    inputs: list[Field] = [
        (place, record[name]) for name, place in _INPUTS.items() if record.get(name)
    ]
    suffix = "" if key == DEFAULT_KEY else f"_{key}"
    obs: dict[str, Any] = {}
    obsm: dict[str, Any] = {}
    uns: dict[str, Any] = {}
    for option, name, values in (
        ("expression_key", f"X_expression{suffix}", labelling.expression),
        ("embedding_key", f"X_niche{suffix}", labelling.spatial),
    ):
        name += "_zonate" * (("obsm", name) in inputs)
        obsm[name], record = values, {**record, option: name}

    levels = {f"{key}_{numbers[i]}": i for i in np.argsort(numbers) if len(numbers) > 1}
    columns = {
        name: Labels(name, labelling.labels[i], list(names[i]))
        for name, i in {key: 0, **levels}.items()
    }
    for name, i in {key: 0, **levels}.items():
        obs[name] = columns[name].column(columns[name].codes)
        obs[f"{name}_confidence"] = labelling.confidence[i]
        uns[f"{name}_colors"] = palette(len(names[i]))
        shares = proportions_of(adata, obs[name], record.get("library_key"), storable=True)
        uns[name] = {**record, "n_domains": len(names[i]), "proportions": shares}
    if levels:
        uns[key]["level_keys"] = list(levels)
        uns[key]["tree"] = level_tree([columns[name] for name in levels])
    # The user's labels may have the name that the result needs, and are then set aside.
    if "labels_key" in record and record["labels_key"] not in obs:
        inputs.append(("obs", record["labels_key"]))
    write_result(adata, key, "domains", obs=obs, obsm=obsm, uns=uns, spares=inputs)
