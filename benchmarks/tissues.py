"""The labelled tissues, by kind."""

import numpy as np

from benchmarks.harness import load, stored

OVARY = "slideseq_ovary_untreated"
# The default domain method was tuned on these.
TUNING = {
    "DLPFC": [f"dlpfc_{n}" for n in (151507, 151508, 151510, 151673, 151674, 151675, 151676)],
    "STARmap cortex": ["starmap_cortex"],
    "STARmap mPFC": [f"starmap_mpfc_BZ{n}" for n in (5, 9, 14)],
    "MERFISH hypothalamus": ["merfish_hypo_-0.09"],
    "osmFISH": ["osmfish_cortex"],
    "HER2 tumours": [f"her2st_{n}" for n in ("A1", "D1", "G2", "H1")],
    "Olfactory bulb": ["mob_rep12"],
    "Breast cancer": ["visium_breast_counts"],
    "Synovium": [f"synovium_RA{n}" for n in range(1, 7)],
    "Liver": ["liver_CN73_C1"],
    "Ovary": [OVARY, *(f"ovary_{n}h" for n in (0, 4, 12))],
}
HELD_OUT = {
    "Pancreatic cancer": ["pdac_a"],
    "Lymph node": ["lymph_node_A1_protein"],
    "Spleen": ["spleen_centre"],
}
FAMILIES = TUNING | HELD_OUT
LABELLED = [name for names in FAMILIES.values() for name in names]
SINGLE_CELL = [name for name in LABELLED if name.startswith(("starmap", "merfish", "osmfish"))]
XENIUM = "xenium_bone_marrow"
SEEDS = (0, 1, 2)


def source(name):
    """What `load` and the peers take for a tissue. BANKSY is too slow for the whole spleen."""
    return stored(name, _spleen_centre) if name == "spleen_centre" else name


def _spleen_centre():
    adata = load("codex_spleen_BALBc1")
    offsets = adata.obsm["spatial"] - np.median(adata.obsm["spatial"], axis=0)
    return adata[np.sort(np.abs(offsets).max(axis=1).argsort()[:15_000])].copy()
