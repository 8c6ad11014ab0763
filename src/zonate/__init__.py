"""Spatially variable genes and tissue domains for spatial transcriptomics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zonate._version import __version__
from zonate.errors import InputError

if TYPE_CHECKING:
    from zonate import datasets, io, metrics, pl, tl
    from zonate.io import read, read_samples
    from zonate.model import DomainModel
    from zonate.reporting import report
    from zonate.runtime.parallel import resources

__all__ = [
    "DomainModel",
    "InputError",
    "__version__",
    "datasets",
    "io",
    "metrics",
    "pl",
    "read",
    "read_samples",
    "report",
    "resources",
    "tl",
]

# Loaded on first use, so that `import zonate` and `zonate --help` stay instant.
_HOMES = {
    "DomainModel": "model",
    "read": "io",
    "read_samples": "io",
    "report": "reporting",
    "resources": "runtime.parallel",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"zonate.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"zonate.{name}")
    raise AttributeError(f"module 'zonate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
