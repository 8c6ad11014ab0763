"""What a command loads, and how many threads it uses."""

import json

import numba
import pytest

import zonate as zn
from zonate.numerics.jit import kernel

LOADED = "import sys; print(); print(*sys.modules)"
POOLS = (
    "import json, numba, pyarrow, torch, threadpoolctl as t; print(json.dumps(["
    "*(pool['num_threads'] for pool in t.threadpool_info()), numba.config.NUMBA_NUM_THREADS, "
    "pyarrow.cpu_count(), pyarrow.io_thread_count(), torch.get_num_threads()]))"
)


def loaded(done):
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_and_import_load_nothing_heavy(spawn):
    done = spawn("--help", before="import zonate", after=LOADED)
    assert all(command in done.stdout for command in ("run", "genes", "apply", "demo"))
    assert not loaded(done) & {"torch", "scanpy", "numba", "numpy", "anndata"}


@pytest.mark.parametrize("command", ["genes", "run"])
def test_the_defaults_load_no_torch_or_scanpy(spawn, slices, out, command):
    done = spawn(command, slices[0], "--out", out, after=LOADED)
    assert "zonate.genes.score" in loaded(done)
    assert not loaded(done) & {"torch", "scanpy", "distributed"}
    assert "Warning" not in done.stderr


def test_threads_bounds_every_library(spawn, slices, out):
    done = spawn("genes", slices[0], "--out", out, "--threads", 1, after=POOLS)
    sizes = json.loads(done.stdout)
    assert done.returncode == 0 and len(sizes) > 4 and set(sizes) == {1}


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(lambda x: x + 1)
    assert kernel(lambda x: x + 1)(2) == 3


def test_version(zonate):
    assert zonate("--version") == f"zonate {zn.__version__}\n"
