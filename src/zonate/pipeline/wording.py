"""Messages name options as data. On the command line, each is spelled as its flag."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from zonate.errors import InputError, Message, Option

# Python's options that have a flag. The others are a method's settings, given with --set.
FLAGS = {
    "adjust_for": "--adjust-for",
    "batch_key": "--batch-key",
    "bin_size": "--bin-size",
    "cell_type_key": "--cell-type-key",
    "covariates": "--covariates",
    "depth": "--depth",
    "device": "--device",
    "gene_sets": "--gene-sets",
    "groupby": "--groupby",
    "labels": "--labels",
    "layer": "--layer",
    "lazy": "--lazy",
    "library_key": "--sample-key",
    "method": "--method",
    "min_counts": "--min-counts",
    "n_domains": "--domains",
    "n_patterns": "--patterns",
    "pixel_size": "--pixel-size",
    "platform": "--platform",
    "positions": "--positions",
    "reference": "--baseline",
    "reference_layer": "--reference-layer",
    "replicate_key": "--replicate",
    "rng": "--seed",
    "spatial_key": "--spatial-key",
    "use_rep": "--use-rep",
}
_GENE_METHODS = ("score", "somde")


def with_flags(message: Message) -> str:
    return message.spelled(_as_flag)


def _as_flag(option: Option) -> str:
    name, value = option.name, option.value
    if name not in FLAGS:
        if not name.isidentifier():  # a description, such as "The number of genes"
            return name
        return f"--set {name}" + ("" if value is None else f"={value}")
    flag = "--gene-method" if name == "method" and value in _GENE_METHODS else FLAGS[name]
    if value is False:
        return flag.replace("--", "--no-")
    return flag if value is None or value is True else f"{flag} {value}"


@contextmanager
def renaming(**names: str) -> Iterator[None]:
    """For a tool whose option has the name of another tool's, but a flag of its own."""
    try:
        yield
    except InputError as error:
        parts = (
            replace(part, name=names.get(part.name, part.name))
            if isinstance(part, Option)
            else part
            for part in error.message.parts
        )
        raise InputError(*parts) from error


def cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return with_flags(error.message)
    if isinstance(error, MemoryError):
        return f"Out of memory; use larger bins, fewer slices or a larger machine. {error}"
    if isinstance(error, OSError):
        # HDF5's own text runs to several lines of offsets and addresses.
        reason = os.strerror(error.errno) if error.errno and not error.filename else error
        return f"{reason}. Check the disk's free space and the permissions."
    return f"{type(error).__name__}: {error}. Add --traceback to see where it arose."


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"
