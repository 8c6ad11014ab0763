"""Domain colours, stored where scanpy's own plots look for them."""

import colorsys

_DISTINCT = (
    *("#3b78b8", "#ee8a2f", "#4a9f55", "#d6454a", "#8d68b8", "#e6c533", "#45bcc6", "#e07fbb"),
    *("#8c5c45", "#9cc94f", "#243f7d", "#f4b79a", "#1d6b5c", "#8f2349", "#a9c6ea", "#7d7f24"),
    *("#c9aee0", "#b5651d", "#94d8b4", "#5a2d82"),
)
_GOLDEN = 0.618034


def palette(n: int) -> list[str]:
    """`n` distinct colours. A longer palette starts with the shorter one."""
    colors = list(_DISTINCT[:n])
    for i in range(len(colors), n):
        rgb = colorsys.hls_to_rgb(i * _GOLDEN % 1, (0.35, 0.55, 0.72)[i % 3], (0.7, 0.45)[i % 2])
        colors.append("#" + "".join(f"{round(255 * channel):02x}" for channel in rgb))
    return colors


def type_palette(n: int) -> list[str]:
    """Colours for cell types, which are not those of the first ten domains."""
    return palette(n + 10)[10:]
