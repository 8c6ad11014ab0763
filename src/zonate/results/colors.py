"""Domain colours, stored where scanpy's own plots look for them."""

import colorsys

# Chosen to stay apart without red or green cones too, the first ten most of all.
_DISTINCT = (
    *("#3b78b8", "#ee8a2f", "#1f6b3a", "#e8d94a", "#58c4f0", "#be3d7d", "#621834", "#ab7df5"),
    *("#0fbe7d", "#0f2b90", "#997d46", "#f599b5", "#6b3dab", "#62f5a2", "#b5340f", "#0f506b"),
    *("#b57d99", "#a2c76b", "#900f62", "#593d0f"),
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
