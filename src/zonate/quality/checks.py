"""Look for faults within each slice, and for domains that follow a fault."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float32, Ints
from zonate.groups import crosstab
from zonate.quality import domains as follows
from zonate.quality import findings as say
from zonate.quality.figures import SpotFigures
from zonate.quality.findings import Finding
from zonate.quality.regions import Region, find_regions
from zonate.quality.tiles import assign_tiles, build_tiles, group_sums, pool_counts
from zonate.runtime.parallel import library_threads
from zonate.spatial.neighbors import slice_rows
from zonate.tissue import Tissue

_GENES = 128
_FEWEST_SPOTS = 100
_POOLED_PER_TILE = 25
_MOST_NAMED = 5  # regions of one slice


@dataclass(frozen=True)
class Groups:
    codes: Ints  # -1 for a spot that has none or takes no part
    names: list[str]


@dataclass(frozen=True)
class Faults:
    findings: list[Finding]
    spot_finding: Ints  # the finding that each spot lies in, or -1
    domain_counts: Float32  # domains x the most abundant genes


def find_faults(
    tissue: Tissue, spots: SpotFigures, slices: Ints, fields: Groups | None, domains: Ints
) -> Faults:
    """One pass over a sample of the counts serves every slice's tiles, and the domains."""
    members = {i: rows for i, rows in enumerate(slice_rows(slices + 1)[1:]) if len(rows)}
    tile, first = np.full(len(slices), -1, np.int32), {}
    sampled, n_tiles, random = np.zeros(len(slices), bool), 0, np.random.default_rng(0)
    for i, rows in members.items():
        own = assign_tiles(
            tissue.positions[rows, :2], None if fields is None else fields.codes[rows]
        )
        tile[rows], first[i] = own + n_tiles, n_tiles
        sampled[rows] = random.random(len(rows)) * len(rows) < _POOLED_PER_TILE * (own.max() + 1)
        n_tiles += int(own.max()) + 1
    genes = np.sort(np.argsort(-tissue.summary.gene_totals, kind="stable")[:_GENES])
    sample = np.flatnonzero(sampled)
    by_tile, by_domain = pool_counts(
        tissue.counts.select(sample, genes[tissue.summary.gene_totals[genes] > 0]),
        [tile[sample], domains[sample]],
        [n_tiles, int(domains.max()) + 1],
    )

    rates = {say.MITOCHONDRIAL: spots.mitochondrial, say.CONTROL: spots.controls}
    findings: list[Finding] = []
    spot_finding = np.full(len(slices), -1, np.int32)
    for i, rows in members.items():
        own, points = tile[rows] - first[i], tissue.positions[rows, :2]
        counts = by_tile[first[i] : first[i] + own.max() + 1]
        if len(counts) < _FEWEST_SPOTS or not counts.any() or not np.ptp(points, axis=0).all():
            continue
        tile_field = np.zeros(len(counts), np.int32)
        tile_field[own] = 0 if fields is None else fields.codes[rows]
        with library_threads(1):
            regions = find_regions(
                build_tiles(points, own, spots.totals[rows], counts),
                None if fields is None else tile_field,
                {
                    name: group_sums(own, values[rows])
                    for name, values in rates.items()
                    if values is not None and values[rows].any()
                },
            )
        name = tissue.slice_names[i]
        for n_before, region in enumerate(regions):
            inside = _inside(region, own)
            if n_before < _MOST_NAMED:
                field = "" if fields is None else fields.names[tile_field[region.members[0]]]
                named = name if len(tissue.slice_names) > 1 else None
                place = say.describe_place(region, points[inside], field, named)
                findings.append(say.region_finding(name, region, place, len(inside)))
            elif n_before == _MOST_NAMED:
                findings.append(say.more_regions(name, region, len(regions) - n_before))
            spot_finding[rows[inside]] = len(findings) - 1
    return Faults(findings, spot_finding, by_domain)


def _inside(region: Region, tile: Ints) -> Ints:
    return np.flatnonzero(np.isin(tile, region.members, kind="table"))


def domain_findings(
    domains: Groups,
    slices: Groups,
    fields: Groups | None,
    batches: Groups | None,
    spots: SpotFigures | None,
    faults: Faults | None,
) -> Iterator[Finding]:
    """At most one finding names each domain. `batches` are by default the slices."""
    codes, n = domains.codes, len(domains.names)
    by_slice = crosstab(codes, slices.codes, (n, len(slices.names)))
    if (by_slice.sum(axis=1) > 0).sum() < 2:
        return
    home = [slices.names[row.argmax()] if row.max() > 0.9 * row.sum() else "" for row in by_slice]
    found: dict[int, Finding] = {}
    if spots is not None and faults is not None:
        steps = follows.depth_steps(codes, spots.totals, faults.domain_counts)
        for i in np.flatnonzero(np.isfinite(steps)).tolist():
            found[i] = say.depth_domain(home[i], domains.names[i], steps[i])
        for i in np.flatnonzero(follows.inside_faults(codes, faults.spot_finding >= 0, n)).tolist():
            within = np.bincount(faults.spot_finding[codes == i] + 1)[1:].argmax()
            found[i] = say.faulty_domain(home[i], domains.names[i], faults.findings[within].kind)
    if fields is not None:
        # Each slice may have a field 1.
        pairs = slices.codes.astype(np.int64) * len(fields.names) + fields.codes
        used, field = np.unique(pairs, return_inverse=True)
        table = crosstab(codes, field, (n, len(used)))
        shared = np.bincount(used // len(fields.names) + 1)[used // len(fields.names) + 1] > 1
        for i, row in enumerate(table):
            filled = follows.filled_fields(row, table.sum(axis=0))
            if shared[filled].any():
                names = [fields.names[code] for code in used[filled] % len(fields.names)]
                found[i] = say.field_domain(home[i], domains.names[i], names)

    table = crosstab(codes, batches.codes, (n, len(batches.names))) if batches else by_slice
    batch = follows.single_batch(table)
    batch[[i for i, finding in found.items() if finding.kind != "domain_follows_depth"]] = -1
    for code in np.unique(batch[batch >= 0]):
        alone = np.flatnonzero(batch == code)
        where = f"batch {batches.names[code]!r}" if batches else f"slice {slices.names[code]!r}"
        name = "" if batches else slices.names[code]
        yield say.batch_domains(name, [domains.names[i] for i in alone], where)
    yield from (found[i] for i in sorted(found))
