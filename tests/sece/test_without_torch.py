"""An install without the `sece` extra, in a process where PyTorch cannot be imported."""

import subprocess
import sys
from pathlib import Path

STORED = Path(__file__).parents[1] / "model" / "format1"

SCRIPT = """
import sys
from importlib.machinery import PathFinder

find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find_spec(name, *rest)

import anndata, pytest, zonate as zn

adata = anndata.read_h5ad(sys.argv[1])
zn.DomainModel.load(sys.argv[2]).predict(adata)
assert zn.metrics.ari(adata.obs["sece"], adata.obs["domain"]) > 0.95
with pytest.raises(zn.InputError, match=r'pip install "\\.\\[sece\\]"'):
    zn.tl.domains(adata, 3, method="sece")
with pytest.raises(zn.InputError, match="pip install"):
    zn.tl.denoise(adata, adata.var_names[0])
"""


def test_a_saved_model_applies_and_training_names_the_extra():
    files = STORED / "one_slice.h5ad", STORED / "sece.zonate"
    done = subprocess.run([sys.executable, "-c", SCRIPT, *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
