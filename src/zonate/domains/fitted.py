"""Fit and predict for either method, with the steps that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zonate.counts.matching import match_genes
from zonate.counts.summary import summarise
from zonate.domains.consensus import recipe
from zonate.domains.consensus.settings import ConsensusSettings
from zonate.domains.labelling import Labelling, check_enough_spots, slice_members
from zonate.domains.novelty import resemblance
from zonate.domains.sece import SeceSettings, clustering
from zonate.domains.survey import has_structure, survey
from zonate.errors import InputError
from zonate.runtime.memory import require_memory
from zonate.runtime.parallel import library_threads
from zonate.tissue import Tissue

_LINEAR = {"counts", "intensities"}


@dataclass(frozen=True)
class Fitted:
    """A fitted model. It has one of `consensus` and `sece`."""

    consensus: recipe.Consensus | None
    sece: clustering.Sece | None
    kind: str
    genes: np.ndarray  # names, the most spatial first
    gene_totals: np.ndarray
    structure_found: bool
    numbering: list[np.ndarray]  # for each level, each domain's rank by size
    evidence: np.ndarray | None  # for 1, 2, ... domains


def fit(
    tissue: Tissue,
    features: np.ndarray | None,
    numbers: Sequence[int] | None,
    settings: ConsensusSettings | SeceSettings,
    device: str | None,
    rng: np.random.Generator,
) -> tuple[Fitted, Labelling]:
    """`features` is the tissue's matrix as a dense array, when it is the user's own embedding."""
    check_enough_spots(len(tissue.occupied), numbers)
    check_memory(tissue.slices, numbers)
    reach = settings if isinstance(settings, ConsensusSettings) else ConsensusSettings()
    found = survey(tissue, reach.sample_size, reach.n_genes, rng)
    structured = has_structure(tissue, found.columns)
    if numbers is None and not structured:
        numbers = [1]
    consensus = sece = None
    if isinstance(settings, ConsensusSettings):
        with library_threads(1):  # BLAS rounds differently on several threads
            consensus, labelling, evidence = recipe.fit(tissue, found, numbers, settings, rng)
    else:
        found.parts.clear()
        sece, labelling, evidence = clustering.fit(tissue, features, numbers, settings, device, rng)
    sizes = [np.bincount(labels[labels >= 0]) for labels in labelling.labels]
    numbering = [np.argsort(np.argsort(-size, kind="stable")) for size in sizes]
    genes, totals = tissue.genes[found.columns], tissue.summary.gene_totals[found.columns]
    model = Fitted(consensus, sece, tissue.kind, genes, totals, structured, numbering, evidence)
    _finish(model, tissue, found.columns, labelling, structured)
    return model, labelling


def predict(
    model: Fitted, tissue: Tissue, features: np.ndarray | None, device: str | None
) -> tuple[Labelling, bool]:
    """The labels, and whether both the model and this tissue have spatial structure."""
    if model.kind != tissue.kind and {model.kind, tissue.kind} != _LINEAR:
        raise InputError(
            f"The model was fitted on values of the kind {model.kind!r}, but these are "
            f"{tissue.kind!r}; give the same kind, with layer= if need be."
        )
    columns = match_genes(model.genes, tissue.genes)
    check_memory(tissue.slices, [len(ranks) for ranks in model.numbering])
    if model.consensus is not None:
        with library_threads(1):
            labelling = recipe.predict(model.consensus, tissue)
    else:
        assert model.sece is not None
        labelling = clustering.predict(model.sece, tissue, features, device)
    structured = model.structure_found and has_structure(tissue, columns[columns >= 0])
    _finish(model, tissue, columns, labelling, structured)
    return labelling, structured


def _finish(
    model: Fitted, tissue: Tissue, columns: np.ndarray, labelling: Labelling, structured: bool
) -> None:
    """Number the domains by size, and lower the confidence where it has no basis."""
    for labels, ranks in zip(labelling.labels, model.numbering, strict=True):
        labels[:] = np.append(ranks, -1)[labels]
    if not structured:
        labelling.confidence[:] *= 0
    elif tissue.kind != "scaled":
        members, shared = slice_members(tissue, tissue.occupied), columns >= 0
        for rows in members:
            summary = tissue.summary if len(members) == 1 else summarise(tissue.counts.select(rows))
            totals = summary.gene_totals[columns[shared]]
            labelling.confidence[:, rows] *= resemblance(model.gene_totals[shared], totals)


def check_memory(slices: np.ndarray, numbers: Sequence[int] | None) -> None:
    """Embeddings and graphs for all the spots, and working copies for the largest slice."""
    largest, numbers = np.bincount(slices).max(), numbers or [1]
    require_memory(
        420.0 * len(slices) + largest * (900.0 + 8 * sum(numbers) + 16 * max(numbers)),
        f"Finding domains in {len(slices):,} spots",
        "Use larger bins, or fit on some slices and apply the model to the others.",
    )
