"""Run a gene test on each slice, on threads or a cluster, and combine the slices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, starmap
from typing import Any, Literal

import numpy as np

from zonate.arrays import Bools, Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.summary import Kind, summarise
from zonate.genes.evidence import Evidence, combine_slices
from zonate.genes.score import FEWEST_SPOTS, score_test
from zonate.runtime.parallel import cluster_client, map_cluster, map_threads
from zonate.runtime.progress import track
from zonate.spatial.neighbors import slice_rows
from zonate.tissue import Tissue

# Given a slice's counts, the number of spots in which each gene is seen, and its positions.
SliceTest = Callable[..., Evidence]

_FEWEST_GENES_FOR_TOTAL = 5
# A thread or a worker holds a whole slice with up to this many non-zeros and spots.
_THREAD_ENTRIES, _THREAD_SPOTS = 2**23, 2**16
_WORKER_ENTRIES = 2**27


@dataclass(frozen=True)
class Outcome:
    combined: Evidence
    slices: list[Evidence]
    gene_spots: Ints  # the number of spots in which each gene is seen
    n_spots: int


def over_slices(
    tissue: Tissue, test: SliceTest, groups: Ints | None = None, per_row: Sequence[Any] = ()
) -> Iterator[Outcome]:
    """The outcome for each group from 0, or for all spots. Spots of group -1 take no part.

    `test` is also given the slice's part of each array in `per_row`.
    """
    groups = np.where(tissue.summary.included, np.int8(0) if groups is None else groups, -1)
    members = [
        [rows[own] for own in slice_rows(tissue.slices[rows]) if len(own)]
        for rows in slice_rows(groups + 1)[1:]
    ]
    parts = [rows for group in members for rows in group]
    results = _run(tissue, test, parts, [tissue.positions, *per_row])
    for group in members:
        slices, seen = [], np.zeros(len(tissue.genes), int)
        for evidence, gene_spots in islice(results, len(group)):
            slices.append(evidence)
            seen += gene_spots
        sizes = np.array([len(rows) for rows in group], int)
        combined = combine_slices(slices, sizes) if slices else Evidence.untested(len(seen))
        yield Outcome(combined, slices, seen, int(sizes.sum()))


def _run(
    tissue: Tissue, test: SliceTest, parts: list[Ints], per_row: list[Any]
) -> Iterator[tuple[Evidence, Ints]]:
    counts, client = tissue.counts, cluster_client(tissue.counts.source)
    if len(parts) == 1:
        own = [values[parts[0]] for values in per_row]
        seen = tissue.summary.gene_spots if len(parts[0]) == len(tissue.slices) else None
        return iter([_test_part(test, counts.select(parts[0]), own, seen)])
    entries = max((tissue.summary.spot_genes[rows].sum() for rows in parts), default=0)
    tasks = ((test, counts.select(rows), [values[rows] for values in per_row]) for rows in parts)
    if client is not None and entries <= _WORKER_ENTRIES:
        results = map_cluster(client, _test_sent, starmap(_cut_out, tasks))
    elif entries <= _THREAD_ENTRIES and max(map(len, parts), default=0) <= _THREAD_SPOTS:
        results = map_threads(_test_loaded, tasks)
    else:
        return starmap(_test_part, tasks)
    return track(results, "Testing genes", len(parts))


def _test_part(
    test: SliceTest, counts: Counts, per_row: list[Any], gene_spots: Ints | None = None
) -> tuple[Evidence, Ints]:
    gene_spots = summarise(counts).gene_spots if gene_spots is None else gene_spots
    return test(counts, gene_spots, *per_row), gene_spots


def _test_loaded(test: SliceTest, counts: Counts, per_row: list[Any]) -> tuple[Evidence, Ints]:
    return _test_part(test, Counts(counts.load()), per_row)


def _cut_out(test: SliceTest, counts: Counts, per_row: list[Any]) -> tuple[Any, ...]:
    """The task with only its own rows of the matrix. A Dask array is read by the worker."""
    rows = np.arange(counts.shape[0]) if counts.rows is None else counts.rows
    together = rows[-1] - rows[0] < len(rows)
    matrix = counts.source[slice(rows[0], rows[-1] + 1) if together else rows]
    return test, matrix, counts.genes, per_row


def _test_sent(
    test: SliceTest, matrix: Any, genes: Ints | None, per_row: list[Any]
) -> tuple[Evidence, Ints]:
    return _test_part(test, Counts(matrix, genes=genes), per_row)


def has_total(tissue: Tissue) -> bool:
    """Whether there are genes enough for the spots' totals to say anything about depth."""
    return bool((tissue.summary.gene_spots >= FEWEST_SPOTS).sum() >= _FEWEST_GENES_FOR_TOTAL)


def score_slices(
    tissue: Tissue,
    depth: Float64 | Literal["total"] | None,
    covariates: Sequence[Float64 | Ints] = (),
    groups: Ints | None = None,
) -> Iterator[Outcome]:
    """The score test of every gene seen in ten spots, within each group or over all spots."""
    common = tissue.summary.gene_spots >= FEWEST_SPOTS
    if isinstance(depth, np.ndarray):
        test, per_row = partial(_score, common, tissue.kind, "given"), [*covariates, depth]
    else:
        test, per_row = partial(_score, common, tissue.kind, depth), [*covariates]
    for outcome in over_slices(tissue, test, groups, per_row):
        evidence, tested = outcome.combined, outcome.gene_spots >= FEWEST_SPOTS
        evidence.log_p[:] = np.where(tested, np.nan_to_num(evidence.log_p), np.nan)
        evidence.score[:] = 0 - np.nan_to_num(evidence.log_p) / np.log(10)
        yield outcome


def _score(
    common: Bools,
    kind: Kind,
    depth: Any,
    counts: Counts,
    gene_spots: Ints,
    positions: Float64,
    *covariates: Any,
) -> Evidence:
    if depth == "given":
        covariates, depth = covariates[:-1], covariates[-1]
    return score_test(
        counts, gene_spots * common, positions, kind=kind, depth=depth, covariates=covariates
    )
