"""What quality control finds, each as a plain sentence with what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from zonate.arrays import Float64, Ints
from zonate.errors import listing
from zonate.quality.regions import Region

MITOCHONDRIAL, CONTROL = "mitochondrial genes", "control probes"

_SHALLOWER = 1 / 3
# Median counts below which spots barely tell cell types apart: for any data, and by platform.
_FLOOR = 10
_PANEL_FLOORS = {"xenium": 15, "merscope": 15, "cosmx": 30}
_TRANSCRIPTOME_FLOORS = {"visium": 500, "stereoseq": 100, "visium_hd": 30}
_TRANSCRIPTOME_FLOOR, _TRANSCRIPTOME_GENES = 50, 10_000
# The share of the genes' counts that is background, judged by the controls.
_MOST_BACKGROUND = {"xenium": 0.05}
_ANY_BACKGROUND, _NOTABLE_BACKGROUND = 0.25, 0.02
_MOST_MITOCHONDRIAL, _NOTABLE_MITOCHONDRIAL = 50, 15


@dataclass(frozen=True)
class Finding:
    slice: str  # empty if it is about several
    kind: str
    message: str


def _depth_floor(platform: str | None, n_genes: int) -> int:
    """A sequenced slice with few genes has been cut down, and its totals with it."""
    if platform in _PANEL_FLOORS:
        return _PANEL_FLOORS[platform]
    if n_genes < _TRANSCRIPTOME_GENES:
        return _FLOOR
    return _TRANSCRIPTOME_FLOORS.get(str(platform), _TRANSCRIPTOME_FLOOR)


def _fellows(values: Float64, own: int) -> float:
    others = np.delete(values, own)
    others = others[np.isfinite(others)]
    return float(np.median(others)) if len(others) else np.nan


def slice_findings(
    names: Sequence[str],
    depth: Float64,
    mitochondrial: Float64,
    background: Float64,
    n_genes: int,
    platform: str | None,
    counted: bool,
) -> Iterator[Finding]:
    """From each slice's median counts and mitochondrial percentage, and its share of background."""
    floor = _depth_floor(platform, n_genes) if counted else 0
    for i, name in enumerate(names):
        subject = f"Slice {name!r}" if len(names) > 1 else "The tissue"
        median = f"{subject} has a median of {depth[i]:,.0f} counts a spot"
        if depth[i] < _SHALLOWER * (usual := _fellows(depth, i)):
            yield Finding(
                name,
                "shallow_slice",
                f"{median}, far shallower than the other slices' {usual:,.0f}. Check its "
                "preparation, and see whether your conclusions hold without it.",
            )
        elif depth[i] < floor:
            yield Finding(
                name,
                "low_depth",
                f"{median}, which is too shallow: such data should have {floor} or more. Expect "
                "coarse domains and few markers; check the run, or use larger bins if you can.",
            )
        share, usual = mitochondrial[i], _fellows(mitochondrial, i)
        high = share > _MOST_MITOCHONDRIAL and n_genes >= _TRANSCRIPTOME_GENES
        if high or (share > _NOTABLE_MITOCHONDRIAL and share > 3 * usual):
            yield Finding(
                name,
                "mitochondrial",
                f"{subject} has {share:.0f}% mitochondrial counts, a sign of damaged tissue. "
                "Check its image, and see whether your conclusions hold without it.",
            )
        share, usual = background[i], _fellows(background, i)
        most = _MOST_BACKGROUND.get(str(platform), _ANY_BACKGROUND)
        if share > most or (share > _NOTABLE_BACKGROUND and share > 3 * usual):
            yield Finding(
                name,
                "control_probes",
                f"{subject} has a high rate of control probes: about {min(share, 1):.0%} of its "
                "genes' counts are background. Check the run, and distrust weakly expressed genes.",
            )


