"""A record of plain values and arrays, in one zip file of JSON and .npy. Loading runs no code."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

_INDEX = "model.json"
_MOST_BYTES = 2**30


def write_archive(path: Path, record: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}
    index = json.dumps(_without_arrays(record, "arrays", arrays), indent=1, allow_nan=False)
    with zipfile.ZipFile(path, "w") as archive:
        # ZipInfo's fixed date makes the same model the same bytes.
        archive.writestr(zipfile.ZipInfo(_INDEX), index)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w") as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise ValueError("it unpacks to more than 1 GB")
        if (member := archive.testzip()) is not None:
            raise ValueError(f"{member} fails its checksum")
        return _with_arrays(json.loads(archive.read(_INDEX)), "arrays", archive)


def _without_arrays(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _without_arrays(item, f"{place}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_arrays(item, f"{place}/{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[f"{place}.npy"] = value
        return f"{place}.npy"
    return value.item() if isinstance(value, np.generic) else value


def _with_arrays(node: Any, place: str, archive: zipfile.ZipFile) -> Any:
    if isinstance(node, dict):
        return {key: _with_arrays(item, f"{place}/{key}", archive) for key, item in node.items()}
    if isinstance(node, list):
        return [_with_arrays(item, f"{place}/{i}", archive) for i, item in enumerate(node)]
    if node == f"{place}.npy":
        with archive.open(node) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    return node
