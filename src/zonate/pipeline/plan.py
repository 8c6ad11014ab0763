"""What a command is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from zonate.model import DomainModel

Options = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """A step that is None is left out. `Options` are those of the tool named beside them."""

    seed: int = 0
    min_counts: float | None = None
    genes: Options | None = None  # tl.spatial_genes
    n_patterns: int | None = None
    genes_by_group: Options | None = None  # tl.spatial_genes, with `groupby`

    model: "DomainModel | None" = None
    fit: bool = True  # False applies the model as it is
    batch_key: str | Literal[False] | None = None
    labels: list[str] = field(default_factory=list)  # a column, or each a FILE or SLICE=FILE
    pixel_size: float | None = None

    gene_sets: Path | Mapping[str, list[str]] | None = None
    reference: Options | None = None  # tl.deconvolve
    comparison: Options | None = None  # tl.compare
    replicate_key: str | None = None  # of the comparison and the pseudobulk

    def tables(self) -> list[str]:
        """The files that these steps add to those of every run."""
        names = ["qc", "qc_slices", *["qc_domains", "tree"] * bool(self.model)]
        names += ["genes_by_group"] * bool(self.genes_by_group) + ["names"] * bool(self.gene_sets)
        names += ["cell_type_shares", "composition"] * bool(self.reference)
        if self.comparison:
            names += ["abundance", "differences", "replicate_shares", "replicate_expression"]
        if self.comparison or self.replicate_key:
            names += ["pseudobulk_counts", "pseudobulk_samples"]
        return [f"{name}.csv" for name in names]

    def waits_for_domains(self, column: str) -> bool:
        """Whether this `obs` column is one that the model is yet to write."""
        numbers = (self.model and self.model.n_domains) or []
        levels = [f"domain_{number}" for number in numbers if len(numbers) > 1]
        return self.model is not None and column in ("domain", *levels)


def label_file(text: str) -> tuple[str, Path]:
    """The slice, or "" for none, and the path in FILE or SLICE=FILE."""
    name, equals, path = text.partition("=")
    whole = Path(text).expanduser()
    return (name, Path(path)) if equals and not whole.exists() else ("", whole)
