"""Names from marker lists: the cortical layers, unrelated lists and random lists."""

import numpy as np

import zonate as zn
from benchmarks.harness import load, show
from benchmarks.tissues import FAMILIES

# Well-known markers of the layers, and of tissues that a cortex lacks.
LAYERS = {
    "Layer1": ["RELN", "NDNF", "AQP4", "FABP7", "MT1G", "MALAT1"],
    "Layer2": ["HPCAL1", "LAMP5", "CUX2", "C1QL2", "RASGRF2"],
    "Layer3": ["CARTPT", "ADCYAP1", "FREM3", "MFGE8", "PRSS12"],
    "Layer4": ["RORB", "PVALB", "SYT2", "NEFH", "TSHZ2"],
    "Layer5": ["PCP4", "TRABD2A", "HTR2C", "FEZF2", "BCL11B", "TOX"],
    "Layer6": ["KRT17", "CTGF", "NTNG2", "CPLX3", "NR4A2", "FOXP2"],
    "WM": ["MBP", "PLP1", "MOBP", "MOG", "MAG"],
}
UNRELATED = {
    "Liver": ["ALB", "APOA1", "APOA2", "TTR", "CYP3A4", "FGA", "SERPINA1", "HP", "TF", "APOE"],
    "T cells": ["CD3D", "CD3E", "CD2", "CD8A", "IL7R", "TRAC", "CCL5", "LCK"],
    "B cells": ["MS4A1", "CD79A", "CD79B", "CD19", "BANK1", "PAX5"],
    "Heart": ["MYH6", "MYH7", "TNNT2", "TNNI3", "NPPA", "MYL2", "ACTC1"],
    "Kidney": ["UMOD", "SLC12A1", "AQP2", "NPHS1", "NPHS2", "LRP2", "SLC34A1"],
    "Skin": ["KRT5", "KRT14", "KRT1", "KRT10", "KRT17", "IVL", "FLG", "DSG1"],
    "Pancreas": ["INS", "GCG", "SST", "PRSS1", "CPA1", "CELA3A", "PPY"],
    "Dividing": ["MKI67", "TOP2A", "CCNB1", "CDK1", "UBE2C", "BIRC5", "PCNA"],
}


def suggested(adata, lists):
    try:
        zn.tl.name_domains(adata, lists, key="truth")
    except zn.InputError:  # none of the genes was measured
        return {}
    named = adata.uns["truth"]["names"].dropna(subset="name")
    return dict(zip(named["domain"], named["name"], strict=True))


def cortical_layers():
    random, rows = np.random.default_rng(0), []
    for tissue in FAMILIES["DLPFC"]:
        adata = load(tissue)
        names = suggested(adata, LAYERS)
        right = sum(domain == name for domain, name in names.items())
        row = {
            "Section": tissue,
            "Genes": adata.n_vars,
            "Right": right,
            "Wrong": len(names) - right,
        }
        row["Named by unrelated lists"] = len(suggested(adata, UNRELATED))
        for size in (3, 10, 50):
            lists = {
                str(i): random.choice(adata.var_names, size, replace=False) for i in range(100)
            }
            row[f"by 100 random lists of {size}"] = len(suggested(adata, lists))
        rows.append(row)
    show("Names for the seven published layers", rows)


TABLES = [cortical_layers]
