"""MERSCOPE: the cell-by-gene table and the cell metadata of a region."""

from anndata import AnnData

from zonate.io.finding import TABLE, Name, Source
from zonate.io.platforms.generic import read_pair
from zonate.io.tables.spots import read_spot_table

COUNTS = (Name("cell_by_gene", TABLE, "cell_by_gene.csv", r",blank-\d", placed=False),)
POSITIONS = Name("cell_metadata", TABLE, "cell_metadata.csv", ",center_x,center_y")


def read(source: Source) -> AnnData:
    # The id column's name varies with the software's version, so the ids themselves decide.
    table = read_spot_table(source.require(POSITIONS, "positions"))
    return read_pair(source.path, table, platform="merscope", unit="µm")
