"""Every setting of SECE, and the paper's per-platform advice for those left open."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zonate.arrays import Float64, Ints
from zonate.errors import check_choice, check_number
from zonate.spatial.neighbors import nearest_neighbors, slice_rows

MOST_NEIGHBORS = 64

# The paper's STARmap slice is small, and its Slide-seq and Stereo-seq slices are large.
_SMALL_SLICE, _LARGE_SLICE = 1200, 10_000
_LARGEST_ARRAY = 15_000  # spots in Visium's 11 mm area
# Between the paper's NB tissues (77% zeros) and its ZINB tissues (97% or more).
_SPARSE_ZEROS = 0.9
# The paper's epochs, and the spots that they show of a full Visium slide. Larger tissue gets no
# more steps than that, since further steps overfit sparse counts.
_MOST_EPOCHS, _MOST_SPOTS_SHOWN = 40, 200_000

_WHOLE = {
    "min_counts": (0, np.inf),
    "min_spots": (0, np.inf),
    "n_genes": (2, np.inf),
    "hidden_size": (1, 4096),
    "latent_size": (1, 512),
    "batch_size": (2, np.inf),
    "autoencoder_epochs": (1, np.inf),
    "n_neighbors": (1, MOST_NEIGHBORS),
    "attention_epochs": (1, np.inf),
    "embedding_layer": (1, 2),
    "sample_size": (1000, np.inf),
}
_REAL = {
    "autoencoder_learning_rate": (1e-6, 1),
    "autoencoder_dropout": (0, 0.9),
    "radius": (0, np.inf),
    "kernel_quantile": (0.001, 1),
    "global_weight": (0, 1e6),
    "local_weight": (0, 1e6),
    "attention_learning_rate": (1e-6, 1),
    "attention_dropout": (0, 0.9),
}


@dataclass(frozen=True)
class SeceSettings:
    """None means chosen from the data. `docs/methods-sece.md` describes each setting."""

    min_counts: int = 20
    min_spots: int = 20
    n_genes: int | None = None
    likelihood: str | None = None
    hidden_size: int = 128
    latent_size: int = 32
    batch_size: int = 128
    autoencoder_epochs: int | None = None
    autoencoder_learning_rate: float = 1e-3
    autoencoder_dropout: float = 0.1
    n_neighbors: int | None = None
    radius: float | None = None
    kernel_quantile: float | None = None
    global_weight: float | None = None
    local_weight: float = 1.0
    attention_epochs: int = 50
    attention_learning_rate: float = 1e-2
    attention_dropout: float = 0.2
    embedding_layer: int = 1
    sample_size: int = 60_000

    def __post_init__(self) -> None:
        if self.likelihood is not None:
            check_choice("likelihood", self.likelihood, ("nb", "zinb"))
        for name, (low, high) in (_WHOLE | _REAL).items():
            value = getattr(self, name)
            if value is not None or getattr(SeceSettings, name) is not None:
                check_number(name, value, low, high, whole=name in _WHOLE)
                # Settings are saved as JSON, which cannot hold NumPy's numbers.
                object.__setattr__(self, name, int(value) if name in _WHOLE else float(value))


def advise(
    settings: SeceSettings, positions: Float64, slices: Ints, zero_share: float
) -> SeceSettings:
    """Fill in the open settings from the spots' layout and the share of counts that are zero."""
    members = [rows for rows in slice_rows(slices) if len(rows)]
    n_spots = float(np.median([len(rows) for rows in members]))
    array = n_spots <= _LARGEST_ARRAY and _on_lattice(positions[max(members, key=len)])
    very_sparse = not array and zero_share > _SPARSE_ZEROS
    n_trained = min(len(positions), settings.sample_size)
    advice: dict[str, Any] = {
        "autoencoder_epochs": min(_MOST_EPOCHS, -(-_MOST_SPOTS_SHOWN // n_trained)),
        "likelihood": "zinb" if very_sparse else "nb",
        "n_genes": 5000 if very_sparse else 2000,
        "global_weight": 0.3 if array else _by_size(n_spots, small=2.0, large=0.08),
        "kernel_quantile": 0.01 if array else _by_size(n_spots, small=0.02, large=0.005),
    }
    if settings.radius is None:
        advice["n_neighbors"] = 6 if array else 10
    return replace(settings, **{k: v for k, v in advice.items() if getattr(settings, k) is None})


def _on_lattice(positions: Float64) -> bool:
    """Whether most spots have three nearest neighbours at one common distance."""
    gaps = nearest_neighbors(positions, 3).distance
    pitch = np.median(gaps)
    return bool(0 < pitch < np.inf and (np.abs(gaps / pitch - 1) < 0.15).mean() > 0.8)


def _by_size(n_spots: float, *, small: float, large: float) -> float:
    """Between the paper's values for small and large slices, on log scales."""
    sizes = np.log([_SMALL_SLICE, _LARGE_SLICE])
    return float(f"{np.exp(np.interp(np.log(n_spots), sizes, np.log([small, large]))):.2g}")
