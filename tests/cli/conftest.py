import hashlib
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import zonate as zn
from zonate.cli import app


@pytest.fixture(scope="session")
def zonate():
    """Run a command in this process, and check its exit status. Returns what it printed."""

    def zonate(*words, status=0):
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return zonate


@pytest.fixture(scope="session")
def refused(zonate):
    """Run a command that must fail. Returns its one line of cause."""

    def refused(*words):
        lines = zonate(*words, status=1).splitlines()
        assert [line for line in lines if line.startswith("Error: ")] == lines[-1:]
        return lines[-1]

    return refused


@pytest.fixture(scope="session")
def spawn():
    """Run a command in a new process, with Python code of the test's `before` and `after` it."""

    def spawn(*words, before="", after="pass"):
        code = f"{before}\nfrom zonate.cli import main\ntry:\n main()\nfinally:\n {after}"
        # Whatever bounds the test run's own threads must not stand in for --threads.
        environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
        command = [sys.executable, "-c", code, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    return spawn


@pytest.fixture(scope="session")
def contents():
    """A checksum of everything under a folder, hidden files included."""

    def contents(folder):
        return {
            str(path.relative_to(folder)): path.is_file()
            and hashlib.md5(path.read_bytes()).digest()
            for path in folder.rglob("*")
        }

    return contents


@pytest.fixture(scope="session")
def slices(tmp_path_factory):
    """Three slices of one tissue, as a.h5ad, b.h5ad and c.h5ad."""
    folder = tmp_path_factory.mktemp("inputs")
    adata = zn.datasets.simulate(3000, 80, 3, n_slices=3, batch_effect=0.2, effect=1.5, rng=2)
    names = adata.obs.pop("sample").cat.codes.to_numpy()
    for number, name in enumerate("abc"):
        zn.io.write_h5ad(adata[names == number].copy(), folder / f"{name}.h5ad")
    return [folder / f"{name}.h5ad" for name in "abc"]


@pytest.fixture(scope="session")
def finished(zonate, slices, tmp_path_factory):
    """The folder of a run on the first two slices. Not to be changed."""
    out = tmp_path_factory.mktemp("finished")
    zonate("run", *slices[:2], "--domains", 3, "--out", out)
    return out


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A folder with samples.csv for six donors, markers.gmt, and single cells in cells.h5ad."""
    folder = tmp_path_factory.mktemp("study")
    adata = zn.datasets.simulate(3600, 80, 3, n_slices=6, batch_effect=0.1, effect=1.5, rng=2)
    cells = adata[::3].copy()
    cells.obs["kind"] = cells.obs["true_cell_type"]
    zn.io.write_h5ad(cells, folder / "cells.h5ad")
    means = adata.to_df().groupby(adata.obs["true_domain"], observed=True).mean() + 0.1
    lists = [
        [f"Zone {d}", "", *row.nlargest(5).index] for d, row in (means / means.mean()).iterrows()
    ]
    (folder / "markers.gmt").write_text("\n".join(map("\t".join, lists)))

    rows, numbers = ["sample,path,donor,condition,age,site"], adata.obs.pop("sample").cat.codes
    for i in range(6):
        zn.io.write_h5ad(adata[numbers == i].copy(), folder / f"s{i}.h5ad")
        rows.append(f"S{i},s{i}.h5ad,D{i},{'ill' if i < 3 else 'well'},{40 + i % 3 * 7},{i // 3}")
    (folder / "samples.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="session")
def studied(zonate, study, tmp_path_factory):
    """The folder of a run on the study with every question asked, and what the run printed."""
    out = tmp_path_factory.mktemp("studied")
    printed = zonate(
        *("run", "--samples", study / "samples.csv", "--out", out, "--domains", "3,5"),
        *("--compare", "condition", "--replicate", "donor", "--baseline", "well"),
        *("--adjust-for", "age", "--batch-key", "donor", "--groupby", "domain"),
        *("--gene-sets", study / "markers.gmt"),
        *("--reference", study / "cells.h5ad", "--cell-type-key", "kind"),
    )
    return out, printed
