"""Anyone's tables. The ids decide whether spots are rows or columns."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from zonate.arrays import Float64
from zonate.errors import InputError, Option, listing, notify
from zonate.io.assembly import Expression, build, check_unique, match_ids, place
from zonate.io.pairing import Key, Link, find_keys, numbered, ranked_links, shared_keys
from zonate.io.platforms.tenx import is_matrix, read_matrix
from zonate.io.tables.columns import annotation_names, coordinates_among_genes, is_id, is_unnamed
from zonate.io.tables.dense import Grid, read_grid
from zonate.io.tables.spots import SpotTable, as_annotations, spot_table

# The original ST arrays name each spot by its position: 10x13, or in R X10x13, or with a
# section's name A1_10x13.
_ST_ID = r"^(?:.*_|X)?(?P<x>\d+(?:\.\d+)?)x(?P<y>\d+(?:\.\d+)?)$"
_ST_KEY = "x and y"
_MOLECULE_COLUMNS = {"gene", "geneid", "target", "feature_name"}


def read_pair(path: Path, table: SpotTable, **facts: Any) -> AnnData:
    """Counts from a dense table or a 10x matrix, placed by `table`."""
    keys = find_keys(table.columns)
    if is_matrix(path):
        matrix = read_matrix(path)
        link = _choose([Key("barcode", matrix.spots)], keys, table, path, [], bool(facts))
        counts = replace(matrix, spots=link.counts.ids)
    else:
        id_names = [key.name for key in keys if len(key.name) > 1]
        grid = read_grid(path, id_names, [key.ids for key in keys])
        shared = shared_keys(dict(grid.labels), table.columns)
        link = _choose(_keys(grid), keys, table, path, shared, bool(facts))
        if link.counts.in_header and not any(
            link.positions.ids.index(name).as_py() < 0 for name, _ in grid.labels
        ):
            raise InputError(f"{path} has no column of gene names; add one as its first column.")
        counts = _oriented(grid, link.counts, path)
    if link.positions.name == _ST_KEY and link.share * len(counts.spots) > len(table.positions) / 2:
        on_tissue = match_ids(counts.spots, link.positions.ids) >= 0
        if not on_tissue.all():
            notify(f"Left out {(~on_tissue).sum():,} spots that {table.path} does not list.")
        counts = counts.keep_spots(on_tissue)
    return place(counts, table, link.positions.ids, id_columns=[link.positions.name], **facts)


def read_table(path: Path) -> AnnData:
    """One table with the positions too: beside the counts, or as the spots' ids."""
    grid = read_grid(path)
    labels, keys = dict(grid.labels), _keys(grid)
    if systems := coordinates_among_genes([name for name, _ in grid.labels]):
        if molecules := [name for name in labels if name.lower() in _MOLECULE_COLUMNS]:
            raise InputError(
                f"{path} has a column {molecules[0]!r}, so its rows are molecules; "
                "give a table with a row for each spot or cell, and a column for each gene."
            )
        columns = pa.table([text for _, text in grid.labels], [name for name, _ in grid.labels])
        table = spot_table(path, columns, systems[0], grid.delimiter)
        own = [key for key in find_keys(table.columns) if len(key.ids.unique()) == len(key.ids)]
        own.append(Key("", numbered(len(table.positions))))
        key = max(own, key=lambda key: (is_id(key.name), not key.is_row_numbers))
        counts = _oriented(replace(grid, labels=list(table.columns.items())), key, path)
        return place(counts, table, key.ids, id_columns=[key.name])
    for key in keys if grid.labels else ():
        if (positions := _st_positions(key.ids)) is not None:
            check_unique(key.ids, path)
            return build(_oriented(grid, key, path), positions)
    if any(coordinates_among_genes(key.ids.to_pylist()) for key in keys[:-1]):
        counts = _oriented(grid, keys[-1], path)
        if counts.obs is not None and (systems := coordinates_among_genes(list(counts.obs))):
            obs = counts.obs.drop(columns=systems[0])
            return build(replace(counts, obs=obs), counts.obs[systems[0]].to_numpy())
    raise InputError(
        f"{path} is not named like any vendor's output, and has no columns x and y. If it holds "
        "counts, give a positions table with ",
        Option("positions"),
        ".",
    )


def _keys(grid: Grid) -> list[Key]:
    """The columns that might be ids, and last the header."""
    header = pa.chunked_array([grid.names.to_list()], pa.string())
    keys = find_keys(dict(grid.labels)) or [Key(*label) for label in grid.labels[:1]]
    return [*(keys or [Key("", numbered(grid.values.shape[0]))]), Key("", header, in_header=True)]


