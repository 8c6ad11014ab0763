"""The default test: a score test for spatial covariance at every scale, from cells to tissue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from zonate.arrays import Float64, Ints
from zonate.counts.blocks import Counts
from zonate.counts.summary import Kind
from zonate.errors import Option
from zonate.genes.baseline import Baseline, prepare_baseline
from zonate.genes.columns import Columns, gene_groups, read_columns
from zonate.genes.copies import find_copies
from zonate.genes.correlogram import Correlogram, expected_correlogram
from zonate.genes.covariates import design_matrix
from zonate.genes.depth import estimated_depths, given_depths, scaled_zeros
from zonate.genes.evidence import Evidence, cauchy_combination, log_gamma_tail
from zonate.genes.geometry import principal_frame
from zonate.genes.pyramid import Pyramid, build_pyramid, typical_spacing
from zonate.genes.residuals import to_scores
from zonate.genes.statistics import level_statistics
from zonate.runtime.memory import available_bytes, require_memory
from zonate.runtime.parallel import map_threads, resources, thread_count
from zonate.runtime.progress import track

FEWEST_SPOTS = 10
_FEWEST_SEEN = 3
_PANEL_ENTRIES = 2**21
_PANEL_BYTES_PER_ENTRY = 13
_PYRAMID_BYTES_PER_SPOT = 300
# Beyond this skewness a level rests on a handful of pairs, and a gamma tail is not to be trusted.
_MOST_SKEW = 3.0
# The statistic mixes gammas of many scales, so its tail is longer than that of the matching gamma.
_SKEW_MARGIN = 1.15


@dataclass(frozen=True)
class _Plan:
    """What every gene of a slice shares."""

    pyramid: Pyramid
    place: Ints  # each row's place in the pyramid's order
    baseline: Baseline
    correlogram: Correlogram
    kind: Kind


def score_test(
    counts: Counts,
    gene_spots: Ints,
    positions: Float64,
    *,
    kind: Kind,
    depth: Float64 | Literal["total"] | None,
    covariates: Sequence[Float64 | Ints] = (),
) -> Evidence:
    """Test the genes of one slice. A slice that is tiny or has no extent leaves them untested."""
    evidence = Evidence.untested(counts.shape[1])
    genes = np.flatnonzero(gene_spots >= _FEWEST_SEEN)
    if len(positions) < FEWEST_SPOTS or len(genes) == 0 or not np.ptp(positions, axis=0).any():
        return evidence
    n = len(positions)
    require_memory(
        (_PYRAMID_BYTES_PER_SPOT + _PANEL_BYTES_PER_ENTRY * min(_panel_width(n), len(genes))) * n,
        f"Testing a slice of {n:,} spots",
        "Use larger bins, or split it into slices with ",
        Option("library_key", bare=True),
        ".",
    )
    points = principal_frame(positions)
    spacing = typical_spacing(points)
    rows = np.flatnonzero(~find_copies(counts, points, spacing))
    if len(rows) < FEWEST_SPOTS or not np.ptp(positions[rows], axis=0).any():
        return evidence
    n, counts = len(rows), counts.select(rows)
    pyramid = build_pyramid(positions[rows], spacing)
    baseline = _baseline(
        counts,
        gene_spots,
        pyramid,
        kind,
        depth[rows] if isinstance(depth, np.ndarray) else depth,
        [values[rows] for values in covariates],
    )
    place = np.empty(n, np.int32)
    place[pyramid.order] = np.arange(n)
    plan = _Plan(pyramid, place, baseline, expected_correlogram(pyramid), kind)
    width = _panel_width(max(n, baseline.design.shape[1] ** 2))
    panel_bytes = _PANEL_BYTES_PER_ENTRY * n * min(width, len(genes))
    # Fewer threads where memory is short. A task on the pool has one anyway.
    at_once = max(available_bytes() // (4 * panel_bytes), 1) if thread_count() > 1 else 1
    for group in gene_groups(genes, gene_spots[genes]):
        columns = read_columns(counts, group)
        spans = columns.spans(width)
        with resources(threads=at_once if at_once < thread_count() else None):
            parts = map_threads(_test_panel, [(columns, span, plan) for span in spans])
            for span, part in zip(spans, track(parts, "Testing genes", len(spans)), strict=True):
                evidence.fill(group[span], part)
        del columns
    return evidence


def _baseline(
    counts: Counts,
    gene_spots: Ints,
    pyramid: Pyramid,
    kind: Kind,
    depth: Float64 | Literal["total"] | None,
    covariates: list[Float64 | Ints],
) -> Baseline:
    n = len(pyramid.order)
    zeros = np.zeros(counts.shape[1], np.float32)
    # Scaling hides the totals but keeps their effect. The mean of log-normalised values rises with
    # depth, along another curve in each gene, so depth has to be a covariate.
    if kind == "scaled" and isinstance(depth, str):
        zeros, n_seen = scaled_zeros(counts)
        covariates = [*covariates, n_seen]
    elif kind == "scaled" and isinstance(depth, np.ndarray):
        covariates, depth = [*covariates, depth], None
    design = design_matrix(covariates, n)[pyramid.order]
    if isinstance(depth, str):
        depths = estimated_depths(counts, gene_spots, pyramid, kind == "log", zeros)
        return prepare_baseline(depths, design, pyramid.spot_nodes(8 * np.sqrt(n)))
    depths = given_depths(np.ones(n) if depth is None else depth[pyramid.order])
    return prepare_baseline(depths, design, None)


def _panel_width(entries_per_gene: int) -> int:
    """Genes tested together: whole SIMD registers of them, in a panel of bounded size."""
    if entries_per_gene > _PANEL_ENTRIES:
        return 8
    return 32 * int(np.clip(_PANEL_ENTRIES // (32 * entries_per_gene), 1, 16))


def _test_panel(columns: Columns, span: slice, plan: _Plan) -> Evidence:
    values = columns.pool(span, plan.place, len(plan.place))
    if plan.kind == "log":
        np.expm1(values, out=values)
    elif plan.kind == "scaled":
        values -= values.min(axis=0)
    scores = to_scores(values, plan.baseline)
    found = level_statistics(scores, plan.pyramid.levels)

    skew = np.maximum(_SKEW_MARGIN * found.skew, 0.01)
    shape = 4 / skew**2
    log_p = log_gamma_tail(shape, shape + found.value * np.sqrt(shape / found.variance))
    trusted = found.skew <= np.maximum(_MOST_SKEW, found.skew.min(axis=0))
    log_p = cauchy_combination(log_p, trusted / trusted.sum(axis=0)) * scores.varies

    totals = np.array([[level.total] for level in plan.pyramid.levels])
    per_pair = len(values) / np.maximum(totals * scores.power_sums[0], 1e-30)
    correlations = found.value * per_pair * scores.varies
    fraction, length = plan.correlogram.fit(correlations, found.variance * per_pair**2)
    return Evidence(-log_p / np.log(10), log_p, fraction, length)
