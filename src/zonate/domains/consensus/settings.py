"""The settings of the default method."""

from dataclasses import dataclass

import numpy as np

from zonate.errors import InputError, Option, check_number

MOST_HOPS = 24


@dataclass(frozen=True)
class ConsensusSettings:
    """`docs/methods-domains.md` describes each setting."""

    n_genes: int = 2000
    smoothing: float | None = None
    n_fits: int = 72
    sharpen: bool = True
    sample_size: int = 100_000

    def __post_init__(self) -> None:
        check_number("n_genes", self.n_genes, 1, whole=True)
        check_number("n_fits", self.n_fits, 1, 10_000, whole=True)
        check_number("sample_size", self.sample_size, 1000, whole=True)
        if self.smoothing is not None:
            check_number("smoothing", self.smoothing, 0, MOST_HOPS)
        if not isinstance(self.sharpen, bool | np.bool_):
            raise InputError(
                Option("sharpen", bare=True), f" is {self.sharpen!r}; give True or False."
            )
