"""FlashDeconv with its defaults. Arguments: for each run, a prefix of `_spots` and `_cells` files.

Writes the shares to PREFIX.csv, and the seconds of the last run in this process to PREFIX.json.
"""

import json
import sys
import time
from pathlib import Path

import anndata
import flashdeconv

for prefix in sys.argv[1:]:
    spots, cells = (anndata.read_h5ad(f"{prefix}_{part}.h5ad") for part in ("spots", "cells"))
    wall, cpu = time.perf_counter(), time.process_time()
    flashdeconv.tl.deconvolve(spots, cells, cell_type_key="cell_type")
    times = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    Path(f"{prefix}.json").write_text(json.dumps(times))
    spots.obsm["flashdeconv"].to_csv(f"{prefix}.csv")
