"""Xenium: the cell-feature matrix and the cell summary of an output bundle."""

from anndata import AnnData

from zonate.io.assembly import place
from zonate.io.finding import TABLE, Name, Source
from zonate.io.platforms.tenx import matrix_names, read_matrix
from zonate.io.tables.spots import read_spot_table

COUNTS = matrix_names("cell_feature_matrix")
POSITIONS = Name("cells", TABLE, "cells.parquet or cells.csv.gz", "cell_id,x_centroid,y_centroid")


def read(source: Source) -> AnnData:
    table = read_spot_table(source.require(POSITIONS, "positions"))
    key = table.require("cell_id")
    counts = read_matrix(source.path)
    return place(counts, table, table.text(key), id_columns=[key], platform="xenium", unit="µm")
