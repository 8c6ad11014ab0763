"""Stereo-seq: a GEM or GEF file, or the SAW folder that holds them."""

import re
from pathlib import Path

from anndata import AnnData

from zonate.errors import InputError, Option, listing, notify
from zonate.io.archives import ending, is_archive
from zonate.io.assembly import build
from zonate.io.finding import TABLE, Name, Source, contents
from zonate.io.platforms.gef import is_proteomics, read_gef
from zonate.io.platforms.gem import read_gem

USUAL_NANOBALLS = 50
GEM = Name("", TABLE, "", r"^(?=(.*,)?gene(id|name)?,)(?=(.*,)?x,y)(.*,)?(mid|umi)counts?(,|$)")
# Where SAW 8, and SAW 7 and earlier, put their matrices.
_FOLDERS = r"feature_expression|\d+\.(count|tissuecut|cellcut)"


def find(path: Path, bin_size: int | str | None) -> Source | None:
    if path.is_file():
        return Source(path) if _is_matrix(path) else None
    folders = [path, *(p for p in contents(path) if re.fullmatch(_FOLDERS, p.name))]
    every = [file for folder in folders for file in contents(folder) if _is_matrix(file)]
    # Stereo-CITE writes its antibodies to files of the same kinds, beside those of the RNA.
    files = [file for file in every if not _is_protein(file)] or every
    if len({file.name.split(".")[0] for file in files}) > 1:
        raise InputError(
            f"{path} holds several Stereo-seq files: {listing(file.name for file in files)}. "
            "Give one of them, or a list of them."
        )

    def merit(file: Path) -> tuple[bool, ...]:
        name = file.name.lower()
        fits = ("cellbin" in name) == (bin_size == "cells")
        return fits, ".tissue." in name, ".raw." not in name, ".adjusted." in name, ".gef" in name

    if len(every) > 1:
        notify(f"Reading {max(files, key=merit)}; give another file's path to read that one.")
    return Source(max(files, key=merit)) if files else None


def read(source: Source, bin_size: int | str | None) -> AnnData:
    reader = read_gef if ending(source.path) == ".gef" else read_gem
    counts, positions, used = reader(source.path, bin_size, USUAL_NANOBALLS)
    if used is None:
        notify(
            f"{source.path} is binned already, so its places are kept as they are. For positions "
            "in nanoballs, put the bins' size in its name, as in A_bin50.gem."
        )
        return build(counts, positions, platform="stereoseq")
    if bin_size is None and used != "cells":
        notify(
            f"Reading {source.path} in bins of {used} nanoballs; choose another with ",
            Option("bin_size", bare=True),
            ".",
        )
    return build(counts, positions, platform="stereoseq", unit="nanoball", bin_size=used)


def _is_matrix(path: Path) -> bool:
    named = {".gem", ".gef"} & {suffix.lower() for suffix in path.suffixes[-3:]}
    return bool(named) and path.is_file() and not is_archive(path)


def _is_protein(path: Path) -> bool:
    named = re.search(r"(?i)[._-](protein|adt)[._-]", path.name)
    return bool(named) or (path.suffix.lower() == ".gef" and is_proteomics(path))
