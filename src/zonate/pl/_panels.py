from zonate.drawing.panels import Panel, find_panels, grid_shape  # noqa: F401
from zonate.drawing.scales import UNLABELLED  # noqa: F401
