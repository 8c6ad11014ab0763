from zonate.drawing.scales import RAMP  # noqa: F401
