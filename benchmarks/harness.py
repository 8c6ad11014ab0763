"""Shared by the suites: the data, the peers, a stopwatch and Markdown tables."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import anndata
import pandas as pd
import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"
RESULTS = Path(__file__).resolve().parent / "results"
PEERS = Path(os.environ.get("ZONATE_PEERS", ".venv-peers")).resolve()

# Runs a peer's script several times in one process: its imports take longer than most runs.
_REPEAT = """import json, runpy, sys, os
script = sys.argv[1]; sys.path.insert(0, os.path.dirname(script))
for arguments in json.loads(sys.argv[2]):
    sys.argv = [script, *arguments]; runpy.run_path(script, run_name="__main__")"""


def tissue_path(name):
    return name if isinstance(name, Path) else DATA / f"{name}.h5ad"


def load(name):
    return anndata.read_h5ad(tissue_path(name))


def scratch(name):
    RESULTS.mkdir(exist_ok=True)
    return RESULTS / name


def peer(name, tissue, *options, seed=0, warm=False, reuse=False, limit=None):
    """Run a peer on a tissue (a name or a path), and return the record that it wrote.

    The record gains `seconds` (wall time without imports and loading) and `prefix` (of its
    output files). `reuse` accepts an earlier run's record: use it for scores, never for times.
    A run that takes `limit` seconds, beyond half a minute for its imports, gives None.
    """
    arguments = _arguments(name, tissue, options, seed)
    record = Path(f"{arguments[1]}.json")
    if not (reuse and record.exists()):
        try:
            _run_peer(name, [arguments] * (1 + warm), limit and limit + 30)
        except subprocess.TimeoutExpired:
            return None
    result = json.loads(record.read_text())
    stages = [s["wall"] for stage, s in result["stages"].items() if stage not in ("import", "load")]
    return {**result, "seconds": sum(stages), "prefix": arguments[1]}


def peer_aris(name, tissues):
    """A peer's ARI on each tissue, at seed 0. Scores from earlier runs are kept."""
    runs = [_arguments(name, tissue, array_flags(tissue), 0) for tissue in tissues]
    if missing := [run for run in runs if not Path(f"{run[1]}.json").exists()]:
        _run_peer(name, missing)
    return [json.loads(Path(f"{run[1]}.json").read_text())["ari"] for run in runs]


def _arguments(name, tissue, options, seed):
    path = tissue_path(tissue)
    prefix = scratch("_".join([name, path.stem, *map(str, options), str(seed)]))
    return [str(word) for word in (path, prefix, "--seed", seed, *options)]


def _run_peer(name, runs, timeout=None):
    own = Path(__file__).resolve().parent / "peers" / f"run_{name}.py"
    script = own if own.exists() else SHARED / "peers" / own.name
    python = PEERS / ("old" if name in ("somde", "spatialde") else "main") / "bin" / "python"
    environment = {**os.environ, "PYTHONPATH": str(SHARED / "peers")}
    with Path(f"{runs[0][1]}.log").open("w") as log:
        streams = {"stdout": log, "stderr": log, "env": environment, "cwd": RESULTS}
        command = [python, "-B", "-c", _REPEAT, script, json.dumps(runs)]
        subprocess.run(command, check=True, timeout=timeout, **streams)


def stored(name, make):
    """The path of a derived tissue, which `make()` gives the first time."""
    path = scratch(f"{name}.h5ad")
    if not path.exists():
        make().write_h5ad(path)
    return path


def array_flags(tissue):
    """The option that the peers' runners want for Visium and ST arrays."""
    arrays = "dlpfc", "her2st", "mob", "visium", "pdac", "synovium", "liver", "lymph"
    return ("--visium",) if tissue_path(tissue).name.startswith(arrays) else ()


def seconds(func, *, repeats=1, warm=True):
    """The median wall time of `func()`, after one untimed call if `warm`."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        func()
        times.append(time.perf_counter() - start)
    return float(pd.Series(times[warm:]).median())


def process(*arguments, env=None):
    """Wall seconds and peak GB of a new Python process, its children included."""
    start = time.perf_counter()
    child = psutil.Popen([sys.executable, *map(str, arguments)], env={**os.environ, **(env or {})})
    peak = 0
    while child.poll() is None:
        try:
            family = [child, *child.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.03)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, arguments)
    return time.perf_counter() - start, peak / 1e9


def show(title, rows):
    """Print rows (dictionaries, or a DataFrame) as a Markdown table."""
    table = pd.DataFrame(rows).map(lambda v: f"{v:.3g}" if isinstance(v, float) else str(v))
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print(f"\n### {title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n")
    sys.stdout.flush()
