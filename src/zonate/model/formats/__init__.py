"""Each version of the model file, and its migration to the next."""

from pathlib import Path

from zonate.errors import InputError
from zonate.model.archive import read_archive, write_archive
from zonate.model.formats import format1, format2
from zonate.model.formats.format2 import SavedModel

FORMAT_VERSION = 2
_MIGRATIONS = {1: format1.to_format2}


def write_model(path: Path, model: SavedModel) -> None:
    header = {"format": "zonate", "format_version": FORMAT_VERSION}
    write_archive(path, header | format2.to_record(model))


def read_model(path: Path) -> SavedModel:
    record = read_archive(path)
    if record["format"] != "zonate":
        raise ValueError("it is another program's file")
    if (version := record["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this Zonate reads up to version "
            f"{FORMAT_VERSION}; upgrade Zonate to open it."
        )
    for older in range(version, FORMAT_VERSION):
        record = _MIGRATIONS[older](record)
    return format2.from_record(record)
