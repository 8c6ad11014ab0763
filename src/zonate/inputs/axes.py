"""Tell from their names which columns of a table are coordinates."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import Any

# The words that may stand around x, y or z. Any other, as in "min_x" or "umap_x", is no position.
_WHOLE_SLIDE = "global|glob|slide|stitched|mosaic|absolute|abs|world|whole|wsi"
_PREFERRED = ("centroid", "center", "centre", "pxl", "image", "coord", "spatial", "um")
_NEUTRAL = (
    "coordinates?|coords|positions?|pos|locations?|locs?|cell|spot|bead|nucleus|areashape|sdim"
    "|pixels?|px|microns?|mm|img|new|raw|adj|adjusted|aligned|registered|section|axis|in"
)
_IN_A_FIELD = "local|fov|tile|field|relative|rel"
_INDICES = "array|grid"
_WORDS = f"(?:{'|'.join([_WHOLE_SLIDE, *_PREFERRED, _NEUTRAL, _IN_A_FIELD, _INDICES])}){{0,5}}"
_AXIS = re.compile(rf"({_WORDS})([xyz])\2?({_WORDS})")
_NUMBERED = re.compile(r"(x?spatial|centroid|coords?|sdim)([0-3])")
_ROW_OR_COLUMN = re.compile(r"(pxl|image|pixel)(col|row)(?:infullres)?")
_Y_OF = {"x": "y", "X": "Y", "col": "row", "Col": "Row"}
_NO_POSITION = (
    "min|max|umap|sne|pca?(?![a-z])|size|width|len|box|offset|shift|origin|std|var|fov|tile"
)


def axis_columns(names: Iterable[Any]) -> list[Any] | None:
    """A table's x, y and, if it has one, z column. Those on the whole slide come first."""
    return next(iter(coordinate_systems(names)), None)


def coordinate_systems(names: Iterable[Any]) -> list[list[Any]]:
    """Every set of x, y and perhaps z columns, the best first."""
    systems = _by_system(names)
    found = []
    for words in sorted(systems, key=_rank):
        axes = systems[words]
        # "X" may be R's row names and "y" a fly gene, so letters of one case go together.
        if pairs := list(product(axes["x"], axes["y"])):
            pair = min(pairs, key=lambda pair: _is_lower(pair[0]) != _is_lower(pair[1]))
            # A bare z is taken to share the unit of x and y, unless that is pixels or mm.
            bare = [] if re.search("px|pixel|image|mm", words) else systems.get("", {}).get("z", [])
            found.append([*pair, *(axes["z"] or bare)[:1]])
    return found


def paired_names(names: Iterable[Any]) -> list[list[str]]:
    """Names of any kind that differ only in an x and a y, or in "col" and "row"."""
    known = dict.fromkeys(name for name in names if isinstance(name, str))
    return [
        [name, other]
        for name in known
        if not re.search(_NO_POSITION, name.lower())
        for x in re.finditer("|".join(_Y_OF), name)
        if (other := name[: x.start()] + _Y_OF[x[0]] + name[x.end() :]) in known
    ]


def is_whole_slide(name: Any) -> bool:
    """Whether the name of a coordinate says that it spans all fields of view."""
    return re.search(_WHOLE_SLIDE, str(name).lower()) is not None


def _by_system(names: Iterable[Any]) -> dict[str, dict[str, list[Any]]]:
    """The columns of each axis, under the words that they share."""
    systems: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    numbered: dict[str, dict[str, Any]] = defaultdict(dict)
    for name in names:
        plain = re.sub("[^a-z0-9]", "", re.sub("[µμ]", "u", str(name).lower()))
        if match := _ROW_OR_COLUMN.fullmatch(plain):
            systems[match[1]]["x" if match[2] == "col" else "y"].append(name)
        elif match := _NUMBERED.fullmatch(plain):
            numbered[match[1]][match[2]] = name
        elif match := _AXIS.fullmatch(plain):
            systems[match[1] + match[3]][match[2]].append(name)
    for word, columns in numbered.items():
        # scikit-image's centroid-0, centroid-1 are an image's row and column.
        backwards = word == "centroid" and "0" in columns
        for axis, number in zip("xyz", sorted(columns, reverse=backwards), strict=False):
            systems[f"{word} by number"][axis].append(columns[number])
    return systems


def _rank(words: str) -> tuple[bool, ...]:
    return (
        re.search(_IN_A_FIELD, words) is not None and not is_whole_slide(words),
        re.search(_INDICES, words) is not None,
        not is_whole_slide(words),
        "nucleus" in words,
        *(word not in words for word in _PREFERRED),
        words != "",
    )


def _is_lower(name: Any) -> bool:
    return str(name).islower()
