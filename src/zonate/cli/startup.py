"""Load the libraries with no more work than a command needs. On one slice, that is half the run."""

import gc
import os
import sys
from importlib import import_module

# Libraries size their thread pools from these when first imported. PyTorch and Arrow follow OMP.
_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "ARROW_IO_THREADS", "ZARR_THREADING__MAX_WORKERS"),
)


def load_libraries(threads: int | None, *, cluster: bool) -> None:
    if threads:
        most = str(min(threads, os.cpu_count() or 1))
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, most))
    if "anndata" in sys.modules:  # the process is another program's
        return
    # Imports make a great many objects and no garbage, so searching them is wasted time.
    gc.disable()
    try:
        if not cluster and "dask" not in sys.modules:
            _import_without_dask("anndata")
        for name in ("steps", "writing"):
            import_module(f"zonate.pipeline.{name}")
    finally:
        gc.freeze()
        gc.enable()


def _import_without_dask(name: str) -> None:
    """anndata loads Dask wherever it is installed, but only a cluster's counts are Dask arrays."""
    sys.modules["dask"] = None  # type: ignore[assignment]
    try:
        import_module(name)
    finally:
        del sys.modules["dask"]
