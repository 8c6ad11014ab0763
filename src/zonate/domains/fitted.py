"""Fit and predict for any method, with the steps that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np

from zonate.arrays import Float64, Ints, Strings
from zonate.counts.matching import match_genes
from zonate.domains.consensus.settings import ConsensusSettings
from zonate.domains.labelling import Labelling, Study, check_enough_spots, slice_members
from zonate.domains.methods import Labeller, Method
from zonate.domains.shared.confidence import TissueProfile, profile_tissue, spread
from zonate.domains.shared.gene_selection import sample_genes
from zonate.domains.shared.structure import has_structure, slices_differ
from zonate.domains.training import Guide, Training
from zonate.errors import InputError, Option, listing
from zonate.numerics.products import group_sums
from zonate.records import stored
from zonate.runtime.memory import require_memory
from zonate.runtime.parallel import library_threads
from zonate.tissue import Tissue

_LINEAR = {"counts", "intensities"}


@dataclass(frozen=True)
class Naming:
    """The names that users see for one of a labeller's levels."""

    level: int = stored("level")
    codes: Ints = stored("codes")  # each fitted domain's index into `names`
    names: list[str] = stored("names")


@dataclass(frozen=True)
class Outcome:
    labelling: Labelling  # with a level for each naming
    structure_found: bool
    familiar: bool


@dataclass(frozen=True)
class Predictor:
    labeller: Labeller = stored("labeller")
    kind: str = stored("kind")
    genes: Strings = stored("genes")  # the most spatial first
    profile: TissueProfile = stored("profile")
    structure_found: bool = stored("structure_found")
    corrects_batches: bool = stored("corrects_batches")
    namings: list[Naming] = stored("namings")  # the main level first
    evidence: Float64 | None = stored("evidence")  # for 1, 2, ... domains

    def predict(self, study: Study) -> Outcome:
        tissue = study.tissue
        if self.kind != tissue.kind and {self.kind, tissue.kind} != _LINEAR:
            raise InputError(
                f"The model was fitted on values of the kind {self.kind!r}, but these are "
                f"{tissue.kind!r}; give the same kind, with ",
                Option("layer"),
                " if need be.",
            )
        columns = match_genes(self.genes, tissue.genes)
        check_memory(tissue.slices, [len(naming.codes) for naming in self.namings])
        if not self.corrects_batches:
            study = replace(study, batches=None)
        with library_threads(1):
            labelling = self.labeller.predict(study)
        structured = self.structure_found and (
            has_structure(tissue, columns[columns >= 0])
            or (study.batches is None and slices_differ(tissue, columns[columns >= 0]))
        )
        return self.finish(tissue, labelling, columns, structured)

    def renamed(self, changes: Mapping[str, str], number: int | None) -> "Predictor":
        """With new names in the level that was fitted with `number` domains, now the main one."""
        numbers = [len(naming.codes) for naming in self.namings]
        if number is not None and number not in numbers:
            raise InputError(f"The model has no level {number!r}; choose from {numbers}.")
        others = list(self.namings)
        naming = others.pop(0 if number is None else numbers.index(number))
        if unknown := [name for name in changes if name not in naming.names]:
            raise InputError(
                f"The model has no domain {listing(unknown)}; it has {listing(naming.names, 20)}."
            )
        targets = [changes.get(name, name) for name in naming.names]
        if not all(name.strip() for name in targets):
            raise InputError("A new name is empty; give each domain a name.")
        names = list(dict.fromkeys(targets))
        codes = np.array([names.index(name) for name in targets])[naming.codes]
        return replace(self, namings=[Naming(naming.level, codes, names), *others])

    def finish(
        self, tissue: Tissue, labelling: Labelling, columns: Ints, structured: bool
    ) -> Outcome:
        """Name the domains, and lower the confidence where it has no basis."""
        labels = [np.append(n.codes, -1)[labelling.labels[n.level]] for n in self.namings]
        confidence = labelling.confidence[[naming.level for naming in self.namings]]
        alike = np.ones(len(tissue.slice_names), np.float32)
        if tissue.kind != "scaled":
            shared = columns >= 0
            totals = _slice_totals(tissue)[:, columns[shared]]
            for rows in slice_members(tissue, tissue.occupied):
                own = tissue.slices[rows[0]]
                varied = spread(labelling.spatial, rows)
                alike[own] = self.profile.resemblance(totals[own], shared, varied)
        confidence *= structured * alike[tissue.slices]
        named = replace(labelling, labels=np.array(labels, np.int16), confidence=confidence)
        return Outcome(named, structured, bool(np.median(alike[tissue.slices]) > 0.5))


