"""Name slices after their paths, leaving out the parts that every run shares."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

_ENDING = (
    r"(?i)(\.(gz|bz2|xz|tar|tgz|zip|h5ad|h5|zarr|csv|tsv|txt|parquet|mtx|ge[mf]|tissue|cellbin"
    r"|adjusted))+$"
)
_VENDOR_WORDS = (
    r"(?i)(filtered|raw)_feature_(bc|cell)_matrix|cell_feature_matrix|cell_by_gene|exprMat_file"
    r"|MappedDGEForR|digital_expression|MoleculesPerMatchedBead|(?<![a-z])matrix$"
)
_GENERIC = (
    r"(?i)|outs|(binned|segmented)_outputs|square_\d+um|feature_expression|tables?|counts|a?data"
    r"|\d+\.(tissue|cell)cut"
)


def slice_name(path: Path) -> str:
    return slice_names([path])[0]


def slice_names(paths: Sequence[Path | None]) -> list[str]:
    """A different name for each path. None stands for data that has no path."""
    parts = [_telling_parts(path) if path else [f"slice{i + 1}"] for i, path in enumerate(paths)]
    names = [own[-1] for own in parts]
    for name, n_uses in Counter(names).items():
        if n_uses == 1:
            continue
        # Add the folder above, as far up as it takes to tell them apart.
        rivals = [i for i, own in enumerate(parts) if own[-1] == name]
        for depth in range(2, max(len(parts[i]) for i in rivals) + 1):
            above = [parts[i][-depth] if len(parts[i]) >= depth else "" for i in rivals]
            if len(set(above)) > 1:
                for i, folder in zip(rivals, above, strict=True):
                    names[i] = f"{folder}_{names[i]}".lstrip("_")
            if len({names[i] for i in rivals}) == len(rivals):
                break
    return made_distinct(names)


def made_distinct(names: Sequence[str]) -> list[str]:
    """Names that differ from each other and can be keys in an HDF5 file."""
    distinct: dict[str, None] = {}
    for name in (name.replace("/", "_") for name in names):
        numbered = (f"{name}_{i}" for i in range(2, len(names) + 2))
        distinct.setdefault(next(n for n in chain([name], numbered) if n not in distinct))
    return list(distinct)


def _telling_parts(path: Path) -> list[str]:
    # Not `resolve`: a link's own name is the one that the user chose.
    parts = Path(os.path.normpath(path.absolute())).parts[1:]
    bare = (re.sub(_VENDOR_WORDS, "", re.sub(_ENDING, "", part)).strip("_-. ") for part in parts)
    return [part for part in bare if not re.fullmatch(_GENERIC, part)] or ["slice"]
