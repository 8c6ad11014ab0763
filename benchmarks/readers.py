"""Time and memory of `zonate.read` on generated full-size outputs, beside scanpy and squidpy."""

import json
import subprocess
import sys
import time

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import zonate as zn
from benchmarks.harness import PEERS, scratch, show
from zonate.io.platforms.hdf5 import read_array

# Run in a new process: the time leaves out imports, and the peak includes them.
_MEASURE = """import json, sys, time
{imports}
path = sys.argv[1]
start = time.perf_counter()
{call}
seconds = time.perf_counter() - start
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
size = adata.obs.memory_usage(deep=True).sum() + adata.obsm["spatial"].nbytes
size += sum(getattr(adata.X, part, adata.obsm["spatial"][:0]).nbytes
            for part in ("data", "indices", "indptr"))
print(json.dumps([seconds, peak / 1e6, size / 1e6]))"""
_ZONATE = "from zonate.io import read", "adata = read(path)"
_SCANPY_XENIUM = (
    "import pandas as pd, scanpy as sc",
    """adata = sc.read_10x_h5(path + "/cell_feature_matrix.h5")
adata.obs = pd.read_parquet(path + "/cells.parquet").set_index("cell_id").loc[adata.obs_names]
adata.obsm["spatial"] = adata.obs[["x_centroid", "y_centroid"]].to_numpy()""",
)
_SQUIDPY_MERSCOPE = (
    "import squidpy as sq",
    'adata = sq.read.vizgen(path, counts_file="cell_by_gene.csv", meta_file="cell_metadata.csv")',
)
_SQUIDPY_COSMX = (
    "import squidpy as sq",
    'adata = sq.read.nanostring(path, counts_file="s_exprMat_file.csv", '
    'meta_file="s_metadata_file.csv")',
)
_PLAIN = csv.WriteOptions(quoting_style="none", include_header=False)


def _write_dense(path, labels, names, matrix):
    with path.open("wb") as file:
        file.write(",".join([*labels, *names]).encode() + b"\n")
        for start in range(0, matrix.shape[0], 20_000):
            rows = slice(start, start + 20_000)
            values = matrix[rows].astype(np.int32).toarray(order="F").T
            columns = [*(column[rows] for column in labels.values()), *values]
            csv.write_csv(pa.table(columns, [*labels, *names]), file, _PLAIN)


def _genes(n_genes, control, n_controls):
    return [f"Gene{i}" for i in range(n_genes)] + [f"{control}{i}" for i in range(n_controls)]


def xenium(folder):
    """500,000 cells x 500 genes and 40 controls, compressed as the instrument does."""
    tissue = zn.datasets.simulate(500_000, 540)
    ids, names = [f"c{i:07x}-1" for i in range(tissue.n_obs)], _genes(500, "NegControlProbe_", 40)
    datasets = {
        "data": tissue.X.data.astype(np.int32),
        "indices": tissue.X.indices.astype(np.int64),
        "indptr": tissue.X.indptr.astype(np.int64),
        "shape": np.array(tissue.shape[::-1], np.int32),
        "barcodes": np.array(ids, "S"),
        "features/id": np.array(names, "S"),
        "features/name": np.array(names, "S"),
        "features/genome": np.array(["unknown"] * 540, "S"),
        "features/feature_type": np.repeat(
            [b"Gene Expression", b"Negative Control Probe"], [500, 40]
        ),
    }
    with h5py.File(folder / "cell_feature_matrix.h5", "w") as file:
        for key, values in datasets.items():
            chunks = (min(len(values), 80_000),)
            options = {"compression": "gzip", "shuffle": True, "chunks": chunks}
            file.create_dataset(f"matrix/{key}", data=values, **options)
    x, y = tissue.obsm["spatial"].T
    cells = pd.DataFrame({"cell_id": ids, "x_centroid": x, "y_centroid": y, "cell_area": x % 90})
    cells.to_parquet(folder / "cells.parquet")


def merscope(folder):
    """300,000 cells x 500 genes and 50 blanks."""
    tissue = zn.datasets.simulate(300_000, 550)
    ids = 1128247002301012490 + np.arange(tissue.n_obs)
    _write_dense(folder / "cell_by_gene.csv", {"cell": ids}, _genes(500, "Blank-", 50), tissue.X)
    x, y = tissue.obsm["spatial"].T
    columns = {"EntityID": ids, "fov": ids % 900, "volume": x % 900, "center_x": x, "center_y": y}
    columns |= {"min_x": x - 5, "min_y": y - 5, "max_x": x + 5, "max_y": y + 5}
    pd.DataFrame(columns).to_csv(folder / "cell_metadata.csv", index=False)


def cosmx(folder):
    """100,000 cells x 1,000 genes and 20 controls."""
    tissue = zn.datasets.simulate(100_000, 1020)
    fov, cell = np.divmod(np.arange(tissue.n_obs), 2500)
    keys = {"fov": fov + 1, "cell_ID": cell + 1}
    _write_dense(folder / "s_exprMat_file.csv", keys, _genes(1000, "NegPrb", 20), tissue.X)
    centres = {
        f"Center{axis}_{frame}_px": values
        for frame in ("local", "global")
        for axis, values in zip("XY", tissue.obsm["spatial"].T, strict=True)
    }
    pd.DataFrame(keys | centres).to_csv(folder / "s_metadata_file.csv", index=False)


