"""Options that several commands share. One more field here is one more flag in each of them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Any

from zonate.cli import options as opt
from zonate.cli import values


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

    inputs: opt.Inputs
    sample_key: opt.SampleKey = None
    platform: opt.Platform = None
    bin_size: opt.BinSize = None
    positions: opt.Positions = None
    layer: opt.Layer = None
    spatial_key: opt.SpatialKey = "spatial"
    lazy: opt.Lazy = None
    workers: opt.Workers = None
    scheduler: opt.Scheduler = None

    @property
    def paths(self) -> list[Path]:
        """The files that no result may replace."""
        return [*self.inputs, *(self.positions or ())]

    def read_options(self) -> dict[str, Any]:
        return {
            "platform": self.platform and values.platform_name(self.platform),
            "bin_size": self.bin_size,
            "positions": self.positions or None,
            "layer": self.layer,
            "spatial_key": self.spatial_key,
            "library_key": self.sample_key,
            "lazy": self.lazy,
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

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    gathering.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathering
