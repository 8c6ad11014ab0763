"""Format 2, the current one: every `stored` field of a predictor, under its literal key."""

from dataclasses import dataclass, fields, is_dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from zonate.domains.fitted import Predictor
from zonate.domains.methods import METHODS, Labeller
from zonate.records import stored


@dataclass(frozen=True)
class SavedModel:
    version: str = stored("zonate_version")
    method: str = stored("method")
    n_domains: list[int] | None = stored("n_domains")  # as asked for
    use_rep: str | None = stored("use_rep")
    n_features: int = stored("n_features")
    seed: int = stored("seed")
    settings: dict[str, Any] = stored("settings")
    predictor: Predictor = stored("predictor")


def to_record(value: Any) -> Any:
    if isinstance(value, list):
        return [to_record(item) for item in value]
    if not is_dataclass(value) or isinstance(value, type):
        return value
    return {key: to_record(getattr(value, name)) for name, key in _keys(type(value)).items()}


def from_record(record: dict[str, Any]) -> SavedModel:
    labeller = METHODS[record["method"]].labeller

    def build(kind: Any, node: Any) -> Any:
        """The value of type `kind` that `node` describes. The file never names a type."""
        kind = labeller if kind is Labeller else kind
        origin = get_origin(kind) or kind
        if origin in (Union, UnionType):
            if node is None:
                return None
            # Of several kinds, it is the first whose keys are all there.
            fitting = (
                k for k in get_args(kind) if is_dataclass(k) and {*_keys(k).values()} <= {*node}
            )
            return build(next(fitting, get_args(kind)[0]), node)
        if origin is list:
            return [build(get_args(kind)[0], item) for item in node]
        if not is_dataclass(origin):
            return np.asarray(node) if origin is np.ndarray else origin(node)
        keys, hints = _keys(kind), get_type_hints(kind)
        return kind(**{name: build(hints[name], node[k]) for name, k in keys.items() if k in node})

    return build(SavedModel, record)


def _keys(kind: Any) -> dict[str, str]:
    """Settings are stored under their public names."""
    keys = {field.name: field.metadata["key"] for field in fields(kind) if "key" in field.metadata}
    return keys or {field.name: field.name for field in fields(kind)}
