"""Nested dataclasses of arrays in one zip file of JSON and .npy. Loading never runs code."""

import json
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

_INDEX = "model.json"


def write_archive(path: Path, content: Any) -> None:
    arrays: dict[str, np.ndarray] = {}
    index = json.dumps(_flatten(content, "arrays", arrays), indent=1, allow_nan=False)
    with zipfile.ZipFile(path, "w") as archive:
        # ZipInfo's fixed date makes the same model the same bytes.
        archive.writestr(zipfile.ZipInfo(_INDEX), index)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w") as member:
                np.save(member, array, allow_pickle=False)


def read_index(archive: zipfile.ZipFile) -> Any:
    return json.loads(archive.read(_INDEX))


def rebuild(kind: Any, node: Any, archive: zipfile.ZipFile) -> Any:
    """The value of type `kind` that `node` of the index describes. The file never names a type."""
    if isinstance(kind, UnionType):
        return None if node is None else rebuild(get_args(kind)[0], node, archive)
    if get_origin(kind) is list:
        return [rebuild(get_args(kind)[0], item, archive) for item in node]
    if kind is np.ndarray:
        with archive.open(node) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{f.name: rebuild(hints[f.name], node[f.name], archive) for f in fields(kind)})
    return (get_origin(kind) or kind)(node)


def _flatten(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _flatten(item, f"{name}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, list):
        return [_flatten(item, f"{name}/{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[f"{name}.npy"] = value
        return f"{name}.npy"
    return value.item() if isinstance(value, np.generic) else value
