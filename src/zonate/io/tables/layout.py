"""Work out from its first lines how a text table is laid out."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from zonate.errors import InputError
from zonate.inputs.axes import axis_columns
from zonate.inputs.words import MISSING
from zonate.io.archives import decompressed, ending
from zonate.io.faults import blaming

MAX_LINE_BYTES = 2**26
_DELIMITERS = "\t;,| "
# What Single Cell Portal, R and spreadsheets put in a second header row.
_TYPE = re.compile(
    r"(?i)[<(\[]?(type|group|numeric|number|real|double|dbl|u?(float|int)\d*|integer|str|string"
    r"|text|chr|character|object|factor|fct|category|bool|logical|[uµμm]m|microns?|px|pixels?|-|)"
    r"[>)\]]?"
)
_NUMERIC = re.compile(r"(?i)\d|^-?inf")
_SAMPLE_LINES = 60
_SAMPLE_BYTES = 2**21


@dataclass(frozen=True)
class Layout:
    path: Path
    delimiter: str
    names: list[str]  # the header, with an entry for every field of a row
    sample: list[list[str]]  # the first rows below it
    preamble: list[str]  # comments and titles above it
    header_start: int  # in bytes
    body_start: int

    @property
    def columns(self) -> list[int]:
        """The columns that hold something: spreadsheets leave empty ones at the edges."""
        return [i for i, name in enumerate(self.names) if name or any(r[i] for r in self.sample)]


def find_layout(path: Path) -> Layout:
    """Find the delimiter and the header, below any comments, titles and empty rows."""
    with blaming(path):
        lines = _first_lines(path)
    text = [line.removeprefix("\ufeff").rstrip("\r\n") for line in lines]
    delimiter, width = _delimiter([line for line in text if line.strip() and line[0] != "#"], path)
    rows = [_fields(line, delimiter) for line in text]
    filled = [sum(map(bool, row)) for row in rows]
    full = max(n for n, row in zip(filled, rows, strict=True) if len(row) == width)
    for top, names in enumerate(rows):
        comment = text[top].startswith("#") and (filled[top] < full or len(names) != width)
        title = full > 1 and len(names) > 1 and filled[top] == 1 and names[0]
        if not (comment or title) and filled[top] >= max(full / 2, min(full - 1, 2), 1):
            break
    if len(names) == width - 1:  # R names no column for row names
        names = ["", *names]
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"{path} has {len(names):,} fields in line {top + 1}, but {width:,} in the rows "
            "below; give it one header row with a name for each column."
        )
    body = top + 1
    if body < len(rows) and filled[body] > 1 and _holds_types(rows[body], names):
        body += 1
    sample = [row for row in rows[body:] if len(row) == width and any(row)]
    start, end = (sum(len(line.encode()) for line in lines[:n]) for n in (top, body))
    return Layout(path, delimiter, names[:width], sample, text[:top], start, end)


def header_of(path: Path) -> list[str]:
    """The column names of a text or Parquet table. Any other file has none."""
    with suppress(InputError), blaming(path):
        if ending(path) != ".parquet":
            return find_layout(path).names
        with decompressed(path) as plain:
            return parquet.read_schema(plain).names
    return []


def _holds_types(row: list[str], names: list[str]) -> bool:
    """Whether a row names types or units: the usual ones, or any words in place of x and y."""
    fields = dict(zip(names, row, strict=False))
    words = [n for n in fields if fields[n] not in MISSING and not _NUMERIC.search(fields[n])]
    return all(map(_TYPE.fullmatch, row)) or axis_columns(words) is not None


def _first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8", newline="") as file:
        while len(lines) < _SAMPLE_LINES and (line := file.readline(MAX_LINE_BYTES)):
            if len(line) == MAX_LINE_BYTES or "\0" in line:
                raise InputError(
                    f"{path} is not a UTF-8 text table with lines under "
                    f"{MAX_LINE_BYTES >> 20} MB; save it as 'CSV UTF-8' or Parquet."
                )
            lines.append(line)
            if len(lines) > 5 and sum(map(len, lines)) > _SAMPLE_BYTES:
                break
    return lines


def _delimiter(lines: list[str], path: Path) -> tuple[str, int]:
    """The first delimiter that splits most lines, and the usual number of fields."""
    for delimiter in _DELIMITERS:
        # Reversed, so that in a tie a row counts for more than the header.
        widths = [len(_fields(line, delimiter)) for line in reversed(lines) if delimiter in line]
        widths = [width for width in widths if width > 1]
        if len(widths) > len(lines) / 2:
            return delimiter, Counter(widths).most_common(1)[0][0]
    found = f"starts with {lines[0][:40]!r}" if lines else "is empty"
    raise InputError(
        f"{path} {found}; expected columns parted by commas, tabs, semicolons or spaces."
    )


def _fields(line: str, delimiter: str) -> list[str]:
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=delimiter), [])]
    except csv.Error:  # one endless field: not this delimiter
        return [line]
