"""Write a model's labels into an AnnData object with their record, and say what is amiss."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Ints
from zonate.domains.fitted import Outcome
from zonate.domains.training import Guide
from zonate.errors import listing, notify
from zonate.model.data import Data
from zonate.model.formats import SavedModel
from zonate.results.batches import batch_table, single_batch_domains
from zonate.results.domains import write_domains
from zonate.results.names import check_key

_CONTRADICTED = 0.5  # of a name's labelled spots


def write_outcome(
    adata: AnnData, key: str, model: SavedModel, data: Data, outcome: Outcome, *, applied: bool
) -> None:
    check_key(key, data.origin.library_key)
    predictor, labelling = model.predictor, outcome.labelling
    params = {**model.settings, **predictor.labeller.params(), "rng": model.seed}
    record: dict[str, Any] = {
        "method": model.method,
        "params": _without_none(params),
        "settings": _without_none(model.settings),
        **data.origin.record(),
        "n_domains_given": model.n_domains is not None,
        "applied": applied,
        "structure_found": outcome.structure_found,
        "familiar": outcome.familiar,
        "use_rep": model.use_rep,
        "batch_key": data.batch_key,
        "labels_key": data.labels_key,
    }
    if (scores := predictor.evidence) is not None:
        numbers = np.arange(1, len(scores) + 1)
        record["evidence"] = pd.DataFrame({"n_domains": numbers, "score": scores})
    labels, names = labelling.labels[0], predictor.namings[0].names
    if (batches := data.study.batches) is not None and len(batches.names) > 1:
        record["batches"] = batch_table(batches, labelling)
        record["single_batch_domains"] = single_batch_domains(batches, labels, names)
    if data.guide is not None:
        record["label_agreement"] = _label_agreement(data.guide, labels, names)
    _notify_doubts(adata, outcome)
    namings = predictor.namings
    fitted = [len(naming.codes) for naming in namings]
    write_domains(adata, key, labelling, fitted, _without_none(record), [n.names for n in namings])


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _label_agreement(guide: Guide, labels: Ints, names: list[str]) -> pd.DataFrame:
    given = guide.codes[guide.codes >= 0]
    n_labelled = np.bincount(given)
    kept = np.bincount(given, labels[guide.codes >= 0] == given) / n_labelled
    if doubtful := [guide.names[i] for i in np.flatnonzero(kept < _CONTRADICTED)]:
        notify(
            f"The expression contradicts the labels {listing(doubtful)}: most of their spots are "
            "more like another domain. Check where they were drawn, or merge the names."
        )
    domain = pd.Categorical(guide.names, names)
    return pd.DataFrame({"domain": domain, "n_labelled": n_labelled, "share_kept": kept})


def _notify_doubts(adata: AnnData, outcome: Outcome) -> None:
    if not outcome.familiar:
        notify(
            "This tissue is unlike the one that the model was fitted on, so its labels have a low "
            "confidence. Fit a model on this tissue instead."
        )
    elif not outcome.structure_found:
        cause = "No spatial structure was found"
        if np.any(adata.var.get("spatially_variable", False)):
            cause = "The spatial genes are too few or faint to support these domains"
        notify(f"{cause}, so the domains have a confidence of 0.")
