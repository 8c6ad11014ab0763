"""Gene maps, stored sparsely: the gaps between a gene's entries, and a byte for each entry.

Counts are kept as counts, which compress far better than normalised values; the page normalises
them. Other values are rounded to even steps of each gene's range.
"""

from typing import Any

import numpy as np
from scipy import sparse, special

from zonate.arrays import Float32, Floats, Ints
from zonate.counts.blocks import Counts
from zonate.counts.normalise import depth_factors, log_normalise, typical_total
from zonate.counts.summary import Kind, Summary
from zonate.reporting.maps import Sheet
from zonate.reporting.packing import SHADES, pack
from zonate.runtime.parallel import map_threads

# In bytes of the page. If not every gene fits, those that it lists get the room, and others only
# fill what is left of the spare room.
ROOM = 23e6
SPARE_ROOM = 8e6
# With more spots than this, genes are pooled over tiles: the most for which the listed ones fit.
MOST_UNTILED = 150_000
TILES = (50_000, 25_000, 12_000)
_TILES_FOR_A_SLICE = 500
_MOST_POOLED_VALUES = 64_000_000
_BUNDLE_ENTRIES = 200_000
_EXACT = 128
# The count that each byte stands for: exact at first, and then in steps of 4%.
_COUNTS = np.r_[np.arange(_EXACT), np.rint(_EXACT * 2 ** (np.arange(256 - _EXACT) / 16))]


def choose_tiles(summary: Summary | None, listed: Ints, n_shown: int, n_slices: int) -> int:
    """The finest maps at which the listed genes fit. Pooling few spots would gain little."""
    least = _TILES_FOR_A_SLICE * n_slices
    pooled = [n for n in (max(n, least) for n in TILES) if n <= n_shown / 3]
    choices = [n_shown] * (n_shown <= MOST_UNTILED or not pooled) + pooled
    for n_tiles in choices:
        if summary is None or _costs(summary, n_shown, n_tiles)[listed].sum() <= ROOM:
            return n_tiles
    return choices[-1]


