"""Stereo-seq: a GEM or GEF file, or the SAW folder that holds them."""

from pathlib import Path

from anndata import AnnData

from zonate.errors import InputError, Option, listing, notify
from zonate.io.assembly import build
from zonate.io.finding import Source, contents
from zonate.io.platforms.gef import read_gef
from zonate.io.platforms.gem import read_gem

USUAL_NANOBALLS = 50


def find(path: Path, bin_size: int | str | None) -> Source | None:
    if path.is_file():
        return Source(path) if _is_matrix(path) else None
    files = [p for p in (*contents(path), *contents(path / "feature_expression")) if _is_matrix(p)]
    if len({file.name.split(".")[0] for file in files}) > 1:
        raise InputError(
            f"{path} holds several Stereo-seq files: {listing(file.name for file in files)}. "
            "Give one of them, or a list of them."
        )

    def merit(file: Path) -> tuple[bool, ...]:
        name = file.name.lower()
        fits = ("cellbin" in name) == (bin_size == "cells")
        return fits, ".tissue." in name, ".adjusted." in name, name.endswith(".gef")

    if len(files) > 1:
        notify(f"Reading {max(files, key=merit)}; give another file's path to read that one.")
    return Source(max(files, key=merit)) if files else None


def read(source: Source, bin_size: int | str | None) -> AnnData:
    reader = read_gef if source.path.suffix.lower() == ".gef" else read_gem
    counts, positions, used = reader(source.path, bin_size, USUAL_NANOBALLS)
    if bin_size is None and used != "cells":
        notify(
            f"Reading {source.path} in bins of {used} nanoballs; choose another with ",
            Option("bin_size", bare=True),
            ".",
        )
    return build(counts, positions, platform="stereoseq", unit="nanoball", bin_size=used)


def _is_matrix(path: Path) -> bool:
    return path.is_file() and bool({".gem", ".gef"} & {s.lower() for s in path.suffixes[-3:]})
