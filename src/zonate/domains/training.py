"""What a method's `fit` is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zonate.arrays import Ints
from zonate.domains.labelling import Study
from zonate.domains.shared.gene_selection import GeneSample


@dataclass(frozen=True)
class Guide:
    """The user's own labels."""

    codes: Ints  # each spot's index into `names`, or -1
    names: list[str]


@dataclass(frozen=True)
class Training:
    study: Study
    sample: GeneSample
    genes: Ints  # the columns of the most spatial genes
    numbers: Sequence[int] | None  # of domains, ascending. None chooses them
    guide: Guide | None  # its names are the first domains
    settings: Any
    device: str | None
    rng: np.random.Generator
