"""`zonate run` on one Visium slice, where starting up is much of the time, beside a release."""

import subprocess
import tarfile
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import DATA, process, show

_RELEASE = "836a56e"
_ROOT = Path(__file__).resolve().parents[1]
_LATER_RUNS = 5


def against_release():
    with TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", _RELEASE, "src"], cwd=_ROOT)
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        sources = {_RELEASE: folder / "src", "Now": _ROOT / "src"}

        def run(version, cache):
            env = {"PYTHONPATH": str(sources[version]), "NUMBA_CACHE_DIR": str(folder / cache)}
            env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
            words = DATA / "vendor" / "visium_v2_cytassist_full", "--out", folder / version
            return process("-m", "zonate", "run", *words, "--overwrite", env=env)[0]

        for version in sources:  # pip compiles the bytecode when it installs
            run(version, "discarded")
        times = np.array([[run(v, "kernels") for v in sources] for _ in range(1 + _LATER_RUNS)])
    rows = [
        {"Run": title, _RELEASE: before, "Now": now, "Speed-up": before / now}
        for title, (before, now) in {"First": times[0], "Later": np.median(times[1:], 0)}.items()
    ]
    show("Seconds for zonate run on the CytAssist folder", rows)


TABLES = [against_release]
