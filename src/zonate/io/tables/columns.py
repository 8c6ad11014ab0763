"""What a column's name says it holds: ids, or facts about a spot that are no gene's counts."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from zonate.arrays import Bools
from zonate.inputs.axes import coordinate_systems

_MOST_ALIKE = 30
_UNNAMED = re.compile(r"|X(\.\d)?|V1|\.\.\.1|(?i:unnamed: [\d.]+|index|(__index_)?level_0_*)")
_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_ID = re.compile(
    r"(.*_)?(id|barcodes?|label|name|number)|cell|spot|bead|object|gene"
    r"|(entity|cell|spot|bead|object|gene)_?(id|number|num|no|index|label|name)s?"
)
# Whole words only, and none that is a gene's symbol on its own, as MAX, SNN and row are.
_FACT = re.compile(
    r"(?<![a-z0-9])(area|volume|perimeter|diameter|radius|width|height"
    r"|distance|density|nuclei|eccentricity"
    r"|solidity|circularity|anisotropy|elongation|orientation|counts?|ncount|nfeature"
    r"|n_(feature|gene|umi)|umis?|genes|features|transcripts|percent|pct(?=_[a-z])|fraction|score"
    r"|clusters?|leiden|louvain|snn_res|umap\d?|tsne\d?|pca?(?=_\d)|celltype|ident"
    r"|fov|tile|image|roi|tissue|array|sample|batch|slide|slice|section|patient|replicate"
    r"|condition|timepoint|dapi|size_factor|(min|max)_?[xyz]|[xyz]_?(min|max)"
    r"|(length|size|ratio|type|domain|region|layer|class|group|depth|time)$)(?![a-z0-9])"
)
# How words differ from symbols. The genes of some species and panels are spelled so too.
_WORDY = (r"[_ (/]", r"[a-z]{7}|[A-Z]{8}", r"^[a-z]{3,}$", r"[a-z]{2}[.A-Z][a-z]{2}|^n[A-Z]")


def is_unnamed(name: str) -> bool:
    """As R and pandas head their row names."""
    return _UNNAMED.fullmatch(name) is not None


def is_id(name: str) -> bool:
    return _ID.fullmatch(_words(name)) is not None


def annotation_names(names: Sequence[str]) -> set[str]:
    """The names, among those of genes or spots, of ids, coordinates and measurements."""
    found = {}
    for name in names:
        if _ID.fullmatch(words := _words(name)):
            found[name] = "id"
        elif match := _FACT.search(words):
            found[name] = match[1]
    # A word that most names share, as in CD3_count or sample_1, is just how they are spelled.
    uses = Counter(found.values())
    most = min(max(len(names) / 2, 3), _MOST_ALIKE)
    kept = {name for name, word in found.items() if uses[word] <= most or word == "id"}
    kept |= {"row", "col"} if {"row", "col"} <= set(names) else set()
    return kept | {name for axes in coordinates_among_genes(names) for name in axes}


def unlike_genes(names: pd.Index, annotations: Bools) -> Bools:
    """Names that stand before or after all the genes, and are not spelled as most of them are."""
    odd = annotations.copy()
    for pattern in _WORDY if not annotations.all() else ():
        wordy = np.asarray(names.str.contains(pattern), bool)
        odd |= wordy & (wordy[~annotations].mean() < 0.3)
    at_edge = np.logical_and.accumulate(odd) | np.logical_and.accumulate(odd[::-1])[::-1]
    return at_edge & ~annotations & ~odd.all()


def coordinates_among_genes(names: Sequence[str]) -> list[list[str]]:
    """Flies have genes named y and z, so a y needs its x, and a z must stand beside them."""
    systems = []
    for x, y, *z in coordinate_systems(names):
        if len(y) > 1 or x.islower() == y.islower():
            near = [
                name
                for name in z
                if len(name) > 1 or names.index(name) in (names.index(y) + 1, names.index(x) - 1)
            ]
            systems.append([x, y, *near])
    return systems


def _words(name: str) -> str:
    """nCount_RNA and "Cell Area" as n_count_rna and cell_area."""
    return _BREAK.sub("_", name).lower().strip("_")
