"""The domains as an image file. Pillow draws it, in less time than matplotlib takes to import."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from anndata import AnnData
from PIL import Image, ImageColor, ImageDraw, ImageFont

from zonate.arrays import Ints
from zonate.drawing.panels import Panel, find_panels, grid_shape, paint
from zonate.drawing.scales import UNLABELLED, scale_bar
from zonate.drawing.style import INK
from zonate.files import atomic_path
from zonate.reporting.words import lacking_structure
from zonate.results.labels import find_labels, label_colors

_SIDE = 1000
_MARGIN = 20
_LINE = 34
_MOST_CIRCLES = 40_000
_MOST_IN_KEY = 200


def write_picture(adata: AnnData, path: str | os.PathLike[str], key: str = "domain") -> None:
    """Save the domains of every slice, with a key. It needs no display."""
    labels, panels = find_labels(adata, key), find_panels(adata, key)
    colors = [*label_colors(adata, labels), UNLABELLED]
    entries = [(_one_line(labels.names[i])[:60], colors[i]) for i in np.flatnonzero(labels.sizes)]
    entries = entries[:_MOST_IN_KEY] + [("no label", UNLABELLED)] * bool((labels.codes < 0).any())

    columns, rows, shape = grid_shape(panels)
    width = _SIDE * min(len(panels) ** 0.35, 3) / np.sqrt(columns * rows * shape)
    cell, font = np.array([width, width * shape]), _font(22)
    small = _font(int(np.clip(width / 18, 12, 22)))
    title_room = 1.6 * small.size * (len(panels) > 1)
    pitch = cell + np.array([_MARGIN, title_room + _MARGIN])
    warning = lacking_structure(adata, key)
    top = _MARGIN + _LINE * bool(warning)
    left, height = _MARGIN + columns * pitch[0], top + rows * pitch[1] + 8
    key_rows = int(height // _LINE) - 1
    key_width = 2 * _LINE + max(font.getlength(name) for name, _ in entries)
    size = int(left + key_width * -(-len(entries) // key_rows)), int(height)

    picture = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(picture)
    pen.text((_MARGIN, _MARGIN / 2), warning, INK, font)
    painted, names = adata.n_obs > _MOST_CIRCLES, [panel.name for panel in panels]
    for number, panel in enumerate(panels):
        scale = float((cell / panel.size).min())
        part = _tissue(panel, labels.codes[panel.rows], colors, scale, painted)
        x = int(_MARGIN + number % columns * pitch[0] + (width - part.width) / 2)
        y = int(top + number // columns * pitch[1] + title_room)
        picture.paste(part, (x, y))
        if len(panels) > 1:
            title = _fitted(number, names, small, width)
            pen.text((x + part.width / 2, y - 2), title, INK, small, anchor="md")
        if panel.microns:
            microns, words = scale_bar(panel.size[0] * panel.microns)
            end, y = x + microns / panel.microns * scale, y + part.height + 8
            pen.line([(x, y), (end, y)], INK, 4)
            pen.text((end + 8, y), words, INK, small, anchor="lm")
    first = (height - _LINE * (min(len(entries), key_rows) - 1)) / 2
    for number, (name, color) in enumerate(entries):
        across, y = left + number // key_rows * key_width, first + number % key_rows * _LINE
        pen.ellipse((across, y - 10, across + 20, y + 10), color)
        pen.text((across + _LINE, y), name, INK, font, anchor="lm")
    with atomic_path(path) as draft:
        picture.save(draft, dpi=(180, 180), compress_level=2)


def _tissue(
    panel: Panel, codes: Ints, colors: list[str], scale: float, painted: bool
) -> Image.Image:
    """One slice's frame. Circles are drawn at twice the size, which smooths their edges."""
    scale *= 1 if painted else 2
    width, height = np.ceil(panel.size * scale).astype(int).tolist()
    picture, table = Image.new("RGB", (width, height), "white"), [*map(ImageColor.getrgb, colors)]
    size = 1.0
    if backdrop := panel.backdrop():
        pixels, *corners = backdrop
        low, high = np.rint((np.array(corners) - panel.low) * scale).astype(int)
        # A vivid stain would muddy the spots' colours, so it is pale, and shows between them.
        stain = Image.fromarray(pixels).point(lambda value: int(153 + 0.4 * value))
        picture.paste(
            stain.resize(np.maximum(high - low, 1).tolist(), Image.Resampling.BOX), (*low,)
        )
        size = 0.86
    if painted:
        rgba = np.c_[np.array(table) / 255, np.ones(len(table))]
        spots = Image.fromarray(paint(panel, codes, rgba, size, max(width, height)))
        picture.paste(spots, mask=spots)
        return picture
    pen, radius = ImageDraw.Draw(picture), max(size * panel.diameter * scale / 2, 1)
    points = (panel.points - panel.low) * scale
    for box, code in zip(np.c_[points - radius, points + radius].tolist(), codes, strict=True):
        pen.ellipse(box, table[code])
    return picture.reduce(2)


def _font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's own, which has far more letters than Pillow's."""
    package = Path(str(find_spec("matplotlib").origin)).parent  # type: ignore[union-attr]
    return ImageFont.truetype(package / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf", size)


def _one_line(name: str) -> str:
    return " ".join(name.split())


def _fitted(number: int, names: list[str], font: ImageFont.FreeTypeFont, room: float) -> str:
    """A slice's name or, if that is too long, the part from where the names begin to differ."""
    name = _one_line(names[number])
    shared = len(os.path.commonprefix(names))  # noqa: RUF071  (these are not paths)
    if font.getlength(name) > room and shared > 6:
        name = f"…{name[shared - 5 :]}"
    if font.getlength(name) <= room:
        return name
    letters = int(len(name) * room / font.getlength(f"#{number + 1} {name}…"))
    return f"#{number + 1} {name[: max(letters - 5, 0)]}…"
