"""Find the data in a folder or archive that is no vendor's."""

import re
from pathlib import Path

from zonate.errors import notify
from zonate.io.archives import ending, is_archive
from zonate.io.finding import TABLE, contents, nested, of_one_sample
from zonate.io.tables.columns import coordinates_among_genes
from zonate.io.tables.layout import header_of

_NOTES = r"(?i)read_?me|licen[cs]e|md5|sha\d|checksum|manifest|filelist"


def find_own(folder: Path) -> tuple[Path, Path | None] | None:
    """Its one `.h5ad` file, its one table, or its tables of counts and of positions."""
    files = _data_files(folder)
    stores = [file for file in files if ending(file) == ".h5ad"]
    if len(found := stores or files) == 1:
        notify(f"Reading {found[0].name}.")
        return found[0], None
    if stores or len(files) != 2 or not of_one_sample(*files):
        return None
    # Positions name their coordinates, or have no header and few columns.
    table, counts = sorted(files, key=lambda file: (not _is_placed(file), len(header_of(file))))
    if _is_placed(counts) or not (_is_placed(table) or len(header_of(table)) <= 4):
        return None
    notify(f"Reading {counts.name}, with the positions in {table.name}.")
    return counts, table


def sole_file(path: Path) -> Path:
    """The only file in an archive. Any other path stands for itself."""
    for folder in nested(path) if is_archive(path) else ():
        if len(files := _data_files(folder)) == 1 and len(contents(folder)) == 1:
            return files[0]
    return path


def _data_files(folder: Path) -> list[Path]:
    return [
        file
        for file in contents(folder)
        if file.is_file()
        and (ending(file) == ".h5ad" or re.search(rf"(?i){TABLE}$", file.name))
        and not re.match(_NOTES, file.name)
    ]


def _is_placed(file: Path) -> bool:
    return bool(coordinates_among_genes(header_of(file)))
