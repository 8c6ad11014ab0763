"""Find the sections of an object that does not say which column names them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.arrays import Float64, Ints
from zonate.errors import InputError, Message, Option, listing, notify
from zonate.inputs.likeness import Likeness
from zonate.inputs.positions import field_column
from zonate.inputs.stacking import REPELLED, Overlap, Pattern, is_volume, sample_ground

ONE_SECTION = "none"  # as `library_key`, this says not to look for sections


class _Name(IntEnum):
    """What a column's name suggests. It decides only what positions cannot."""

    CELL_LABEL = -1
    UNKNOWN = 0
    SOURCE = 1  # sections, unless the positions say otherwise
    BATCH = 2  # sections wherever they mix
    SECTION = 3  # sections wherever they lie


_END = r"s?[ _.-]?(id|name|label|key|index|number|num|no)?s?\s*$"
_NAMES = {
    _Name.SECTION: rf"^\s*(sample|library|slice|(tissue.?)?section|slide|capture.?area){_END}",
    _Name.BATCH: rf"^\s*(batch|orig.ident){_END}",
    _Name.CELL_LABEL: (
        r"type|class|clust|leiden|louvain|snn_res|domain|niche|annot|lineage|truth|layer|phase"
        r"|array.?(row|col)"
    ),
    _Name.SOURCE: (
        r"(^|[^a-z])(sample|library|slice|section|slide|batch|patient|donor|subject|animal|mouse"
        rf"|individual|specimen|replicate|core|puck|image|dataset|bregma){_END}"
    ),
}
_SMALLEST_SECTION = 20
_MOST_SECTIONS = 5000
_ADVICE = Message(
    Option("library_key", bare=True),
    ". If it is all one section, read it with ",
    Option("library_key", ONE_SECTION),
    ".",
)


@dataclass(frozen=True)
class Grouping:
    """One way to group the spots: by an `obs` column, by their ids, or by z."""

    label: str  # as messages name it
    values: Any  # for each spot
    column: Any = None

    @property
    def codes(self) -> Ints:
        return pd.factorize(self.values, use_na_sentinel=False)[0]


@dataclass(frozen=True)
class _Candidate:
    grouping: Grouping
    codes: Ints  # of the sampled spots
    n_groups: int
    in_runs: bool  # joining files leaves each section's rows together
    standing: _Name

    def overlap(self, pattern: Pattern, likeness: Likeness) -> Overlap:
        """What the positions show, weighed with the name, the order of the rows and expression."""
        found = pattern.overlap(self.codes, in_runs=self.in_runs)
        if found < Overlap.MINGLED:
            return found
        if self.standing >= _Name.BATCH or (self.standing > 0 and found > Overlap.MINGLED):
            return Overlap.STACKED
        if self.in_runs and found != Overlap.UNCLEAR:
            return found
        if self.standing == _Name.CELL_LABEL:
            return Overlap.MINGLED
        if not self.in_runs:
            # Domains part some of a stack too, by chance.
            if (pattern.is_one_layer and found != Overlap.STACKED) or pattern.hides_sections:
                return Overlap.MINGLED
            if found == Overlap.STACKED and pattern.repulsion(self.codes) > REPELLED:
                return found
            if not pattern.mixes(self.codes):
                return Overlap.MINGLED
        return likeness.overlap(self.codes, pattern, in_runs=self.in_runs)


def find_sections(adata: AnnData, positions: Float64) -> Grouping | None:
    """The grouping that parts sections, whether they are stacked or side by side."""
    if adata.n_obs < 2 * _SMALLEST_SECTION:
        return None
    rows = sample_ground(positions)
    groupings, ground = list(_columns(adata)), positions[rows]
    if positions.shape[1] == 3:
        levels = np.unique(ground[:, 2])
        if is_volume(ground[:, :2], ground[:, 2]):
            groupings = [g for g in groupings if not _are_planes(g.codes[rows], ground[:, 2])]
        elif (np.diff(levels) == 1).all():
            groupings.append(Grouping("the z coordinate", positions[:, 2].astype(np.int64)))
            ground = ground[:, :2]
    pattern, likeness = Pattern(ground), Likeness(adata, rows)
    if not pattern.is_array and ground.shape[1] == 2:
        groupings += _id_parts(adata.obs_names, rows)
    lying: dict[Overlap, list[_Candidate]] = {overlap: [] for overlap in Overlap}
    for candidate in _candidates(groupings, adata, rows):
        lying[candidate.overlap(pattern, likeness)].append(candidate)
    if lying[Overlap.STACKED]:
        chosen = _resolving(lying[Overlap.STACKED], lying[Overlap.UNCLEAR], pattern, likeness)
        return _announced(chosen, "lie on top of each other")
    if unclear := lying[Overlap.UNCLEAR]:
        raise InputError(
            f"The groups in {_labels(unclear)} cover the same ground, and may be sections on top "
            "of each other or kinds of cell. If they are sections, name their column as ",
            _ADVICE,
        )
    if pattern.hides_sections:
        raise InputError(
            "The spots seem to come from sections that lie on top of each other, but no column of "
            f"obs ({listing(adata.obs.columns)}) tells them apart. Add one, and name it as ",
            _ADVICE,
        )
    blocks = [c for c in lying[Overlap.MINGLED] if c.in_runs and c.standing == _Name.UNKNOWN]
    if blocks and not pattern.is_one_layer:
        notify(
            f"The groups in {_labels(blocks)} cover the same ground, and seem to be of one tissue. "
            "If they are sections, name their column as ",
            Option("library_key", bare=True),
            ".",
        )
    apart, parts = lying[Overlap.APART], (field_column(adata), _region_column(adata), None)
    beside = [c for c in apart + lying[Overlap.TOUCHING] if c.standing == _Name.SECTION]
    beside += [c for c in apart if c.standing > 0 and c.grouping.column not in parts]
    if not beside:
        return None
    finest = max(beside, key=lambda candidate: (candidate.n_groups, candidate.standing))
    return _announced(finest.grouping, "lie side by side")


