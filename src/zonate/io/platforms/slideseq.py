"""Slide-seq, and Curio Seeker, its commercial form: the counts and bead locations of a puck."""

from anndata import AnnData

from zonate.io.archives import PACKED
from zonate.io.finding import TABLE, Name, Source
from zonate.io.platforms.generic import read_pair
from zonate.io.tables.spots import read_spot_table

COUNTS = (
    Name(
        "MappedDGEForR|digital_expression",
        TABLE,
        "MappedDGEForR.csv",
        r",[acgtn]{14}(-1)?,",
        placed=False,
    ),
    Name("MoleculesPerMatchedBead", rf"\.mtx{PACKED}", ""),
)
POSITIONS = Name(
    "BeadLocationsForR|(Matched)?bead_?locations?",
    TABLE,
    "BeadLocationsForR.csv or MatchedBeadLocation.csv",
    "xcoord,ycoord|spatial_1,spatial_2",
)


def read(source: Source) -> AnnData:
    table = read_spot_table(source.require(POSITIONS, "positions"))
    return read_pair(source.path, table, platform="slideseq")
