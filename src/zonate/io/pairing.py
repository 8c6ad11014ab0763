"""Work out which ids join a table of counts to a table of positions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from zonate.io.assembly import match_ids
from zonate.io.tables.columns import annotation_names, is_id, is_unnamed
from zonate.io.tables.numbers import is_number, to_text

_TRIED_IDS = 2000
# Cells are often numbered afresh in each of these.
_FIELD = r"(?i)fov|tile|image|roi|region|sample|slide|section|slice"


@dataclass(frozen=True)
class Key:
    """Ids that a table may know its spots by."""

    name: str
    ids: pa.ChunkedArray
    in_header: bool = field(default=False, kw_only=True)  # the spots are columns

    @cached_property
    def is_row_numbers(self) -> bool:
        """As R and pandas write them. Sorting and filtering may have shuffled and thinned them."""
        digits = rf"^\d{{1,{len(str(len(self.ids))) + 2}}}$"
        numbers = pc.match_substring_regex(self.ids[:_TRIED_IDS], digits)
        return is_unnamed(self.name) and pc.all(numbers).as_py()

    @cached_property
    def counts_up(self) -> bool:
        """0, 1, 2, ... or 1, 2, 3, ..."""
        start = self.ids[0].as_py()
        return start in ("0", "1") and self.ids.equals(numbered(len(self.ids), int(start)))


@dataclass(frozen=True)
class Link:
    counts: Key
    positions: Key
    share: float  # of the longer table's spots that the other has too

    @property
    def merit(self) -> float:
        """Row numbers match in any two files, so they outrank only ids that hardly match."""
        a, b = self.counts, self.positions
        same_name = a.name.lower() == b.name.lower() and not is_unnamed(a.name)
        return self.share * (1 + same_name) / (1 + a.is_row_numbers) / (1 + b.is_row_numbers)


def numbered(n: int, start: int = 0) -> pa.ChunkedArray:
    return to_text(pa.chunked_array([np.arange(start, start + n)]))


def find_keys(columns: Mapping[str, pa.ChunkedArray]) -> list[Key]:
    """The columns that might be ids: most of their values differ, and they measure nothing."""
    keys, facts = [], annotation_names(list(columns))
    for name, column in columns.items():
        some = _as_ids(column[:_TRIED_IDS])
        distinct, first = len(some.unique()) / len(some), some[0].as_py()
        if is_id(name) or is_unnamed(name) or not is_number(first or "0"):
            fits = distinct > 0.5 or name.lower() in ("barcode", "cell_id")
        else:
            fits = distinct > 0.9 and name not in facts and pc.all(pc.utf8_is_digit(some)).as_py()
        if fits:
            keys.append(Key(name, _as_ids(column)))
    return keys


def shared_keys(
    ours: Mapping[str, pa.ChunkedArray], theirs: Mapping[str, pa.ChunkedArray]
) -> list[tuple[Key, Key]]:
    """Ids that both tables name alike: numbers of any name, and ids within a field of view."""
    shared = [name for name in ours if name in theirs]
    fields = [name for name in shared if re.match(_FIELD, name)]
    pairs = []
    if all(key.is_row_numbers for key in find_keys(theirs)):
        for name in (name for name in shared if not is_unnamed(name)):
            ids = _as_ids(theirs[name])
            if len(ids.unique()) == len(ids) and pc.all(pc.utf8_is_digit(ids)).as_py():
                pairs.append((Key(name, _as_ids(ours[name])), Key(name, ids)))
    for name in (name for name in shared if is_id(name) and name not in fields and fields):
        if len(theirs[name].unique()) < len(theirs[name]):
            a, b = (
                pc.binary_join_element_wise(*(to_text(table[n]) for n in (*fields, name)), "_")
                for table in (ours, theirs)
            )
            pairs.append((Key(f"{name} in its field", a), Key(f"{name} in its field", b)))
    return pairs


def ranked_links(pairs: Sequence[tuple[Key, Key]]) -> list[Link]:
    """Each pair of a counts' key and a positions' key, the likeliest first."""
    links = (Link(ours, theirs, _share(ours.ids, theirs.ids)) for ours, theirs in pairs)
    return sorted(links, key=lambda link: (-link.merit, not is_id(link.positions.name)))


def _as_ids(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A numeric id is often written as 12.0 in one file and 12 in the other."""
    text = to_text(column)
    is_whole = pc.all(pc.ends_with(text, ".0")).as_py()
    return pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1") if is_whole else text


def _share(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> float:
    tried = ours.take(np.unique(np.linspace(0, len(ours) - 1, _TRIED_IDS).astype(int)))
    rows = match_ids(tried, theirs)
    n_matched = len(np.unique(rows[rows >= 0])) * len(ours) / len(tried)
    return n_matched / max(len(ours), len(theirs))
