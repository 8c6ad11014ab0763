"""Let a run of several tools find and check its inputs once."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from anndata import AnnData

Options = ParamSpec("Options")
Found = TypeVar("Found")

_held: ContextVar[tuple[AnnData, dict[Any, Any]] | None] = ContextVar("held", default=None)


@contextmanager
def unchanging(adata: AnnData) -> Iterator[None]:
    """Promise that the counts, positions and slices stay as they are, so each is found once."""
    outer = _held.get()
    token = _held.set(outer if outer and outer[0] is adata else (adata, {}))
    try:
        yield
    finally:
        _held.reset(token)


def once(
    find: Callable[Concatenate[AnnData, Options], Found],
) -> Callable[Concatenate[AnnData, Options], Found]:
    """Within `unchanging`, the same question gets the same answer, which must not be changed."""
    signature = inspect.signature(find)

    @wraps(find)
    def remembering(adata: AnnData, /, *args: Options.args, **kwargs: Options.kwargs) -> Found:
        held = _held.get()
        if held is None or held[0] is not adata:
            return find(adata, *args, **kwargs)
        call = signature.bind(adata, *args, **kwargs)
        call.apply_defaults()
        values = call.arguments.values()
        key = find, *(id(v) if isinstance(v, np.ndarray | AnnData) else v for v in values)
        if key not in held[1]:
            # The arguments are kept, so that no other array takes the id of one.
            held[1][key] = find(adata, *args, **kwargs), call
        return held[1][key][0]

    return remembering
