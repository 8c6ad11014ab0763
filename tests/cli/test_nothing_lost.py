import errno
import shutil
import sys

import anndata
import h5py
import pandas as pd
import pytest

import zonate as zn
from zonate.pipeline import writing
from zonate.runtime.memory import require_memory

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")


@pytest.fixture
def earlier(finished, out):
    shutil.copytree(finished, out)
    (out / "notes.txt").write_text("mine")
    return out


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_inputs_are_not_modified(zonate, contents, slices, out):
    before = contents(slices[0].parent)
    zonate("run", slices[0], "--domains", 3, "--out", out)
    assert contents(slices[0].parent) == before


def test_results_are_replaced_only_on_request(zonate, refused, contents, slices, earlier):
    before = contents(earlier)
    assert "--overwrite" in refused("genes", slices[0], "--out", earlier)
    assert contents(earlier) == before
    zonate("genes", slices[0], "--out", earlier, "--overwrite")
    after = contents(earlier)
    assert after["genes.csv"] != before["genes.csv"]
    assert after["notes.txt"] == before["notes.txt"]
    assert "domains.csv" not in after  # it would pass for part of the new result


def test_a_result_never_replaces_an_input(zonate, refused, contents, slices, earlier):
    before = contents(earlier)
    assert "is an input" in refused("run", earlier / "result.h5ad", "--out", earlier, "--overwrite")
    assert contents(earlier) == before
    zonate("apply", earlier / "model.zonate", slices[2], "--out", earlier, "--overwrite")
    assert contents(earlier)["model.zonate"] == before["model.zonate"]


@pytest.mark.parametrize("place", ["file", "file/below"])
def test_an_unwritable_folder_fails_before_any_work(zonate, slices, tmp_path, place):
    (tmp_path / "file").write_text("mine")
    shown = zonate("run", slices[0], "--out", tmp_path / place, status=1)
    assert shown.startswith("Error: Cannot write to") and len(shown.splitlines()) == 1
    assert (tmp_path / "file").read_text() == "mine"


@on_linux
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_stop_while_writing_spoils_nothing(spawn, contents, slices, earlier, stop):
    before = contents(earlier)
    midway = f"""
import signal, zonate.io.h5ad_writer as writer
signal.signal(signal.SIGINT, signal.default_int_handler)  # as in a terminal
writer._storable = lambda table: signal.raise_signal(signal.{stop})
"""
    done = spawn("genes", slices[0], "--out", earlier, "--overwrite", before=midway)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (130, "Stopped. Nothing was written.")
    assert contents(earlier) == before


@on_linux
def test_a_full_disk_spoils_nothing(spawn, contents, slices, earlier):
    before = contents(earlier)
    small = f"""
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, [{slices[0].stat().st_size // 2}] * 2)
"""
    done = spawn("genes", slices[0], "--out", earlier, "--overwrite", before=small)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert "free space" in done.stderr.splitlines()[-1]
    assert contents(earlier) == before


def test_a_failed_report_keeps_the_tables(refused, slices, out, monkeypatch):
    monkeypatch.setattr(writing, "report", raising(RuntimeError("no\nink")))
    assert "no ink" in refused("run", slices[0], "--domains", 3, "--out", out)
    assert len(pd.read_csv(out / "domains.csv")) == anndata.read_h5ad(out / "result.h5ad").n_obs
    assert not (out / "report.html").exists()


def test_a_disk_filled_by_the_report_keeps_the_earlier_run(
    refused, contents, slices, earlier, monkeypatch
):
    before = contents(earlier)
    monkeypatch.setattr(
        writing, "report", raising(OSError(errno.ENOSPC, "No space left on device"))
    )
    assert "No space" in refused("run", slices[0], "--domains", 3, "--out", earlier, "--overwrite")
    assert contents(earlier) == before


def test_a_traceback_only_on_request(zonate, refused, slices, out, monkeypatch):
    monkeypatch.setattr(zn.tl, "spatial_genes", raising(KeyError("odd")))
    assert "KeyError: 'odd'. Add --traceback" in refused("genes", slices[0], "--out", out)
    with pytest.raises(KeyError):
        zonate("genes", slices[0], "--out", out, "--traceback")
    assert not out.exists()


def _too_many_spots(file):
    """A sparse HDF5 file takes no room for what was never written."""
    n = 300_000_000
    del file["obs"]["_index"]
    file["obs"].create_dataset("_index", (n,), h5py.string_dtype(), chunks=(2**16,))
    file["X"].attrs["shape"] = n, 80


def _too_many_counts(file):
    file["X"].attrs["encoding-type"] = "csc_matrix"  # which cannot be left on disk
    for name, kind in (("data", "f4"), ("indices", "i4")):
        del file["X"][name]
        file["X"].create_dataset(name, (2 * 10**9,), kind, chunks=(2**16,))


@on_linux
@pytest.mark.parametrize("enlarge", [_too_many_spots, _too_many_counts])
def test_input_past_the_limits_under_a_memory_cap(spawn, slices, tmp_path, out, enlarge):
    with h5py.File(shutil.copy(slices[0], tmp_path / "huge.h5ad"), "r+") as file:
        enlarge(file)
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, [4 * 2**30] * 2)"
    done = spawn("run", tmp_path / "huge.h5ad", "--out", out, "--threads", 1, before=cap)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    cause = done.stderr.splitlines()[-1]
    assert "GB of memory" in cause or "the limits are" in cause, cause
    assert "lazy=" not in done.stderr and not out.exists()


def test_too_many_genes(refused, slices, out, monkeypatch):
    monkeypatch.setattr("zonate.inputs.tissue.MAX_GENES", zn.read(slices[0]).n_vars - 1)
    assert "the limits are" in refused("run", slices[0], "--out", out)


def test_domains_that_cannot_fit_are_refused_before_the_genes(zonate, slices, out, monkeypatch):
    def hopeless(n_bytes, *words):
        require_memory(1e18, *words)

    monkeypatch.setattr("zonate.domains.fitted.require_memory", hopeless)
    printed = zonate("run", slices[0], "--out", out, status=1)
    assert "Finding domains" in printed and "Spatial genes" not in printed
