"""The user's own labels, from a column or from files, as one value for each spot."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted

from zonate.arrays import Ints
from zonate.errors import InputError, Option, check_number, listing, notify
from zonate.inputs import find_positions, find_slices
from zonate.inputs.label_columns import clean_labels
from zonate.inputs.tissue import check_anndata
from zonate.io.drawings import Shape, cover, image_scale, read_geojson
from zonate.io.label_tables import LabelTable, read_label_table
from zonate.spatial.neighbors import slice_rows

PathLike = str | os.PathLike[str]
Mark = tuple[str, Ints]  # a name, and the rows that it was given to

# With fewer of a file's ids in the data, it is of another run, and any match is chance.
_LEAST_FOUND = 0.1


def read_labels(
    adata: AnnData,
    source: PathLike | Sequence[PathLike] | Mapping[str, PathLike | Sequence[PathLike]],
    *,
    pixel_size: float | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
) -> pd.Series:
    """Read what was drawn or annotated on the tissue, as a column for `tl.domains(labels=)`.

    Parameters
    ----------
    adata
        The spots to label. It is not changed.
    source
        An `obs` column; a CSV of ids and labels, as Loupe Browser and Xenium Explorer export
        them; Xenium Explorer's cells or coordinates of selections; or QuPath's GeoJSON. Give a
        list for several files, and a dictionary from slices' names to files for several slices.
    pixel_size
        The length of one unit of the shapes' coordinates, in the positions' unit. By default,
        GeoJSON is in pixels of the platform's full image, and a CSV's outlines are in microns.
    spatial_key, library_key
        Where the positions and slices are.

    Returns
    -------
    A categorical Series with the index of `obs`, missing wherever nothing was drawn. Where labels
    overlap, the one that covers fewer spots wins.
    """
    check_anndata(adata)
    if isinstance(source, str) and source in adata.obs:
        return clean_labels(adata.obs[source])
    if pixel_size is not None:
        check_number("pixel_size", pixel_size, 1e-12)
    by_slice = source if isinstance(source, Mapping) else {"": source}
    files = [(path, str(name)) for name in by_slice for path in _paths(adata, by_slice[name])]
    spots = _Spots(adata, spatial_key, library_key)
    marks = [mark for path, name in files for mark in spots.marks(path, name or None, pixel_size)]
    names = natsorted({name for name, _ in marks})
    codes, numbers = np.full(adata.n_obs, -1), {name: i for i, name in enumerate(names)}
    for name, rows in sorted(marks, key=lambda mark: -len(mark[1])):
        codes[rows] = numbers[name]
    labels = pd.Categorical.from_codes(codes, names).remove_unused_categories()
    if len(labels.categories) == 0:
        raise InputError("The files of labels name no spot; export them again after drawing.")
    if lost := [name for name in names if name not in labels.categories]:
        notify(f"The labels {listing(lost)} have no spot of their own, and are left out.")
    return pd.Series(labels, adata.obs_names, name="labels")


def _paths(adata: AnnData, given: PathLike | Sequence[PathLike]) -> Iterator[Path]:
    for entry in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(entry, str | os.PathLike):
            raise InputError(
                f"Labels come from a column's name or a path, not {type(entry).__name__}."
            )
        if not (path := Path(entry).expanduser()).is_file():
            raise InputError(
                f"{str(entry)!r} is neither a file of labels nor a column of obs, which has "
                f"{listing(adata.obs.columns)}."
            )
        yield path


class _Spots:
    """What a file's labels are matched to: the spots' ids, positions and slices."""

    def __init__(self, adata: AnnData, spatial_key: str, library_key: str | None) -> None:
        self.uns, self.positions = adata.uns, find_positions(adata, spatial_key)
        codes, names, _ = find_slices(adata, self.positions, library_key)
        self.slices = dict(zip(names, slice_rows(codes), strict=False))
        own = [pd.Index(adata.obs["spot_id"].astype(str))] if "spot_id" in adata.obs else []
        self.ids = [*own, adata.obs_names.astype(str)]
        self.all_ids = self.ids[0].append(self.ids[1:])

    def marks(self, path: Path, name: str | None, pixel_size: float | None) -> Iterator[Mark]:
        """`name` is the slice that the user gave the file for."""
        if {".geojson", ".json"} & set(map(str.lower, path.suffixes[-2:])):
            return self._drawn(read_geojson(path), path, name, pixel_size, in_pixels=True)
        table = read_label_table(path, self.all_ids)
        if table.holds_outlines:
            return self._drawn(table.outlines(), path, name, pixel_size, in_pixels=False)
        return self._listed(table, name)

    def _slice(self, path: Path, name: str | None) -> str | None:
        """The slice that was named, the only one, or the one in the file's name."""
        if len(self.slices) == 1:
            return next(iter(self.slices))
        if name is None:
            word = r"(?<![a-z\d]){}(?![a-z\d])"
            named = [
                s for s in self.slices if re.search(word.format(re.escape(s)), path.stem, re.I)
            ]
            return named[0] if len(named) == 1 else None
        if name not in self.slices:
            raise InputError(
                f"{path} is for the slice {name!r}, but the slices are {listing(self.slices)}."
            )
        return name

    def _which_slice(self, path: Path) -> InputError:
        return InputError(
            f"{path} could be of any of the slices {listing(self.slices)}; put its slice's name "
            "in the file's name or, for a table of ids, in a column 'sample'."
        )

    def _drawn(
        self,
        shapes: list[Shape],
        path: Path,
        name: str | None,
        scale: float | None,
        in_pixels: bool,
    ) -> Iterator[Mark]:
        if (name := self._slice(path, name)) is None:
            raise self._which_slice(path)
        facts, rivals = self.uns.get("zonate", {}), []
        if scale is None and in_pixels:
            scale, images = image_scale(facts, path), self.uns.get("spatial", {})
            own = images.get(name if len(images) != 1 else next(iter(images)), {})
            factors = own.get("scalefactors", {}) if isinstance(own, Mapping) else {}
            rivals = [1 / value for key, value in factors.items() if key.endswith("_scalef")]
        rows, scale = self.slices[name], scale or 1 / facts.get("microns_per_unit", 1)
        covered = cover(shapes, self.positions[rows, :2], scale, rivals, path)
        return ((shape.name, rows[own]) for shape, own in zip(shapes, covered, strict=True))

    def _listed(self, table: LabelTable, name: str | None) -> Iterator[Mark]:
        path, labels = table.path, table.labels(self.all_ids)
        parts, slices = [(name, labels)], table.slices
        if slices is not None and max(len(self.slices), slices.nunique()) > 1:
            parts = list(labels.groupby(slices.to_numpy()))
            if name or len(self.slices) == 1:
                name = name or next(iter(self.slices))
                parts = [(name, part) for own, part in parts if own == name or len(parts) == 1]
            if not parts:
                raise InputError(
                    f"{path} has labels for the slices {listing(slices.unique())}, and none is "
                    f"{name!r}; keep only that slice's rows."
                )
        for own, part in parts:
            if (part := part.dropna()).empty:
                continue
            if (names := part.groupby(level=0).nunique()).max() > 1:
                raise InputError(
                    f"{path} gives {names.idxmax()!r} more than one label; keep one, or name "
                    "each row's slice in a column 'sample'."
                )
            rows = self._rows(part.index, path, self._slice(path, own))
            found = pd.Series(rows)[rows >= 0].groupby(part.to_numpy()[rows >= 0])
            yield from ((label, members.to_numpy()) for label, members in found)

    def _rows(self, wanted: pd.Index, path: Path, name: str | None) -> Ints:
        """The row of each id, or -1. Some tools drop 10x's suffix "-1", so it may be missing."""
        rows = np.arange(len(self.positions)) if name is None else self.slices[name]
        plain = wanted.str.removesuffix("-1")
        spellings = (ids[rows].str.removesuffix("-1") for ids in self.ids)
        ids = max(spellings, key=lambda ids: plain.isin(ids).sum())
        rows, ids = rows[hit := ids.isin(plain)], ids[hit]
        if ids.has_duplicates and name is None:
            raise self._which_slice(path)
        if ids.has_duplicates:
            raise InputError(
                f"Several spots are called {ids[ids.duplicated()][0]!r}, so {path} cannot tell "
                "them apart; name their slices' column with ",
                Option("library_key"),
                ".",
            )
        found = np.r_[rows, -1][ids.get_indexer(plain)]
        if (found >= 0).mean() < _LEAST_FOUND:
            raise InputError(
                f"Only {(found >= 0).sum():,} of the {len(found):,} ids in {path} are in the data. "
                f"It has ids like {listing(wanted, 2)}, and the data {listing(self.ids[0], 2)}; "
                "export the labels from the same run and bin size."
            )
        if n_absent := int((found < 0).sum()):
            notify(f"{n_absent:,} of the {len(found):,} ids in {path} are not in the data.")
        return found
