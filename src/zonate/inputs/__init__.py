"""The one place where an AnnData object is checked and turned into arrays."""

from zonate.inputs.expression import find_expression
from zonate.inputs.positions import find_positions
from zonate.inputs.slices import find_slices
from zonate.inputs.tissue import Origin, read_tissue

__all__ = [
    "Origin",
    "find_expression",
    "find_positions",
    "find_slices",
    "read_tissue",
]
