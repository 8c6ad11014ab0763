"""Mark the fields that go into a saved model."""

from dataclasses import MISSING, field
from typing import Any


def stored(key: str, default: Any = MISSING) -> Any:
    """A dataclass field that is saved under `key`. A released key never changes.

    A file without the key gets the default, so a field that is added later needs one that keeps
    older models' labels.
    """
    return field(default=default, metadata={"key": key})