def gene_maps(
    counts: Counts, summary: Summary, sheet: Sheet, listed: Ints, others: Ints
) -> dict[str, Any]:
    """The maps of as many of the `listed` genes as fit, from the first, and then of `others`."""
    costs = _costs(summary, len(sheet.rows), sheet.n_tiles)
    spent = np.cumsum(costs[np.r_[listed, others]])
    room = np.repeat([ROOM, SPARE_ROOM], [len(listed), len(others)])
    genes = np.r_[listed, others][(spent <= room) | (spent.max(initial=0) <= ROOM)]
    # Genes that are seen about as often have gaps that compress well together.
    genes = genes[np.argsort(summary.gene_spots[genes], kind="stable")]
    maps: dict[str, Any] = {"bundles": [], "factors": None, "unit": "Expression"}
    if summary.kind == "counts":
        factors = depth_factors(
            sheet.tile_sums(summary.spot_totals), typical_total(summary.spot_totals)
        )
        maps |= {"factors": pack(factors.astype("<f4")), "counts": _COUNTS.tolist()}
    if summary.kind in ("counts", "intensities"):
        maps["unit"] = "Log-normalised expression"
    if len(genes):
        tiles = _by_gene(counts, summary, sheet, genes)
        # A bundle is unpacked whole for any one of its genes, so it is kept small.
        loads = tiles.indptr[:-1] + np.arange(len(genes)) * (sheet.n_tiles // 255 + 100)
        edges = [*np.flatnonzero(np.diff(loads // _BUNDLE_ENTRIES, prepend=-1)), len(genes)]
        spans = map(slice, edges, edges[1:])
        tasks = ((tiles[:, span], genes[span], summary.kind) for span in spans)
        maps["bundles"] = list(map_threads(_bundle, tasks))
    return maps


def _costs(summary: Summary, n_shown: int, n_tiles: int) -> Floats:
    """Each gene's bytes in the page, from the entropy of where it is seen and of its values."""
    n_spots, pooled = len(summary.spot_totals), n_shown / n_tiles
    seen = np.clip(1 - (1 - summary.gene_spots / n_spots) ** pooled, 1e-12, 1)
    where = (special.entr(seen) + special.entr(1 - seen)) / np.log(2)
    what = np.log2(SHADES) - 1
    if summary.kind == "counts":
        mean = np.maximum(summary.gene_totals / n_spots * pooled / seen, 1)
        geometric = mean * (special.entr(1 / mean) + special.entr(1 - 1 / mean)) / np.log(2)
        what = np.clip(geometric, 0.5, 7)
    # A code takes whole bits, and base64 takes a letter for every six.
    costs = n_tiles * (where + seen * (what + 0.3)) / 6 + 8
    # Pooling is done in a dense array, and so a gene also costs its share of that.
    return np.maximum(costs, (pooled > 1) * ROOM * n_tiles / _MOST_POOLED_VALUES)


def _by_gene(counts: Counts, summary: Summary, sheet: Sheet, genes: Ints) -> sparse.csc_matrix:
    """Tiles x genes: the sum of counts, or the mean of other values."""
    order = np.argsort(sheet.rows)
    rows, tiles = sheet.rows[order], sheet.tiles[order]
    weights = np.ones(len(rows), np.float32)
    if summary.kind != "counts":
        weights /= np.bincount(tiles)[tiles]
    per_row = depth_factors(summary.spot_totals)[rows], weights
    blocks = counts.select(rows, genes).map(
        _weighted, summary.kind, per_row=per_row, step="Drawing genes for the report"
    )
    if sheet.n_tiles == len(rows):
        matrix = sparse.vstack(list(blocks), format="csr")
        return (matrix if (np.diff(order) > 0).all() else matrix[np.argsort(order)]).tocsc()
    totals, start = np.zeros((sheet.n_tiles, len(genes)), np.float32), 0
    for block in blocks:
        offsets = tiles[start : (start := start + block.shape[0])] * len(genes)
        places = np.repeat(offsets, np.diff(block.indptr))
        places += block.indices
        np.add.at(totals.ravel(), places, block.data)
    parts = (sparse.csr_matrix(totals[:, i : i + 64].T) for i in range(0, len(genes), 64))
    return sparse.vstack(list(parts), format="csr").T


def _weighted(
    block: sparse.csr_matrix, factors: Float32, weights: Float32, kind: Kind
) -> sparse.csr_matrix:
    if kind == "counts":
        return block
    return sparse.diags(weights) @ log_normalise(block, factors, kind)


def _bundle(tiles: sparse.csc_matrix, genes: Ints, kind: Kind) -> dict[str, Any]:
    gene = np.repeat(np.arange(len(genes)), np.diff(tiles.indptr))
    # A byte of 255 skips that many tiles; any other skips its number and then stands for an entry.
    skips, rests = np.divmod(np.diff(gene * tiles.shape[0] + tiles.indices, prepend=-1) - 1, 255)
    gaps = np.full(len(rests) + skips.sum(), 255, np.uint8)
    gaps[np.cumsum(skips + 1) - 1] = rests
    bundle = {"genes": genes.tolist(), "gaps": pack(gaps)}
    if kind == "counts":
        codes, large = tiles.data.copy(), tiles.data > _EXACT
        codes[large] = np.searchsorted((_COUNTS[1:] + _COUNTS[:-1]) / 2, codes[large])
    else:
        lows, highs = (np.ravel(end.toarray()) for end in (tiles.min(axis=0), tiles.max(axis=0)))
        steps = np.where(highs > lows, highs - lows, 1) / (SHADES - 1)
        codes = np.rint((tiles.data - lows[gene]) / steps[gene])
        bundle |= {"lows": lows.tolist(), "steps": steps.tolist()}
    return bundle | {"codes": pack(codes.astype(np.uint8))}
