"""Tell from the names or headers of its files which platform made a folder, and read it."""

import re
from collections.abc import Sequence
from pathlib import Path

from anndata import AnnData

from zonate.errors import InputError, Option, listing
from zonate.inputs.positions import field_column
from zonate.io.archives import as_folder, decompressed, ending, is_archive, unpacking
from zonate.io.finding import Name, Source, contents, find_source, holds_files, nested
from zonate.io.objects import tidy
from zonate.io.own_files import find_own, sole_file
from zonate.io.platforms import cosmx, merscope, slideseq, stereoseq, visium, visium_hd, xenium
from zonate.io.platforms.generic import read_pair, read_table
from zonate.io.platforms.tenx import BARE_H5, MTX, is_matrix
from zonate.io.stored import read_store
from zonate.io.tables.spots import read_spot_table

_BY_NAME = {
    "xenium": xenium,
    "visium": visium,
    "merscope": merscope,
    "cosmx": cosmx,
    "slideseq": slideseq,
}
_EXPECTED = {
    "visium_hd": "binned_outputs/",
    **{platform: module.COUNTS[0].example for platform, module in _BY_NAME.items()},
    "stereoseq": "*.gem or *.gef",
}
PLATFORMS = tuple(_EXPECTED)


def read_files(
    path: Path, positions: Path | None, platform: str | None, bin_size: int | str | None
) -> AnnData:
    """A vendor's output, one file that holds all, or counts with the table `positions`."""
    with unpacking():
        found = None if positions else _recognise(path, platform, bin_size)
        if found and found[0] == "stereoseq":
            return stereoseq.read(found[1], bin_size)
        if found and found[0] == "visium_hd":
            return visium_hd.read(found[1])
        check_no_bins(path, bin_size)
        if found:
            return _BY_NAME[found[0]].read(found[1])
        if positions:
            path, positions = sole_file(path), sole_file(positions)
        elif holds_files(path):
            path, positions = _own_files(path, platform)
        if ending(path) != ".h5ad":
            adata = _read_tables(path, positions)
            return adata if field_column(adata) is None else tidy(adata)
        if positions:
            raise InputError(
                f"{path} brings its own positions; leave ", Option("positions"), " out."
            )
        with decompressed(path) as plain:  # a copy goes, so nothing may be left in it
            return tidy(read_store(plain, lazy=False))


def check_no_bins(name: object, bin_size: int | str | None) -> None:
    if bin_size is not None:
        raise InputError(
            f"{name} has no choice of bins; leave ", Option("bin_size", bare=True), " out."
        )


def needs_positions(path: Path) -> bool:
    """Whether `path` may hold counts alone: a table or a 10x matrix, not a whole output."""
    if is_archive(path):
        return re.search(r"matrix|\.(csv|tsv|txt)\.", path.name.lower()) is not None
    if path.is_file():
        return ending(path) != ".h5ad" and stereoseq.find(path, None) is None
    return any(name.tag(file) is not None for name in MTX for file in contents(path))


def _read_tables(path: Path, positions: Path | None) -> AnnData:
    if positions is None or positions.samefile(path):
        for name in (module.POSITIONS for module in _BY_NAME.values() if positions is None):
            if name.tag(path) is not None and name.tag_by_header(path) is not None:
                raise InputError(
                    f"{path} holds a vendor's positions and measurements, but no counts; give the "
                    "folder that holds both."
                )
        return read_table(path)
    table = read_spot_table(positions)
    if cosmx.COUNTS[0].tag_by_header(path) is not None and {"fov", "cell_ID"} <= {*table.columns}:
        return cosmx.read_with(path, table)
    adata = read_pair(path, table)
    if visium.is_visium(table, adata):
        visium.tell_capture_areas_apart(adata, Source(positions))
    return adata


def _recognise(
    path: Path, platform: str | None, bin_size: int | str | None
) -> tuple[str, Source] | None:
    """The platform and its counts. None for files that are no vendor's."""
    if ending(path) == ".h5ad":
        return None
    wanted = [platform] if platform else list(PLATFORMS)
    if is_archive(path) and needs_positions(path) and (found := _by_name(path, wanted, bin_size)):
        return found.popitem()  # a matrix, with its positions beside it
    places = []
    for place in nested(path):
        places.append(place)
        if found := _by_name(place, wanted, bin_size) or _by_positions(place, wanted, MTX):
            return _only(found, place)
    for place in places:
        if found := _by_header(place, wanted) or _by_positions(place, wanted, [BARE_H5]):
            return _only(found, place)
    if path.is_file() and not is_archive(path):
        if platform == "stereoseq":
            return platform, Source(path)
        if is_matrix(path):
            raise InputError(
                f"{path} has no vendor's positions beside it; give a positions table with ",
                Option("positions"),
                ".",
            )
    return None


def _own_files(path: Path, platform: str | None) -> tuple[Path, Path | None]:
    """The counts and positions in a folder or archive, if there is no doubt which they are."""
    for place in nested(path):
        if found := find_own(place):
            return found
    expected = [f"{_EXPECTED[name]} ({name})" for name in ([platform] if platform else PLATFORMS)]
    raise InputError(
        f"{path} holds {listing(p.name for p in reversed(contents(as_folder(path))))}; expected "
        f"{', '.join(expected)}, one .h5ad file, or one table each of counts and positions. Give "
        "the folder that holds it, or for several slices a list of folders or files."
    )


def _only(found: dict[str, Source], place: Path) -> tuple[str, Source]:
    if len(found) > 1:
        raise InputError(
            f"{place} holds output of {listing(found)}; choose one with ",
            Option("platform", bare=True),
            ".",
        )
    return found.popitem()


def _by_name(path: Path, wanted: list[str], bin_size: int | str | None) -> dict[str, Source]:
    def find(platform: str) -> Source | None:
        if platform == "visium_hd":
            return visium_hd.find(path, bin_size)
        if platform == "stereoseq":
            return stereoseq.find(path, bin_size)
        return find_source(path, _BY_NAME[platform].COUNTS)

    found = {name: source for name in wanted if (source := find(name))}
    if "visium_hd" in found or "xenium" in found:
        found.pop("visium", None)  # they hold matrices that are laid out as Visium's
    return found


def _by_positions(path: Path, wanted: list[str], names: Sequence[Name]) -> dict[str, Source]:
    """A bare 10x matrix could be any platform's, so the positions beside it decide."""
    wanted = [name for name in ("visium", "xenium", "slideseq") if name in wanted]
    source = find_source(path, names) if wanted else None
    if source is None:
        return {}
    found = [name for name in wanted if source.beside(_BY_NAME[name].POSITIONS, "spatial")]
    if not found:
        tables = contents(source.path.parent)
        headers = {name: _BY_NAME[name].POSITIONS.tag_by_header for name in wanted}
        found = [name for name in wanted if any(headers[name](p) is not None for p in tables)]
    # With none, Visium's reader says what is missing.
    return dict.fromkeys(found or wanted[: path.is_dir()], source)


def _by_header(path: Path, wanted: list[str]) -> dict[str, Source]:
    names = {name: module.COUNTS for name, module in _BY_NAME.items()}
    names["stereoseq"] = (stereoseq.GEM,)
    found = {name: find_source(path, names.get(name, ()), by_header=True) for name in wanted}
    return {name: source for name, source in found.items() if source}
