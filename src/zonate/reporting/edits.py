"""The file of edits that the report saves: checking it, and turning it into names and labels."""

import json
import math
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.errors import InputError, listing
from zonate.inputs.gene_names import gene_columns
from zonate.reporting.strokes import Stroke, stroke_labels
from zonate.results.labels import Labels, find_labels, find_layout

_VERSION = 1
_MOST_BYTES = 20_000_000
_MOST_LETTERS = 1000


@dataclass(frozen=True)
class Edits:
    """Checked edits. With `labels`, fit again from them; without, apply `names` to `level`."""

    title: str  # of the report in which they were made
    level: str | None  # the `obs` column that was edited, or None if there were no domains
    names: dict[str, str]  # new by old; domains that come to share a name are merged
    labels: pd.Series | None  # for `tl.domains(labels=)`, with the new names already in it
    genes: list[str]  # whose maps the next report should hold


def fingerprint(adata: AnnData, key: str = "domain") -> str:
    """Tells these spots, in these places and slices, from any others."""
    positions, slices, *_ = find_layout(adata, key)
    places = zlib.crc32(positions.astype("<f4").tobytes())
    return f"{adata.n_obs}-{places:08x}-{zlib.crc32(slices.astype('<i4').tobytes()):08x}"


def read_edits(path: str | os.PathLike[str], adata: AnnData, key: str = "domain") -> Edits:
    """Read a report's edits, and refuse them unless that report was made from `adata`.

    Parameters
    ----------
    path
        The file that the report's Edit tab saved.
    adata
        The result that the report showed. It is not changed.
    key
        The `obs` column of domains that the report was made with.
    """
    path = Path(path).expanduser()
    content = _load(path)
    try:
        title, level = str(content["title"]), content["level"]
        names = {old: _name(new) for old, new in content["names"].items()}
        strokes = [_stroke(entry) for entry in content["strokes"]]
        replaced, genes = ([*map(_name, content[part])] for part in ("replaced", "genes"))
        same_data = content["data"] == fingerprint(adata, key)
        domains = find_labels(adata, level) if level in adata.obs else None
        same_domains = content["labels"] == (domains and domains.checksum)
    except InputError:
        raise
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged ({type(error).__name__}: {error}); "
            "download the edits from the report again."
        ) from error
    if not (same_data and same_domains):
        other = "other data" if not same_data else "other domains of these data, from another run"
        raise InputError(
            f"{path} was made for {other}, in the report {title!r}; "
            "give the folder of the report in which you made it."
        )
    if not (names or strokes or genes):
        raise InputError(f"{path} holds no edits; make some under Edit in the report.")
    if unknown := set(names) - set(domains.names if domains else ()):
        raise InputError(
            f"{path} renames {listing(sorted(unknown))}, but there is no such domain; "
            "download the edits from the report again."
        )
    labels = None
    if strokes:
        edited = _renamed(domains, names) if domains else None
        labels = stroke_labels(adata, key, strokes, edited, replaced)
    present = gene_columns(adata, genes) >= 0
    return Edits(title, level, names, labels, np.array(genes, str)[present].tolist())


def _load(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file at {path}; the report's Edit tab saves edits.json.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(
            f"{path} is over {_MOST_BYTES // 10**6} MB, so it is no file of edits; "
            "give the edits.json that the report saved."
        )
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not whole JSON ({error}); give the edits.json that the report saved."
        ) from error
    if not isinstance(content, dict) or content.get("format") != "zonate-edits":
        raise InputError(f"{path} is no file of edits; give the edits.json that the report saved.")
    if (version := content.get("version")) != _VERSION:
        raise InputError(
            f"{path} has format version {version!r}, and this Zonate reads version {_VERSION}; "
            "upgrade Zonate."
        )
    return content


def _name(name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= _MOST_LETTERS or "\0" in name:
        raise ValueError(f"{str(name)[:50]!r} is not a name")
    name.encode()  # half a character could not be written to any file
    return name.strip()


def _stroke(entry: dict[str, Any]) -> Stroke:
    points, width = np.array(entry["points"], float), float(entry["width"])
    if points.ndim != 2 or points.shape[1] != 2 or not (np.abs(points) < 1e30).all():
        raise ValueError("a stroke's points are not pairs of numbers")
    if not 0 < width < math.inf:
        raise ValueError(f"a stroke's width is {width}")
    return Stroke(_name(entry["name"]), str(entry["slice"]), width, points)


def _renamed(domains: Labels, names: dict[str, str]) -> Labels:
    numbers, new = pd.factorize(np.array([names.get(old, old) for old in domains.names], object))
    return Labels(domains.key, np.append(numbers, -1)[domains.codes], list(new))