def fit(
    method: Method,
    study: Study,
    numbers: Sequence[int] | None,
    guide: Guide | None,
    settings: Any,
    device: str | None,
    rng: np.random.Generator,
) -> tuple[Predictor, Outcome]:
    tissue = study.tissue
    if guide is not None:
        numbers = _guided_number(numbers, len(guide.names))
    check_enough_spots(len(tissue.occupied), numbers)
    check_memory(tissue.slices, numbers)
    reach = settings if isinstance(settings, ConsensusSettings) else ConsensusSettings()
    sample = sample_genes(tissue, reach.sample_size, rng)
    structured = has_structure(tissue, sample.ranked())
    if (
        not structured
        and study.batches
        and len(study.batches.names) > 1
        and not study.batches.given
    ):
        # Uniform slices have no pattern by which a batch effect could be told from their kind.
        study = replace(study, batches=None)
    genes = sample.ranked(across_slices=study.batches is None)[: reach.n_genes]
    structured = structured or (study.batches is None and slices_differ(tissue, genes))
    if numbers is None and not structured:
        numbers = [1]
    ascending = numbers and sorted(numbers)
    with library_threads(1):  # BLAS rounds differently on several threads
        labeller, labelling, evidence = method.fit(
            Training(study, sample, genes, ascending, guide, settings, device, rng)
        )
    sizes = ascending or (labelling.labels.max(axis=1) + 1).tolist()
    names = guide.names if guide else []
    namings = [_naming(i, labelling.labels[i], k, names) for i, k in enumerate(sizes)]
    if numbers:
        namings = [namings[sorted(numbers).index(k)] for k in numbers]
    varied = spread(labelling.spatial, tissue.occupied)
    profile = profile_tissue(tissue.summary.gene_totals[genes], varied)
    predictor = Predictor(
        *(labeller, tissue.kind, tissue.genes[genes], profile),
        *(structured, study.batches is not None, namings, evidence),
    )
    return predictor, predictor.finish(tissue, labelling, genes, structured)


def _naming(level: int, labels: Ints, k: int, given: list[str]) -> Naming:
    """The user's names come first. The other domains are numbered from the largest."""
    sizes = np.bincount(labels[labels >= 0], minlength=k)[len(given) :]
    ranks = len(given) + np.argsort(np.argsort(-sizes, kind="stable"))
    numbers = islice((str(i) for i in count(1) if str(i) not in given), len(ranks))
    return Naming(level, np.append(np.arange(len(given)), ranks), [*given, *numbers])


def _guided_number(numbers: Sequence[int] | None, n_names: int) -> list[int]:
    option = Option("n_domains", bare=True)
    if numbers and (len(numbers) > 1 or numbers[0] < n_names):
        raise InputError(
            f"The labels have {n_names} names; leave ",
            option,
            f" out, or give one number of at least {n_names}.",
        )
    if not numbers and n_names == 1:
        raise InputError("The labels have only one name; draw another, or give ", option, ".")
    return list(numbers or [n_names])


def _slice_totals(tissue: Tissue) -> Float64:
    """Slices x genes."""
    totals = np.zeros((len(tissue.slice_names), len(tissue.genes)))
    if len(totals) == 1:
        return tissue.summary.gene_totals[None]
    for present, sums in tissue.counts.map(group_sums, per_row=[tissue.slices]):
        totals[present] += sums
    return totals


def check_memory(slices: Ints, numbers: Sequence[int] | None) -> None:
    """Embeddings and graphs for all the spots, and working copies for the largest slice."""
    largest, numbers = np.bincount(slices).max(), numbers or [1]
    require_memory(
        420.0 * len(slices) + largest * (450.0 + 8 * sum(numbers) + 16 * max(numbers)),
        f"Finding domains in {len(slices):,} spots",
        "Use larger bins, or fit on some slices and apply the model to the others.",
    )
