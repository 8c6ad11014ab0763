"""SOMDE (Hao, Hua and Zhang 2021): a Gaussian process on the nodes of a self-organizing map."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from zonate.arrays import Float64, Floats, Ints
from zonate.counts.blocks import Counts
from zonate.errors import Option, check_number
from zonate.genes.columns import Columns, gene_groups, read_columns
from zonate.genes.evidence import Evidence
from zonate.genes.gaussian_process import N_LENGTHS, kernel_spectra, likelihood_ratios
from zonate.genes.som import NodeMap, fit_map
from zonate.genes.spectra import TILE_RANK
from zonate.runtime.memory import require_memory
from zonate.runtime.parallel import map_threads
from zonate.runtime.progress import track

T = TypeVar("T")

FEWEST_NODES = 4
_PANEL_ENTRIES = 2**22
# Where counts vary less than Poisson, the transform is left nearly linear.
_LEAST_DISPERSION = 1e-3


@dataclass(frozen=True)
class SomdeSettings:
    spots_per_node: int = 20
    gamma: float = 0.5

    def __post_init__(self) -> None:
        check_number("spots_per_node", self.spots_per_node, 1, whole=True)
        check_number("gamma", self.gamma, 0, 1)


class NodeExpression:
    """γ x maximum + (1 - γ) x mean within each node, for a few genes at a time."""

    def __init__(self, counts: Counts, gene_spots: Ints, nodes: NodeMap, gamma: float):
        seen = np.flatnonzero(gene_spots)
        self._groups = gene_groups(seen, gene_spots[seen])
        self._read = lru_cache(1)(lambda group: read_columns(counts, self._groups[group]))
        self._node, self._sizes, self._gamma = nodes.spot_node, nodes.sizes, gamma

    def map(self, func: Callable[[Floats], T], step: str) -> Iterator[tuple[Ints, T]]:
        """Gene numbers and `func(nodes x those genes)`, covering every gene that was seen."""

        def apply(columns: Columns, span: slice) -> tuple[Ints, T]:
            pooling = span, self._node, len(self._sizes)
            values = columns.pool(*pooling)
            values *= ((1 - self._gamma) / self._sizes[:, None]).astype(np.float32)
            values += self._gamma * columns.pool(*pooling, largest=True)
            return columns.genes[span], func(values)

        width = int(np.clip(_PANEL_ENTRIES // len(self._sizes), 32, 512))
        for columns in map(self._read, range(len(self._groups))):
            tasks = [(columns, span) for span in columns.spans(width)]
            yield from track(map_threads(apply, tasks), step, len(tasks))


def somde_test(
    counts: Counts,
    gene_spots: Ints,
    positions: Float64,
    *,
    settings: SomdeSettings,
    correct_depth: bool,
) -> Evidence:
    """Test every gene seen in one slice. A slice too small for a map leaves them untested."""
    require_memory(
        2 * N_LENGTHS * TILE_RANK * len(positions) / settings.spots_per_node,
        "SOMDE",
        "Raise ",
        Option("spots_per_node", bare=True),
        ", or use ",
        Option("method", "score"),
        ".",
    )
    evidence = Evidence.untested(counts.shape[1])
    nodes = fit_map(positions, settings.spots_per_node)
    if len(nodes.positions) < FEWEST_NODES or not gene_spots.any():
        return evidence
    expression = NodeExpression(counts, gene_spots, nodes, settings.gamma)
    totals, moments = np.zeros(len(nodes.positions)), []
    for _, (node_totals, gene_moments) in expression.map(_margins, "Pooling spots"):
        totals += node_totals
        moments.append(gene_moments)
    dispersion = fit_dispersion(*np.hstack(moments))
    if not correct_depth:
        totals[:] = 1
    spectra = kernel_spectra(nodes.positions)

    def test(values: Floats) -> Evidence:
        return likelihood_ratios(normalise(values, dispersion, totals), spectra)

    for genes, part in expression.map(test, "Testing genes"):
        evidence.fill(genes, part)
    return evidence


def fit_dispersion(means: Floats, variances: Floats) -> float:
    """The least-squares φ of variance = mean + φ mean², over genes."""
    return max((variances - means) @ means**2 / (means**4).sum(), _LEAST_DISPERSION)


def normalise(values: Floats, dispersion: float, totals: Floats) -> Floats:
    """Stabilise the variance, and regress out the log of each node's total."""
    stable = np.log1p(values * np.float32(2 * dispersion))
    depth = np.log(np.maximum(totals, totals[totals > 0].min()))
    depth -= depth.mean()
    if np.ptp(depth) < 1e-6:
        return stable
    return stable - np.outer(depth, depth @ stable / (depth @ depth))


def _margins(values: Floats) -> tuple[Floats, Floats]:
    values = values.astype(np.float64)
    return values.sum(axis=1), np.array([values.mean(axis=0), values.var(axis=0, ddof=1)])