def _choose(
    ours: list[Key],
    theirs: list[Key],
    table: SpotTable,
    path: Path,
    shared: list[tuple[Key, Key]],
    is_vendors: bool,
) -> Link:
    """The ids that join the two files, or their order if the positions have none."""
    pairs = [*shared, *product(ours, theirs)]
    if st := [key for key in ours if _st_positions(key.ids[:100]) is not None]:
        pairs += [(st[0], key) for key in _st_keys(table)]
    links = [link for link in ranked_links(pairs) if link.share > 0]
    if any(is_id(key.name) for key in theirs):
        links = [link for link in links if not link.positions.is_row_numbers]
    best, n_rows = next(iter(links), None), len(table.positions)
    has_no_ids = all(key.is_row_numbers and key.counts_up for key in theirs)
    if best and len({link.counts.in_header for link in links if link.share == best.share}) > 1:
        raise InputError(
            f"The ids in {table.path} fit the rows and the columns of {path} equally well; "
            "give the genes their names."
        )
    if best is None:
        if has_no_ids:
            return _in_order(ours, table, path)
        named = ") or a column (".join(
            listing(k.ids[:2].to_pylist()) for k in (ours[0], *ours[1:][-1:])
        )
        raise InputError(
            f"No id in {table.path} ({listing(theirs[-1].ids[:2].to_pylist())}) names a row "
            f"({named}) of {path}. Give both files the same spot ids."
        )
    a, b = best.counts, best.positions
    if is_vendors or not any(key.is_row_numbers and key.counts_up for key in (a, b)):
        return best
    # One file may have no ids, only row numbers that happen to look like the other's ids.
    if len(a.ids) == n_rows:
        is_complete = match_ids(a.ids, b.ids).min() >= 0
        if (a.counts_up and b.counts_up) or (has_no_ids and not is_complete):
            return _in_order([a], table, path)
        if not is_complete or (has_no_ids and not is_unnamed(a.name)):
            unsure, other = (table.path, a) if b.is_row_numbers else (path, b)
            raise InputError(
                f"The first column of {unsure} counts its rows, and may or may not be the "
                f"{other.name!r} of the other file. If it is, give it that name; if the two files "
                f"are in the same order, keep only the coordinates in {table.path}."
            )
    notify(f"Taking the row numbers of {table.path if b.counts_up else path} as the spots' ids.")
    return best


def _in_order(ours: list[Key], table: SpotTable, path: Path) -> Link:
    fitting = [key for key in ours if len(key.ids) == len(table.positions)]
    if len({key.in_header for key in fitting}) != 1:
        sizes = " by ".join(f"{len(key.ids):,}" for key in (ours[0], *ours[1:][-1:]))
        raise InputError(
            f"{table.path} has no ids, and its {len(table.positions):,} rows "
            f"{'fit both sides' if fitting else 'are not as many as the spots'} of {path} "
            f"({sizes}); add a column with each spot's id."
        )
    key = min(fitting, key=lambda key: (key.is_row_numbers, not is_id(key.name)))
    notify(f"{table.path} has no ids, so its rows are taken to be in the order of {path}.")
    return Link(key, Key("", key.ids), 1.0)


def _oriented(grid: Grid, key: Key, path: Path) -> Expression:
    """Spots x genes, with whatever else the table says of each spot set apart."""
    if key.in_header:
        counts = _transposed(grid, key, path)
        facts = annotation_names(list(counts.genes))
    else:
        others = {n: text for n, text in grid.labels if n != key.name and not is_unnamed(n)}
        obs = as_annotations(others, np.arange(len(key.ids)))
        counts, facts = Expression(path, grid.values, key.ids, grid.names, obs=obs), set()
        if others:
            notify(f"In {path}, {listing(others)} are not taken for genes.")
    return counts.without_annotations(facts).without_controls()


def _transposed(grid: Grid, key: Key, path: Path) -> Expression:
    labels = [Key(*label) for label in grid.labels]
    labels = [label for label in labels if not label.is_row_numbers] or labels
    names = [pd.Index(label.ids.to_numpy()) for label in labels]
    names = [own for own in names if own.nunique() > len(own) / 2] or names
    counts = Expression(path, grid.values.T.tocsr(), key.ids, names[0])
    ids = [own for own in names if np.mean(own.str.match(r"ENS[A-Z]*G\d")) > 0.5]
    symbols = [own for own in names if not any(own is other for other in ids)]
    return replace(counts, genes=symbols[0], gene_ids=ids[0]) if ids and symbols else counts


def _st_positions(ids: pa.ChunkedArray) -> Float64 | None:
    parts = pc.extract_regex(ids, _ST_ID)
    if parts.null_count:
        return None
    return np.column_stack([axis.cast(pa.float64()).to_numpy() for axis in parts.flatten()])


def _st_keys(table: SpotTable) -> list[Key]:
    """The ids that an ST spot file implies: by its place in the array, or its adjusted place."""
    columns = {**table.columns, **dict(zip(table.axes, table.positions.T, strict=False))}
    columns = {name.lower(): pa.chunked_array([np.asarray(v)]) for name, v in columns.items()}
    pairs = [pair for pair in (("x", "y"), ("new_x", "new_y")) if set(pair) <= set(columns)]
    texts = [[columns[name].cast(pa.string()) for name in pair] for pair in pairs]
    return [Key(_ST_KEY, pc.binary_join_element_wise(*pair, "x")) for pair in texts]
