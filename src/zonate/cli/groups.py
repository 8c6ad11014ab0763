"""Options that several commands share. One more field here is one more flag in each of them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from zonate.cli import options as opt
from zonate.cli import values
from zonate.errors import InputError

_NEEDS = {"reference": ("cell_type_key", "reference_layer"), "compare": ("baseline", "adjust_for")}


@dataclass(frozen=True)
class Session:
    """Where results go, and how the process runs."""

    out: opt.Out
    overwrite: opt.Overwrite = False
    threads: opt.Threads = None
    traceback: opt.Traceback = False


@dataclass(frozen=True)
class Source:
    """What to read, and where to hold it."""

    inputs: opt.Inputs = None
    samples: opt.Samples = None
    min_counts: opt.MinCounts = None
    sample_key: opt.SampleKey = None
    platform: opt.Platform = None
    bin_size: opt.BinSize = None
    positions: opt.Positions = None
    layer: opt.Layer = None
    spatial_key: opt.SpatialKey = "spatial"
    lazy: opt.Lazy = None
    workers: opt.Workers = None
    scheduler: opt.Scheduler = None

    def __post_init__(self) -> None:
        if bool(self.inputs) == bool(self.samples):
            raise typer.BadParameter("give either INPUT or --samples.")

    def paths(self) -> list[Path]:
        """The files that no result may replace. A sheet is checked whole."""
        if self.samples:
            from zonate.io.samples import sample_paths

            return [self.samples, *sample_paths(self.samples)]
        return [*(self.inputs or ()), *(self.positions or ())]

    def read_options(self) -> dict[str, Any]:
        return {
            "inputs": self.inputs or [],
            "sheet": self.samples,
            "platform": self.platform and values.platform_name(self.platform),
            "bin_size": self.bin_size,
            "positions": self.positions or None,
            "layer": self.layer,
            "spatial_key": self.spatial_key,
            "library_key": self.sample_key,
            "lazy": self.lazy,
        }


@dataclass(frozen=True)
class GeneTesting:
    """What the gene test allows for."""

    covariates: opt.Covariates = None
    groupby: opt.Groupby = None
    depth: opt.Depth = "total"

    def steps(self, **options: Any) -> dict[str, Any]:
        """Fields of a `Plan`."""
        test = {"depth": values.unless_none(self.depth), "covariates": self.covariates, **options}
        by_group = {**test, "groupby": self.groupby} if self.groupby else None
        return {"genes": test, "genes_by_group": by_group}


@dataclass(frozen=True)
class Questions:
    """What to find out about the domains."""

    gene_sets: opt.GeneSets = None
    reference: opt.Reference = None
    cell_type_key: opt.CellTypeKey = None
    reference_layer: opt.ReferenceLayer = None
    compare: opt.Compare = None
    replicate: opt.Replicate = None
    baseline: opt.Baseline = None
    adjust_for: opt.AdjustFor = None

    def paths(self) -> list[Path]:
        return [path for path in (self.gene_sets, self.reference) if path]

    def steps(self) -> dict[str, Any]:
        """Fields of a `Plan`."""
        for needed, names in _NEEDS.items():
            for name in names:
                if getattr(self, name) and not getattr(self, needed):
                    flag = name.replace("_", "-")
                    raise InputError(f"--{flag} needs --{needed}; add that, or leave it out.")
        for flag, path in (("--gene-sets", self.gene_sets), ("--reference", self.reference)):
            if path and not path.expanduser().exists():
                group = " The group to compare with is --baseline." * (
                    flag == "--reference" and bool(self.compare)
                )
                raise InputError(f"{flag} is {path}, which does not exist; check the path.{group}")
        cells = {
            "reference": self.reference,
            "cell_type_key": self.cell_type_key or "cell_type",
            "reference_layer": self.reference_layer,
        }
        groups = {
            "group_key": self.compare,
            "reference": self.baseline,
            "covariates": self.adjust_for,
        }
        return {
            "gene_sets": self.gene_sets,
            "reference": cells if self.reference else None,
            "comparison": groups if self.compare else None,
            "replicate_key": self.replicate,
        }


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and give the command the dataclass."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def gathering(**given: Any) -> None:
        gathered = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**gathered, **given)

    flat.sort(key=_is_about_running)  # the help's panels follow this order
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    gathering.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathering


def _is_about_running(parameter: inspect.Parameter) -> bool:
    return parameter.annotation.__metadata__[0].rich_help_panel == opt.RUNNING
