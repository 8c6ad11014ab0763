from zonate.drawing.scales import quantise, value_range  # noqa: F401