def filter_findings(names: Sequence[str], n_kept: Ints, n_filtered: Ints) -> Iterator[Finding]:
    for i in np.flatnonzero(n_filtered > n_kept).tolist():
        subject = f"slice {names[i]!r}" if len(names) > 1 else "the tissue"
        yield Finding(
            names[i],
            "filtered",
            f"The filter leaves out {n_filtered[i] / (n_filtered[i] + n_kept[i]):.0%} of the spots "
            f"of {subject}. Ask for fewer counts, unless that much of it has failed.",
        )


def _kind(region: Region) -> str:
    return f"{region.shape}_{'depth' if region.fault == 'depth' else 'makeup'}"


def more_regions(name: str, first: Region, n: int) -> Finding:
    return Finding(
        name,
        _kind(first),
        f"Slice {name!r} has {n} more such region{'s' * (n > 1)}. Plot obs['qc_flagged'] to see "
        "them, and check the run.",
    )


def region_finding(name: str, region: Region, place: str, n_spots: int) -> Finding:
    if region.fault == "depth":
        what = f"has {_times(region.amount)} the depth of the tissue around it"
    elif region.fault == "make-up":
        what = "has a make-up of genes that changes at its edge, unlike any other change nearby"
    else:
        what = f"has {_times(region.amount)} the share of {region.fault} of the tissue around it"
    return Finding(
        name,
        _kind(region),
        f"{place} ({n_spots:,} spots) {what}. Check the image there; if it is a fault, "
        "leave out the spots marked in obs['qc_flagged'].",
    )


def describe_place(region: Region, points: Float64, field: str, slice_name: str | None) -> str:
    """`points` are those of the region's spots."""
    within = "" if slice_name is None else f" of slice {slice_name!r}"
    if region.shape == "field":
        return f"Field of view {field!r}{within}"
    low, high = np.quantile(points, [0.02, 0.98], axis=0)
    digits = int(np.clip(2 - np.log10((high - low).max() + 1e-30), 0, 12))
    if region.shape == "stripe":
        axis = int((high - low).argmin())
        span = f"{low[axis]:.{digits}f} to {high[axis]:.{digits}f}"
        return f"A stripe{within} at {'xy'[axis]} = {span}"
    x, y = np.median(points, axis=0)
    return f"A patch{within} around x = {x:.{digits}f}, y = {y:.{digits}f}"


def _times(ratio: float) -> str:
    return f"{ratio:.0%} of" if ratio < 1 else f"{ratio:.1f} times"


def field_domain(name: str, domain: str, fields: Sequence[str]) -> Finding:
    return Finding(
        name,
        "domain_follows_field",
        f"Domain {domain!r} follows the outline of field{'s' * (len(fields) > 1)} of view "
        f"{listing(fields)}, so it may not be biology. Check the images, and do not interpret "
        "it unless its markers make sense.",
    )


def batch_domains(name: str, domains: Sequence[str], batch: str) -> Finding:
    subject = f"Domain{'s' * (len(domains) > 1)} {listing(domains)}"
    return Finding(
        name,
        "domain_follows_batch",
        f"{subject} {'lie' if len(domains) > 1 else 'lies'} almost wholly in {batch}, which may "
        "be a batch effect. Check by the markers whether only that sample has such tissue.",
    )


def depth_domain(name: str, domain: str, ratio: float) -> Finding:
    return Finding(
        name,
        "domain_follows_depth",
        f"Domain {domain!r} is set apart by depth more than by its genes: it has {_times(ratio)} "
        "the counts of the domains most like it. Check its markers, and merge it or filter its "
        "spots if it has none.",
    )


def faulty_domain(name: str, domain: str, kind: str) -> Finding:
    shape, fault = kind.split("_")
    follows = "field" if shape == "field" else "depth" if fault == "depth" else "region"
    return Finding(
        name,
        f"domain_follows_{follows}",
        f"Domain {domain!r} lies within a {shape}{' of view' * (shape == 'field')} of abnormal "
        f"{'depth' if fault == 'depth' else 'make-up'}, so it may not be biology. Leave out the "
        "spots marked in obs['qc_flagged'], and find the domains again.",
    )
