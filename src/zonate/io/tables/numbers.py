"""Columns of text as ids or numbers, however a spreadsheet spelled them."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from zonate.arrays import Float64
from zonate.errors import InputError
from zonate.inputs.words import MISSING

GROUPED = r"^-?[1-9]\d?\d?([.,]\d{3})+$"
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)$"


def is_number(field: str) -> bool:
    try:
        float(field.replace(",", "."))
    except ValueError:
        return False
    return True


def to_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Integers, bytes or text as trimmed text."""
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def blank_to_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def to_numbers(
    column: pa.ChunkedArray, where: Callable[[int], str], delimiter: str = ","
) -> Float64:
    """Float64 values, NaN where missing. `where(row)` names a place in the file for messages."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy()
    written = text = blank_to_null(to_text(column))
    # Where 1.234 means 1234, spreadsheets never part fields with commas.
    for mark in "," if delimiter == "," else ",.":
        marked = pc.match_substring(text, mark)
        if not pc.any(marked).as_py():
            continue
        grouped = pc.all(pc.match_substring_regex(text.filter(marked), GROUPED)).as_py()
        if grouped and (mark == "," or delimiter == ";" or not pc.all(marked).as_py()):
            row = pc.index(marked, True).as_py()
            raise InputError(
                f"{where(row)} is {written[row].as_py()!r}, where {mark!r} may mark thousands or "
                "decimals; save the table with commas between fields and no thousands separators."
            )
        if mark == "," and not pc.any(pc.match_substring(text, ".")).as_py():
            text = pc.replace_substring(text, ",", ".")
            break
    try:
        return text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        row = pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py()
        raise InputError(
            f"{where(row)} is {written[row].as_py()[:40]!r}, not a plain number; "
            "correct it, or remove that row or column."
        ) from None