def gem(folder):
    """50 million rows: 25,000 genes, one after another, on 16,000 x 16,000 nanoballs."""
    random = np.random.default_rng(0)
    shares = random.lognormal(0, 2, 25_000)
    ends = np.cumsum(random.multinomial(50_000_000, shares / shares.sum()))
    names = pa.array(_genes(25_000, "", 0))
    options = csv.WriteOptions(quoting_style="none", include_header=False, delimiter="\t")
    with (folder / "chip.gem").open("wb") as file:
        file.write(b"#FileFormat=GEMv0.1\n#BinSize=1\ngeneID\tx\ty\tMIDCount\n")
        for rows in np.split(np.arange(ends[-1]), 25):
            x, y = random.integers(16_000, size=(2, len(rows)))
            genes = names.take(np.searchsorted(ends, rows, "right"))
            table = pa.table([genes, x, y, random.geometric(0.8, len(rows))], list("gxyn"))
            csv.write_csv(table, file, options)


def slideseq(folder):
    """A whole puck: 23,000 genes in rows x 50,000 beads, with 500 molecules a bead."""
    random = np.random.default_rng(0)
    beads = [f"B{i:013d}" for i in range(50_000)]
    with (folder / "MappedDGEForR.csv").open("wb") as file:
        file.write(",".join(["Row", *beads]).encode() + b"\n")
        for gene in range(23_000):
            line = np.tile(np.frombuffer(b",0", np.uint8), len(beads))
            line[1 + 2 * random.integers(len(beads), size=1000)] = ord("1")
            file.write(b"Gene%d%b\n" % (gene, line.tobytes()))
    x, y = random.uniform(0, 5000, (2, len(beads)))
    table = pd.DataFrame({"barcodes": beads, "xcoord": x, "ycoord": y})
    table.to_csv(folder / "BeadLocationsForR.csv", index=False)


def generated(make):
    folder = scratch(f"readers_{make.__name__}")
    if not (folder / ".complete").exists():
        folder.mkdir(exist_ok=True)
        make(folder)
        (folder / ".complete").touch()
    return folder


def measure(python, reader, folder):
    """Seconds, peak MB and the result's MB."""
    script = _MEASURE.format(imports=reader[0], call=reader[1])
    done = subprocess.run([python, "-c", script, folder], check=True, capture_output=True)
    return json.loads(done.stdout.splitlines()[-1])


def speed():
    cases = [
        ("Xenium, 500,000 x 500", xenium, "scanpy", _SCANPY_XENIUM),
        ("MERSCOPE, 300,000 x 500", merscope, "squidpy", _SQUIDPY_MERSCOPE),
        ("CosMx, 100,000 x 1,000", cosmx, "squidpy", _SQUIDPY_COSMX),
        ("GEM, 50 million rows", gem, None, None),
        ("Slide-seq, 50,000 x 23,000", slideseq, None, None),
    ]
    rows = []
    for label, make, peer, call in cases:
        seconds, peak, size = measure(sys.executable, _ZONATE, generated(make))
        row = {"Input": label, "Seconds": seconds, "Peak MB": round(peak)}
        row |= {"Allowed MB": round(3 * size + 500), "Peer": peer or "none"}
        row |= dict.fromkeys(["Peer seconds", "Peer peak MB", "Speed-up"], "")
        if peer:
            theirs, peak, _ = measure(PEERS / "main" / "bin" / "python", call, generated(make))
            row |= {
                "Peer seconds": theirs,
                "Peer peak MB": round(peak),
                "Speed-up": theirs / seconds,
            }
        rows.append(row)
    show("Reading full-size outputs", rows)


def text():
    """The Slide-seq row of `speed` alone. The second read finds the parser compiled."""
    rows = []
    for run in ("First", "Second"):
        seconds, peak, _ = measure(sys.executable, _ZONATE, generated(slideseq))
        rows.append({"Read": run, "Seconds": seconds, "Peak MB": round(peak)})
    show("Slide-seq, 50,000 x 23,000 as text", rows)


def compressed_arrays():
    """What decompressing on threads gains over h5py, which uses one."""
    readers = {"Zonate": read_array, "h5py": lambda dataset, kind: dataset.astype(kind)[:]}
    rows = []
    with h5py.File(generated(xenium) / "cell_feature_matrix.h5") as file:
        for name, reader in [*readers.items()] * 2:
            wall, cpu = time.perf_counter(), time.process_time()
            reader(file["matrix/data"], np.float32)
            reader(file["matrix/indices"], np.int32)
            seconds = {"Seconds": time.perf_counter() - wall, "CPU": time.process_time() - cpu}
            rows.append({"Reader": name, **seconds})
    show("The matrix of 500,000 Xenium cells", rows[2:])


def atlas(folder):
    """20 names for one file of 500,000 cells x 500 genes."""
    zn.io.write_h5ad(zn.datasets.simulate(500_000, 500), folder / "slice0.h5ad")
    for i in range(1, 20):
        (folder / f"slice{i}.h5ad").hardlink_to(folder / "slice0.h5ad")


_ATLAS = """import json, pathlib, sys, tempfile, time
from zonate.io import read, write_csv, write_h5ad
def timed(step, call):
    start, result = time.perf_counter(), call()
    peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
    print(json.dumps({"Step": step, "Seconds": time.perf_counter() - start, "Peak GB": peak / 1e9}))
    return result
folder = pathlib.Path(sys.argv[1])
adata = timed("read", lambda: read(sorted(folder.glob("*.h5ad"))))
table = adata.obs.assign(x=adata.obsm["spatial"][:, 0], y=adata.obsm["spatial"][:, 1])
with tempfile.TemporaryDirectory(dir=folder) as out:
    timed("write_csv", lambda: write_csv(table, out + "/cells.csv"))
    timed("write_h5ad", lambda: write_h5ad(adata, out + "/atlas.h5ad"))"""


def many_files():
    command = [sys.executable, "-c", _ATLAS, generated(atlas)]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    show("10 million cells in 20 files", list(map(json.loads, lines)))


TABLES = [speed, text, compressed_arrays, many_files]