def is_slice_column(name: Any) -> bool:
    """Whether a column of this name gives the slices wherever they lie."""
    return re.search(_NAMES[_Name.SECTION], str(name), re.I) is not None


def _resolving(
    stacked: list[_Candidate], unclear: list[_Candidate], pattern: Pattern, likeness: Likeness
) -> Grouping:
    """Animals may each have several sections: the right grouping leaves nothing stacked."""

    def rank(c: _Candidate) -> tuple[float, ...]:
        parting = 0 if c.in_runs else round(pattern.repulsion(c.codes), 1)
        return -c.standing, not c.in_runs, -parting, c.n_groups

    stacked = sorted(stacked, key=rank)
    for candidate in stacked[:8]:
        within = Pattern(pattern.positions, candidate.codes)
        others = (other for other in stacked + unclear if other is not candidate)
        left = any(other.overlap(within, likeness) >= Overlap.UNCLEAR for other in others)
        if not left and not within.hides_sections:
            return candidate.grouping
    raise InputError(
        f"The groups in {_labels(stacked)} lie on top of each other, and no one column tells them "
        "apart. Add a column with a name for each section, and give it as ",
        Option("library_key", bare=True),
        ".",
    )


def _are_planes(groups: Ints, z: Float64) -> bool:
    return bool((pd.Series(z).groupby(groups).nunique() == 1).all())


def _columns(adata: AnnData) -> Iterator[Grouping]:
    for name, values in adata.obs.items():
        # Measurements are passed over without sorting all their values.
        some = values.iloc[:: len(values) // 2000 + 1]
        few = values.dtype.kind not in "fiu" or some.nunique() <= len(some) / 4
        if few and pd.api.types.is_hashable(some.iloc[0]):
            yield Grouping(f"obs[{name!r}]", values, name)


def _id_parts(names: pd.Index, rows: Ints) -> Iterator[Grouping]:
    """What joining tools add to ids, as in AAAC-2 or mouse1_AAAC."""
    for label, pattern in (
        ("the endings of the spot ids", r"[-_:.](?!z\d+$)([^-_:.]+)$"),  # not focal planes
        ("the beginnings of the spot ids", r"^(.+)[_:][^_:]+$"),
    ):
        parts = names[rows[::10]].astype(str).str.extract(pattern, expand=False)
        if 1 < parts.nunique(dropna=False) <= len(parts) / 4:
            yield Grouping(label, names.astype(str).str.extract(pattern, expand=False).fillna("0"))


def _candidates(groupings: list[Grouping], adata: AnnData, rows: Ints) -> Iterator[_Candidate]:
    for grouping in groupings:
        codes = grouping.codes
        n_groups = int(codes.max()) + 1
        if 1 < n_groups <= min(len(codes) / _SMALLEST_SECTION, _MOST_SECTIONS):
            n_runs = int(np.count_nonzero(np.diff(codes))) + 1
            in_runs = n_runs <= max(n_groups, min(4 * n_groups, len(codes) / 200))
            standing = _standing(grouping.column, adata)
            if in_runs and grouping.label.lower() in ("obs['z']", "the z coordinate"):
                standing = _Name.SOURCE
            yield _Candidate(grouping, codes[rows], n_groups, in_runs, standing)


def _standing(column: Any, adata: AnnData) -> _Name:
    if column is None:
        return _Name.UNKNOWN
    if column in (field_column(adata), _region_column(adata)):
        return _Name.BATCH
    found = (kind for kind, pattern in _NAMES.items() if re.search(pattern, str(column), re.I))
    return next(found, _Name.UNKNOWN)


def _region_column(adata: AnnData) -> Any:
    return adata.uns.get("spatialdata_attrs", {}).get("region_key")


def _labels(candidates: list[_Candidate]) -> str:
    return ", ".join(candidate.grouping.label for candidate in candidates[:8])


def _announced(grouping: Grouping, how: str) -> Grouping:
    notify(
        f"The groups in {grouping.label} {how}, so each is treated as a slice of its own. Set ",
        Option("library_key", bare=True),
        f" to choose another column, or to {ONE_SECTION!r} for a single slice.",
    )
    return grouping
