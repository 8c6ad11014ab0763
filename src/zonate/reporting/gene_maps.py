"""Gene maps, stored sparsely: the gaps between a gene's entries, and a byte for each entry.

Counts are kept as counts, which compress far better than normalised values; the page normalises
them. Other values are rounded to even steps of each gene's range.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse, special

from zonate.arrays import Float32, Floats, Ints
from zonate.counts.blocks import Counts
from zonate.counts.normalise import depth_factors, log_normalise, typical_total
from zonate.counts.summary import Kind, Summary
from zonate.numerics.jit import kernel
from zonate.reporting.maps import Sheet
from zonate.reporting.packing import pack
from zonate.runtime.parallel import map_threads

Table: TypeAlias = Float32 | sparse.csr_matrix

# In bytes of the page. If not every gene fits, those that it lists get the room, and others only
# fill what is left of the spare room.
ROOM = 23e6
SPARE_ROOM = 8e6
# With more spots than this, genes are pooled over tiles: the most for which the listed ones fit.
MOST_UNTILED = 150_000
TILES = (40_000, 20_000, 10_000)
_BYTES_FOR_A_SPOT = 6
_TILES_FOR_A_SLICE = 500
_MOST_POOLED_VALUES = 64_000_000
_BUNDLE_ENTRIES = 200_000
_STEPS = 127
_EXACT = 128
# The count that each byte stands for: exact at first, and then in steps of 4%.
_COUNTS = np.r_[np.arange(_EXACT), np.rint(_EXACT * 2 ** (np.arange(256 - _EXACT) / 16))]


def choose_tiles(summary: Summary | None, listed: Ints, n_shown: int, n_slices: int) -> int:
    """The finest maps at which the listed genes fit. Pooling few spots would gain little."""
    least = _TILES_FOR_A_SLICE * n_slices
    pooled = [n for n in (max(n, least) for n in TILES) if n <= n_shown / 3]
    choices = [n_shown] * (n_shown <= MOST_UNTILED or not pooled) + pooled
    for n_tiles in choices:
        if summary is None or _costs(summary, n_shown, n_tiles)[listed].sum() <= _room(n_shown):
            return n_tiles
    return choices[-1]


def gene_maps(
    counts: Counts, summary: Summary, sheet: Sheet, listed: Ints, others: Ints
) -> dict[str, Any]:
    """The maps of as many of the `listed` genes as fit, from the first, and then of `others`."""
    costs = _costs(summary, len(sheet.rows), sheet.n_tiles)
    spent = np.cumsum(costs[np.r_[listed, others]])
    room = _room(len(sheet.rows))
    limits = np.repeat([room, SPARE_ROOM], [len(listed), len(others)])
    genes = np.r_[listed, others][(spent <= limits) | (spent.max(initial=0) <= room)]
    maps: dict[str, Any] = {"bundles": [], "factors": None, "unit": "Expression"}
    if summary.kind == "counts":
        factors = depth_factors(
            sheet.tile_sums(summary.spot_totals), typical_total(summary.spot_totals)
        )
        maps |= {"factors": pack(factors.astype("<f4")), "counts": _COUNTS.tolist()}
    if summary.kind in ("counts", "intensities"):
        maps["unit"] = "Log-normalised expression"
    if len(genes):
        # Choosing columns takes longer than carrying a few spare ones.
        read = np.sort(genes) if len(genes) < 0.8 * counts.shape[1] else np.arange(counts.shape[1])
        table = _by_gene(counts.select(genes=read), summary, sheet)
        # Genes that are seen about as often have gaps that compress well together.
        genes = genes[np.argsort(summary.gene_spots[genes], kind="stable")]
        # A bundle is unpacked whole for any one of its genes, so it is kept small.
        loads = np.minimum(summary.gene_spots[genes], sheet.n_tiles) + sheet.n_tiles // 255 + 100
        edges = np.flatnonzero(np.diff(np.cumsum(loads) // _BUNDLE_ENTRIES)) + 1
        tasks = (
            (table, np.searchsorted(read, own), own, summary.kind) for own in np.split(genes, edges)
        )
        maps["bundles"] = list(map_threads(_bundle, tasks))
    return maps


def _room(n_shown: int) -> float:
    return ROOM - _BYTES_FOR_A_SPOT * n_shown


def _costs(summary: Summary, n_shown: int, n_tiles: int) -> Floats:
    """Each gene's bytes in the page, from the entropy of where it is seen and of its values."""
    n_spots, pooled = len(summary.spot_totals), n_shown / n_tiles
    seen = np.clip(1 - (1 - summary.gene_spots / n_spots) ** pooled, 1e-12, 1)
    where = (special.entr(seen) + special.entr(1 - seen)) / np.log(2)
    what = np.log2(_STEPS) - 1
    if summary.kind == "counts":
        mean = np.maximum(summary.gene_totals / n_spots * pooled / seen, 1)
        geometric = mean * (special.entr(1 / mean) + special.entr(1 - 1 / mean)) / np.log(2)
        what = np.clip(geometric, 0.5, 7)
    # A code takes whole bits, and base64 takes a letter for every six.
    costs = n_tiles * (where + seen * (what + 0.3)) / 6 + 8
    # Pooling is done in a dense array, and so a gene also costs its share of that.
    return np.maximum(costs, (pooled > 1) * _room(n_shown) * n_tiles / _MOST_POOLED_VALUES)


