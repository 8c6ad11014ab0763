"""The commands' options. Nothing heavy is imported here, so that `--help` is instant."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_INPUT, _RUNNING = "Input", "Running"


class DomainMethod(StrEnum):
    CONSENSUS = "consensus"
    SECE = "sece"


class GeneMethod(StrEnum):
    SCORE = "score"
    SOMDE = "somde"


Inputs = Annotated[
    list[Path],
    Argument(
        metavar="INPUT",
        help="A vendor's folder, an .h5ad or Zarr store, or a counts table. Several are slices.",
    ),
]
Model = Annotated[Path, Argument(help="A model.zonate file from `zonate run`.")]
Out = Annotated[Path, Option(help="The folder for the results.", metavar="DIR")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results in that folder.")]
Domains = Annotated[
    str | None,
    Option(help="How many: 7, or 5,10,20 for several levels. Chosen if left out.", metavar="K"),
]
Method = Annotated[DomainMethod, Option(help="How to find domains.", case_sensitive=False)]
GeneTest = Annotated[GeneMethod, Option(help="How to find spatial genes.", case_sensitive=False)]
GeneTestAlone = Annotated[
    GeneMethod, Option("--gene-method", "--method", help="Which test.", case_sensitive=False)
]
Seed = Annotated[int, Option(help="The same seed gives the same result.", min=0, metavar="N")]
UseRep = Annotated[str | None, Option(help="An obsm entry to find domains on.", metavar="KEY")]
Covariates = Annotated[
    list[str] | None,
    Option(
        "--covariates",
        "--covariate",
        help="Test for variation beyond this obs column. May be repeated.",
        metavar="COLUMN",
    ),
]
Depth = Annotated[str, Option(help="Depth to allow for: total, none or an obs column.")]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        help="A method's own setting, such as fdr=0.01. May be repeated.",
        metavar="NAME=VALUE",
    ),
]
Patterns = Annotated[int | None, Option(help="How many patterns to group the genes in.", min=1)]


def _text(panel: str, help: str, metavar: str) -> object:
    return Option(help=help, metavar=metavar, rich_help_panel=panel)


Platform = Annotated[
    str | None,
    _text(_INPUT, "visium, visium_hd, xenium, merscope, cosmx, stereoseq or slideseq.", "NAME"),
]
BinSize = Annotated[
    str | None, _text(_INPUT, "µm for Visium HD, nanoballs for Stereo-seq, or 'cells'.", "SIZE")
]
Positions = Annotated[
    list[Path] | None, _text(_INPUT, "The positions table, once for each counts table.", "FILE")
]
Layer = Annotated[str | None, _text(_INPUT, "The layer that holds the counts.", "NAME")]
SpatialKey = Annotated[str, _text(_INPUT, "The obsm entry that holds the positions.", "KEY")]
SampleKey = Annotated[
    str | None, _text(_INPUT, "The obs column that names the slices, or 'none'.", "COLUMN")
]
Lazy = Annotated[
    bool | None,
    Option(
        "--lazy/--no-lazy",
        help="Leave stored counts on disk, or load them. Chosen by their size if left out.",
        show_default=False,
        rich_help_panel=_INPUT,
    ),
]
Threads = Annotated[
    int | None,
    Option(help="The most threads to use. All cores if left out.", min=1, rich_help_panel=_RUNNING),
]
Workers = Annotated[
    int | None,
    Option(
        help="Read the counts on this many local Dask workers.", min=1, rich_help_panel=_RUNNING
    ),
]
Scheduler = Annotated[str | None, _text(_RUNNING, "Join an existing Dask cluster.", "ADDRESS")]
Device = Annotated[str | None, _text(_RUNNING, "Where SECE runs: cpu or cuda.", "NAME")]
Traceback = Annotated[
    bool, Option("--traceback", help="Show where an error arose.", rich_help_panel=_RUNNING)
]
