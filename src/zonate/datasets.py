"""Simulated tissue with known domains and spatial genes."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from zonate.arrays import Float64, Ints
from zonate.errors import check_number
from zonate.numerics.jit import kernel
from zonate.runtime.memory import require_memory
from zonate.runtime.parallel import map_threads

_CELL_SPACING_UM = 10.0
_N_CELL_TYPES = 6
_BLOCK_CELLS = 16_384
# Each cell's molecules land on a few genes in bursts, which makes counts overdispersed.
_BURST_CHANCE = 0.25


def simulate(
    n_cells: int = 5000,
    n_genes: int = 300,
    n_domains: int = 6,
    *,
    depth: float = 150.0,
    effect: float = 1.0,
    smallest_share: float | None = None,
    n_slices: int = 1,
    batch_effect: float = 0.0,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Simulate a tissue of wavy layers and round blobs, each a mixture of cell types.

    Parameters
    ----------
    n_cells, n_genes, n_domains
        The size of the result. A third of the domains are blobs, and the rest are layers.
    depth
        The median number of molecules in a cell.
    effect
        How much domains differ, in their own genes and in their cell types. 0 gives pure noise.
    smallest_share
        The share of the cells in the last blob, for simulating a rare domain.
    n_slices
        The cells are split over this many slices, whose coordinates overlap.
    batch_effect
        The standard deviation of each gene's log fold change in each slice.
    rng
        A seed or a generator.

    Returns
    -------
    Sparse counts, with `obsm["spatial"]` in µm, `obs["true_domain"]`, `obs["true_cell_type"]`,
    `var["true_spatial"]` (the domains' own genes; cell-type genes also vary in space, but less)
    and, for several slices, `obs["sample"]`.
    """
    check_number("n_cells", n_cells, 1, whole=True)
    for name, value in {"n_domains": n_domains, "n_slices": n_slices}.items():
        check_number(name, value, 1, n_cells, whole=True)
    check_number("n_genes", n_genes, 1, whole=True)
    for name, amount in {"depth": depth, "effect": effect, "batch_effect": batch_effect}.items():
        check_number(name, amount, 0)
    if smallest_share is not None:
        check_number("smallest_share", smallest_share, 0, 0.2)
    require_memory(16 * n_cells * (min(depth, n_genes) + 10), "Simulating", "Ask for fewer cells.")
    random = np.random.default_rng(rng)

    slices = np.arange(n_cells) * n_slices // n_cells
    unit_square = random.random((n_cells, 2))
    domains = _layout(unit_square, n_domains, smallest_share, random)
    make_up = np.exp(0.7 * effect * random.standard_normal((n_domains, _N_CELL_TYPES)))
    thresholds = np.cumsum(make_up / make_up.sum(axis=1, keepdims=True), axis=1)[:, :-1]
    cell_types = (random.random(n_cells)[:, None] > thresholds[domains]).sum(axis=1)

    domain_shift = effect * _markers(n_domains, n_genes, 0.04, random)
    type_shift = 1.5 * _markers(_N_CELL_TYPES, n_genes, 0.05, random)
    slice_shift = batch_effect * random.standard_normal((n_slices, n_genes))
    base = random.standard_normal(n_genes)
    log_rates = base + slice_shift[:, None, None] + domain_shift[:, None] + type_shift
    rates = np.exp(log_rates).reshape(-1, n_genes)
    profile = (slices * n_domains + domains) * _N_CELL_TYPES + cell_types
    totals = random.poisson(depth * random.lognormal(0, 0.4, n_cells))

    adata = AnnData(
        _draw_counts(rates, profile, totals, random),
        obs=pd.DataFrame(
            {"true_domain": _labels(domains, ""), "true_cell_type": _labels(cell_types, "type ")},
            index="cell" + pd.RangeIndex(n_cells).astype(str),
        ),
        var=pd.DataFrame(
            {"true_spatial": domain_shift.any(axis=0) & (n_domains > 1)},
            index="gene" + pd.RangeIndex(n_genes).astype(str),
        ),
        obsm={"spatial": unit_square * _CELL_SPACING_UM * np.sqrt(n_cells / n_slices)},
        uns={"zonate": {"platform": "simulated", "unit": "µm"}},
    )
    if n_slices > 1:
        adata.obs["sample"] = _labels(slices, "slice ")
        adata.uns["zonate"]["library_key"] = "sample"
    return adata


def _labels(codes: Ints, prefix: str) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, [f"{prefix}{i + 1}" for i in range(codes.max() + 1)])


def _layout(
    points: Float64, n_domains: int, smallest_share: float | None, random: np.random.Generator
) -> Ints:
    n_blobs = n_domains // 3
    n_layers = n_domains - n_blobs
    height = points[:, 1] + 0.06 * np.sin(2 * np.pi * (1.3 * points[:, 0] + random.random()))
    thickness = random.uniform(0.6, 1.4, n_layers)
    domains = np.searchsorted(
        np.quantile(height, np.cumsum(thickness)[:-1] / thickness.sum()), height
    )
    for blob in range(n_blobs):
        share = smallest_share if blob == n_blobs - 1 else None
        radius = np.sqrt((share or min(0.06, 0.3 / n_blobs**1.5)) / np.pi)
        centre = (blob + 0.5) / n_blobs, random.uniform(radius, 1 - radius)
        domains[np.hypot(*(points - centre).T) < radius] = n_layers + blob
    return domains


def _markers(n_groups: int, n_genes: int, share: float, random: np.random.Generator) -> Float64:
    """Log fold changes that raise a few genes in each group."""
    shifts = np.zeros((n_groups, n_genes))
    for shift in shifts:
        genes = random.choice(n_genes, min(max(round(share * n_genes), 2), n_genes), replace=False)
        shift[genes] = random.uniform(0.5, 1.5, len(genes))
    return shifts


def _draw_counts(
    rates: Float64, profile: Ints, totals: Ints, random: np.random.Generator
) -> sparse.csr_matrix:
    cumulative = np.cumsum(rates / rates.sum(axis=1, keepdims=True), axis=1)

    def draw(cells: slice, seed: np.random.Generator) -> sparse.csr_matrix:
        indptr = np.r_[0, np.cumsum(totals[cells])]
        genes = _draw_genes(cumulative, profile[cells], indptr, seed.random(indptr[-1]))
        shape = len(indptr) - 1, rates.shape[1]
        # Going through CSC sorts each row in linear time.
        block = sparse.csr_matrix((np.ones(len(genes), np.float32), genes, indptr), shape).tocsc()
        block.sum_duplicates()
        return block.tocsr()

    blocks = [slice(start, start + _BLOCK_CELLS) for start in range(0, len(totals), _BLOCK_CELLS)]
    tasks = zip(blocks, random.spawn(len(blocks)), strict=True)
    return sparse.vstack(list(map_threads(draw, tasks)), format="csr")


@kernel
def _draw_genes(cumulative: Float64, profile: Ints, indptr: Ints, uniform: Float64) -> Ints:
    genes = np.empty(len(uniform), np.int32)
    for cell in range(len(profile)):
        table = cumulative[profile[cell], :-1]
        for molecule in range(indptr[cell], indptr[cell + 1]):
            draw = uniform[molecule]
            if molecule > indptr[cell]:
                if draw < _BURST_CHANCE:
                    genes[molecule] = genes[molecule - 1]
                    continue
                draw = (draw - _BURST_CHANCE) / (1 - _BURST_CHANCE)
            genes[molecule] = np.searchsorted(table, draw)
    return genes