def _by_gene(counts: Counts, summary: Summary, sheet: Sheet) -> Table:
    """Genes x tiles: the sum of counts, or the mean of other values. It is dense if pooled."""
    tiles = np.full(len(summary.spot_totals), -1)
    tiles[sheet.rows] = sheet.tiles
    rows = np.flatnonzero(tiles >= 0)
    tiles, factors = tiles[rows], depth_factors(summary.spot_totals)[rows]
    blocks = counts.select(rows).map(
        _values, summary.kind, per_row=[factors], step="Drawing genes for the report"
    )
    if sheet.n_tiles == len(rows):
        matrix = sparse.vstack(list(blocks), format="csr")
        return (matrix if (np.diff(tiles) > 0).all() else matrix[np.argsort(tiles)]).tocsc().T
    totals, start = np.zeros((sheet.n_tiles, counts.shape[1]), np.float32), 0
    for block in blocks:
        _add_rows(totals, tiles[start:], block.data, block.indices, block.indptr)
        start += block.shape[0]
    if summary.kind != "counts":
        totals /= np.bincount(tiles)[:, None]
    return totals.T


def _values(block: sparse.csr_matrix, factors: Float32, kind: Kind) -> sparse.csr_matrix:
    return block if kind == "counts" else log_normalise(block, factors, kind)


@kernel
def _add_rows(totals: Float32, tiles: Ints, data: Float32, indices: Ints, indptr: Ints) -> None:
    for row in range(len(indptr) - 1):
        own = totals[tiles[row]]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            own[np.uint32(indices[entry])] += data[entry]


def _bundle(table: Table, rows: Ints, genes: Ints, kind: Kind) -> dict[str, Any]:
    part, n_tiles = table[rows], table.shape[1]
    if isinstance(part, np.ndarray):
        places = np.flatnonzero(part != 0)
        values = part.ravel()[places]
    else:
        places = np.repeat(np.arange(len(rows)) * n_tiles, np.diff(part.indptr)) + part.indices
        values = part.data
    # A byte of 255 skips that many tiles; any other skips its number and then stands for an entry.
    steps = np.diff(places, prepend=-1) - 1
    far = np.flatnonzero(steps >= 255)
    skips, steps[far] = np.divmod(steps[far], 255)
    gaps = np.insert(steps.astype(np.uint8), np.repeat(far, skips), 255)
    bundle = {"genes": genes.tolist(), "gaps": pack(gaps)}
    if kind == "counts":
        codes, large = values.copy(), values > _EXACT
        codes[large] = np.searchsorted((_COUNTS[1:] + _COUNTS[:-1]) / 2, codes[large])
    else:
        gene, (lows, highs) = places // n_tiles, np.zeros((2, len(rows)), np.float32)
        np.minimum.at(lows, gene, values)
        np.maximum.at(highs, gene, values)
        widths = np.where(highs > lows, highs - lows, 1) / _STEPS
        codes = np.rint((values - lows[gene]) / widths[gene])
        bundle |= {"lows": lows.tolist(), "steps": widths.tolist()}
    return bundle | {"codes": pack(codes.astype(np.uint8))}
