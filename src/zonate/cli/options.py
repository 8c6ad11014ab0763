"""The commands' options. Nothing heavy is imported here, so that `--help` is instant."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_INPUT, _GENES, _DOMAINS, RUNNING = "Input", "Spatial genes", "Domains", "Running"
_NAMES, _GROUPS = "Names and cell types", "Comparing groups"


class GeneMethod(StrEnum):
    SCORE = "score"
    SOMDE = "somde"


def _in(panel: str, help: str, metavar: str | None, *flags: str, **more: Any) -> object:
    return Option(*flags, help=help, metavar=metavar, rich_help_panel=panel, **more)


Inputs = Annotated[
    list[Path] | None,
    Argument(
        metavar="INPUT",
        help="A vendor's folder or its tar or zip archive, an .h5ad or Zarr store, a counts "
        "table, or one table of positions and counts. Several are slices.",
    ),
]
Model = Annotated[Path, Argument(help="A model.zonate file from `zonate run`.")]
Results = Annotated[Path, Argument(metavar="DIR", help="The folder that holds the report.")]
Edits = Annotated[Path, Argument(help="The edits.json that the report saved.")]
EditedModel = Annotated[
    Path | None, Option(help="The model to rename, if DIR is from `zonate apply`.", metavar="FILE")
]
Out = Annotated[Path, Option(help="The folder for the results.", metavar="DIR")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results in that folder.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.", min=0, metavar="N")]
Settings = Annotated[
    list[str] | None,
    Option("--set", help="A method's setting, such as fdr=0.01. Repeatable.", metavar="NAME=VALUE"),
]

Samples = Annotated[
    Path | None,
    _in(_INPUT, "In place of INPUT: a CSV with sample, path and any other columns.", "FILE"),
]
MinCounts = Annotated[
    float | None, _in(_INPUT, "Spots with fewer counts keep their rows, unlabelled.", "N", min=0)
]
Platform = Annotated[
    str | None,
    _in(_INPUT, "visium, visium_hd, xenium, merscope, cosmx, stereoseq or slideseq.", "NAME"),
]
BinSize = Annotated[
    str | None, _in(_INPUT, "µm for Visium HD, nanoballs for Stereo-seq, or 'cells'.", "SIZE")
]
Positions = Annotated[
    list[Path] | None, _in(_INPUT, "The positions table, once for each counts table.", "FILE")
]
Layer = Annotated[str | None, _in(_INPUT, "The layer that holds the counts.", "NAME")]
SpatialKey = Annotated[str, _in(_INPUT, "The obsm entry that holds the positions.", "KEY")]
SampleKey = Annotated[
    str | None, _in(_INPUT, "The obs column that names the slices, or 'none' for one.", "COLUMN")
]
Lazy = Annotated[
    bool | None,
    _in(
        _INPUT,
        "Leave stored counts on disk, or load them. Chosen by their size if left out.",
        None,
        "--lazy/--no-lazy",
        show_default=False,
    ),
]

GeneTest = Annotated[GeneMethod, _in(_GENES, "score or somde.", "NAME", case_sensitive=False)]
GeneTestAlone = Annotated[
    GeneMethod,
    _in(_GENES, "score or somde.", "NAME", "--gene-method", "--method", case_sensitive=False),
]
Covariates = Annotated[
    list[str] | None,
    _in(
        _GENES,
        "Test for variation beyond this obs column. Repeatable.",
        "COLUMN",
        *("--covariates", "--covariate"),
    ),
]
Groupby = Annotated[
    str | None, _in(_GENES, "Also test within each cell type, domain or other group.", "COLUMN")
]
Depth = Annotated[str, _in(_GENES, "Depth to allow for: total, none or an obs column.", "COLUMN")]
Patterns = Annotated[
    int | None, _in(_GENES, "How many patterns to group the genes in.", "N", min=1)
]

Domains = Annotated[
    str | None,
    _in(_DOMAINS, "How many: 7, or 5,10,20 for several levels. Chosen if left out.", "K"),
]
Method = Annotated[str, _in(_DOMAINS, "The method, such as sece.", "NAME", parser=str.lower)]
BatchKey = Annotated[
    str | None,
    _in(_DOMAINS, "The obs column of batches, or 'none'. Each slice if left out.", "COLUMN"),
]
Labels = Annotated[
    list[str] | None,
    _in(
        _DOMAINS,
        "Learn the domains from a few labels: an obs column, or a CSV or GeoJSON file. "
        "Repeatable; SLICE=FILE names a file's slice.",
        "SOURCE",
    ),
]
PixelSize = Annotated[
    float | None, _in(_DOMAINS, "A pixel of the image drawn on, in the positions' unit.", "SIZE")
]
UseRep = Annotated[str | None, _in(_DOMAINS, "An obsm entry to find domains on.", "KEY")]

GeneSets = Annotated[
    Path | None, _in(_NAMES, "Marker lists, as GMT or CSV, to suggest names from.", "FILE")
]
Reference = Annotated[
    Path | None, _in(_NAMES, "Single cells, as .h5ad or Zarr, to find cell types from.", "FILE")
]
CellTypeKey = Annotated[
    str | None, _in(_NAMES, "The reference's column of types, if not cell_type.", "COLUMN")
]
ReferenceLayer = Annotated[str | None, _in(_NAMES, "The reference's layer of counts.", "NAME")]

Compare = Annotated[
    str | None, _in(_GROUPS, "Test what differs between this column's groups.", "COLUMN")
]
Replicate = Annotated[
    str | None,
    _in(
        _GROUPS,
        "The column of donors. Those in several groups are paired. Also writes the pseudobulk.",
        "COLUMN",
    ),
]
Baseline = Annotated[
    str | None, _in(_GROUPS, "The group that the others are compared with.", "GROUP")
]
AdjustFor = Annotated[
    list[str] | None,
    _in(_GROUPS, "A covariate, such as age, batch or matched pair. Repeatable.", "COLUMN"),
]

Threads = Annotated[
    int | None, _in(RUNNING, "The most threads to use. All cores if left out.", "N", min=1)
]
Workers = Annotated[int | None, _in(RUNNING, "Start this many local Dask workers.", "N", min=1)]
Scheduler = Annotated[str | None, _in(RUNNING, "Join an existing Dask cluster.", "ADDRESS")]
Device = Annotated[str | None, _in(RUNNING, "Where SECE runs: cpu or cuda.", "NAME")]
Traceback = Annotated[bool, _in(RUNNING, "Show where an error arose.", None, "--traceback")]
