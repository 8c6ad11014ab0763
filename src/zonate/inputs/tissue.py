"""Check an AnnData object once, and hand its arrays to the methods."""

from dataclasses import dataclass
from typing import Any

from anndata import AnnData

from zonate._version import __version__
from zonate.errors import InputError, Option
from zonate.inputs.expression import find_expression
from zonate.inputs.positions import find_positions
from zonate.inputs.slices import find_slices
from zonate.tissue import Tissue

MAX_SPOTS = 200_000_000
MAX_GENES = 1_000_000


@dataclass(frozen=True)
class Origin:
    """Where in the AnnData object a tissue's arrays came from."""

    source: str
    kind: str
    layer: str | None
    spatial_key: str
    library_key: str | None

    def record(self) -> dict[str, Any]:
        """What goes in `uns` with every result. Unset options are left out."""
        settings = {**vars(self), "version": __version__}
        return {name: value for name, value in settings.items() if value is not None}

    def require_counts(self, method: str, alternative: str) -> None:
        if self.kind != "counts":
            raise InputError(
                f"{method} models raw counts, but {self.source} holds other values ({self.kind}). "
                "Name the counts with ",
                Option("layer"),
                ", or use ",
                Option("method", alternative),
                ".",
            )


def check_anndata(adata: AnnData) -> None:
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected AnnData, not {type(adata).__name__}; load it with zonate.read.")
    if adata.n_obs > MAX_SPOTS or adata.n_vars > MAX_GENES:
        raise InputError(
            f"The data has {adata.n_obs:,} spots and {adata.n_vars:,} genes; the limits are "
            f"{MAX_SPOTS:,} and {MAX_GENES:,}. Check that spots are in rows, or split the data."
        )


def read_tissue(
    adata: AnnData,
    *,
    layer: str | None = None,
    spatial_key: str = "spatial",
    library_key: str | None = None,
) -> tuple[Tissue, Origin]:
    check_anndata(adata)
    positions = find_positions(adata, spatial_key)
    slices, slice_names, library_key = find_slices(adata, positions, library_key)
    counts, summary, source = find_expression(adata, layer, spatial_key=spatial_key)
    tissue = Tissue(counts, summary, adata.var_names.to_numpy(str), positions, slices, slice_names)
    return tissue, Origin(source, summary.kind, layer, spatial_key, library_key)


def in_place_or_copy(adata: AnnData, copy: bool) -> AnnData:
    """The object that results go into. A backed one can only be copied into memory."""
    if not copy:
        return adata
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()
