"""Options whose text needs more than Typer's conversion."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal

from zonate.errors import InputError, listing

GENE_SETTINGS = {"score": ("fdr",), "somde": ("fdr", "spots_per_node", "gamma")}
_AS_JSON = {"yes": "true", "on": "true", "no": "false", "off": "false", "none": "null"}


def domain_numbers(text: str | None) -> list[int] | None:
    if text is None or text.lower() == "auto":
        return None
    with suppress(ValueError):
        if numbers := [int(word) for word in text.replace(",", " ").split()]:
            return numbers
    raise InputError(f"--domains is {text!r}; give a number, or several as 5,10,20.")


def platform_name(text: str) -> str:
    """Lets the vendors' own spellings through, such as "Stereo-seq" and "Visium HD"."""
    return re.sub(r"[\W_]", "", text.lower()).replace("visiumhd", "visium_hd")


def unless_none(text: str) -> str | None:
    return None if text.lower() == "none" else text


def batch_key(text: str | None) -> str | Literal[False] | None:
    return text and (unless_none(text) or False)


def settings(pairs: list[str] | None, *groups: Collection[str]) -> list[dict[str, Any]]:
    """The `NAME=VALUE` pairs of `--set`, split by the group of names that each belongs to."""
    known = [name for group in groups for name in group]
    values: dict[str, Any] = {}
    for pair in pairs or ():
        name, _, text = (part.strip() for part in pair.partition("="))
        if name not in known or not text:
            raise InputError(
                f"--set is {pair!r}; give NAME=VALUE, naming one of {listing(known, len(known))}."
            )
        try:
            values[name] = json.loads(_AS_JSON.get(text.lower(), text.lower()))
        except ValueError:
            values[name] = text
    return [{name: values[name] for name in group if name in values} for group in groups]
