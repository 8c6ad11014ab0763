"""Read lists of marker genes: GMT, or a table that is long or wide."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterable
from itertools import dropwhile, zip_longest
from pathlib import Path
from statistics import fmean

import pyarrow as pa

from zonate.errors import InputError, listing
from zonate.inputs.words import NOT_AVAILABLE
from zonate.io.faults import blaming

MAX_BYTES = 2**27
_MOST_CELLS = 20_000_000

Rows = list[list[str]]
Pairs = Iterable[tuple[str, str]]

# Headers, without their spaces and punctuation, in the order in which they are trusted.
_GENE_HEADERS = (
    r"(official|hgnc|mgi)?(gene)?symbols?(more1)?",
    r"(marker)?genes?(names?|list|ids?)?|markers?|features?",
    r"targets?|names",  # decoupler and scanpy
)
_NAME_HEADERS = (
    r"(cell|gene|marker)?(set|list|gs|term|signature)(name)?|cell(name|type)s?|name",
    r"domain|region|layer|structure|label|annotation|pathway|type|class",
    r"cluster|group|source|tissue",
)
_SYMBOL = re.compile(r"[A-Za-z][A-Za-z\d.-]*")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|true|false", re.IGNORECASE)


def read_gene_sets(
    path: str | os.PathLike[str], genes: Collection[str] = ()
) -> dict[str, list[str]]:
    """Read a file of marker lists as genes by name.

    Parameters
    ----------
    path
        A GMT file, or a table with a column of names and one of genes, a column for each list, or
        a row for each list. One cell may hold several genes.
    genes
        The data's genes, which show which way a wide table runs when its shape does not.
    """
    path, known = Path(path).expanduser(), {gene.upper() for gene in genes}
    if not path.is_file():
        raise InputError(f"There is no file {path}; give a GMT or CSV file of marker genes.")
    with blaming(path), pa.input_stream(path) as stream:
        if len(data := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB; keep the lists that you need.")
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf")):
            raise InputError(f"{path} is a workbook; save its sheet as 'CSV UTF-8'.")
        rows = _rows(data.decode("utf-8-sig"))
    if ".gmt" in map(str.lower, path.suffixes):
        # The second field describes the list, but is often left out of a typed file.
        pairs = _by_row([row if _is_gene(row[1:2], known) else row[:1] + row[2:] for row in rows])
    else:
        pairs = _table_pairs(_trimmed(rows, path), known, path) if rows else ()
    lists: dict[str, dict[str, None]] = {}
    for name, cell in pairs:
        if name and cell:
            lists.setdefault(name, {}).update(dict.fromkeys(_genes(cell, known)))
    if not lists:
        raise InputError(f"{path} holds no list of genes; give it the columns 'name' and 'gene'.")
    return {name: list(members) for name, members in lists.items()}


def _rows(text: str) -> Rows:
    """The rows that hold something, split at whichever delimiter splits the most of them."""

    def split(text: str, delimiter: str) -> Rows:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        cleaned = ([_cell(cell) for cell in row] for row in rows)
        return [row for row in cleaned if any(row) and not re.match("#.", row[0])]

    sample = text[: 2**16]
    return split(text, max("\t;,", key=lambda d: sum(len(row) > 1 for row in split(sample, d))))


def _cell(text: str) -> str:
    text = " ".join(text.split())
    return "" if text in (*NOT_AVAILABLE, "na", "\x1a") else text


def _trimmed(rows: Rows, path: Path) -> Rows:
    """A rectangle, without titles above it, empty columns or row numbers."""
    if len(rows) * max(map(len, rows)) > _MOST_CELLS:
        raise InputError(f"{path} has over {_MOST_CELLS:,} cells; keep the lists that you need.")
    rows = list(dropwhile(lambda row: sum(map(bool, row)) < 2, rows)) or rows
    columns = [column for column in zip_longest(*rows, fillvalue="") if any(column)]
    if len(columns) > 1 and not columns[0][0] and all(map(str.isdigit, columns[0][1:])):
        columns = columns[1:]
    return [list(row) for row in zip(*columns, strict=True)]


def _table_pairs(rows: Rows, known: set[str], path: Path) -> Pairs:
    if len(rows) > 2 and _column(rows[1], _GENE_HEADERS) is not None:
        rows = rows[1:]  # the first row only groups the columns
    header, *body = rows
    columns = [list(column) for column in zip(*rows, strict=True)]
    gene = _column(header, _GENE_HEADERS)
    name = _column(["" if i == gene else cell for i, cell in enumerate(header)], _NAME_HEADERS)
    if gene is not None:
        others = [column for i, column in enumerate(columns) if i != gene]
        marks = {cell.lower() for column in others for cell in column[1:]}
        if name is None and others and marks <= {"", "0", "1", "x", "true", "false"}:
            grid = ((c[0], g, m) for c in others for g, m in zip(columns[gene], c, strict=True))
            return [(name, g) for name, g, mark in grid if mark.lower() in ("1", "x", "true")]
        weights = all(re.fullmatch(r"-?\d+[.,]\d+", mark) for mark in marks)
        if name is None and (len(others) != 1 or weights):
            raise InputError(
                f"{path} has the columns {listing(header)}; call the one that names the lists "
                "'name'."
            )
        # Genes may run on past their header's column, and a name may stand once above its genes.
        wide = [gene, *(i for i in range(gene + 1, len(header)) if not header[i])]
        names = _filled_down(columns[1 - gene if name is None else name][1:])
        return [(name, row[i]) for name, row in zip(names, body, strict=True) for i in wide]
    if len(header) == 2:
        for names, cells in (columns, columns[::-1]):
            filled = list(filter(None, names))
            if len(set(filled)) <= 0.8 * len(filled):  # a list does not repeat its genes
                return zip(_filled_down(names), cells, strict=True)
    if name == 0:
        return _by_row(body)
    # Names stand in the first row or the first column, whichever looks less like genes.
    down, across = (
        (
            fmean(_likeness(cell, known) for cell in cells if cell) if any(cells) else 0,
            not all(cells),
        )
        for cells in (columns[0][1:], header[1:])
    )
    if down == across or _is_gene(header[:1], known):
        raise InputError(
            f"It is not clear where {path} has the lists' names; give it the columns 'name' and "
            "'gene', with a row for each gene."
        )
    return _by_row(columns if down > across else rows)


def _by_row(rows: Rows) -> Pairs:
    return ((row[0], cell) for row in rows for cell in row[1:])


def _column(header: list[str], patterns: Iterable[str]) -> int | None:
    words = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return next(
        (i for p in patterns for i, word in enumerate(words) if re.fullmatch(p, word)), None
    )


def _filled_down(names: list[str]) -> list[str]:
    filled: list[str] = []
    for name in names:
        filled.append(name or (filled[-1] if filled else ""))
    return filled


def _genes(cell: str, known: set[str]) -> list[str]:
    if cell.upper() in known:
        return [cell]
    words = (word.strip("'\"[]") for word in re.split(r"[\s,;|]+", cell))
    return [word for word in words if word and not _NUMBER.fullmatch(word)] or [cell]


def _is_gene(cells: list[str], known: set[str]) -> bool:
    return any(cell.upper() in known for cell in cells)


def _likeness(cell: str, known: set[str]) -> float:
    """2 for genes of the data, 1 for what could be symbols, and 0 for a phrase."""
    if all(gene.upper() in known for gene in _genes(cell, known)):
        return 2
    return float(all(_SYMBOL.fullmatch(part.strip()) for part in re.split("[,;|]", cell)))
