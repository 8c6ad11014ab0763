"""Tell from the names of its files which platform made a folder, and read it."""

from pathlib import Path

from anndata import AnnData

from zonate.errors import InputError, Option, listing
from zonate.io.finding import Source, contents, find_source
from zonate.io.platforms import cosmx, merscope, slideseq, stereoseq, visium, visium_hd, xenium
from zonate.io.platforms.tenx import MTX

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


def read_vendor(path: Path, platform: str | None, bin_size: int | str | None) -> AnnData:
    platform, source = _recognise(path, platform, bin_size)
    if platform == "stereoseq":
        return stereoseq.read(source, bin_size)
    if platform == "visium_hd":
        return visium_hd.read(source)
    if bin_size is not None:
        raise InputError(
            f"{path} is {platform} output with no choice of bins; leave ",
            Option("bin_size", bare=True),
            " out.",
        )
    return _BY_NAME[platform].read(source)


def _recognise(path: Path, platform: str | None, bin_size: int | str | None) -> tuple[str, Source]:
    wanted = [platform] if platform else PLATFORMS
    for place in (path, path / "outs"):
        found = {name: source for name in wanted if (source := _find(name, place, bin_size))}
        if "visium_hd" in found or "xenium" in found:
            found.pop("visium", None)  # they hold matrices that are laid out as Visium's
        if len(found) > 1:
            raise InputError(
                f"{place} holds output of {listing(found)}; choose one with ",
                Option("platform", bare=True),
                ".",
            )
        if found:
            return found.popitem()
    if path.is_file():
        if platform == "stereoseq":
            return platform, Source(path)
        raise InputError(
            f"{path} is not named like {platform or 'any vendor'}'s output, nor is it .h5ad. If it "
            "holds counts as CSV, TSV, Parquet or a 10x matrix, give a positions table with it."
        )
    expected = ", ".join(f"{_EXPECTED[name]} ({name})" for name in wanted)
    raise InputError(
        f"{path} holds {listing(p.name for p in reversed(contents(path)))}; expected {expected}. "
        "Give the folder that holds it, or for several slices a list of folders or files."
    )


def _find(platform: str, path: Path, bin_size: int | str | None) -> Source | None:
    if platform == "visium_hd":
        return visium_hd.find(path, bin_size)
    if platform == "stereoseq":
        return stereoseq.find(path, bin_size)
    return find_source(path, _BY_NAME[platform].COUNTS)


def needs_positions(path: Path) -> bool:
    """Whether `path` holds counts alone: a table or a 10x matrix, not a vendor's whole output."""
    if path.is_file():
        return stereoseq.find(path, None) is None
    return any(MTX.tag(file) is not None for file in contents(path))
