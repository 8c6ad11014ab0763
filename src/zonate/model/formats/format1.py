"""Format 1, of release 0.1.0. The numbers here were constants of that release, and never change."""

from typing import Any

import numpy as np

Record = dict[str, Any]

_N_NEIGHBORS = 8
_PSEUDOCOUNT = 4
_SEARCH = {"n_niches": 32, "spots_per_niche": 20, "most_spots": 4096, "n_steps": 8}
_MATCHING = {"n_partners": 64, "n_candidates": 8, "n_steps": 12, "cost_of_moving": 0.02}
_POTTS = {"n_rounds": 4, "n_steps": 2, "full_evidence": 5, "most_evidence": 1e30, "prior_spots": 10}


def to_format2(old: Record) -> Record:
    model = old["model"]
    if model["consensus"] is not None:
        labeller = _consensus(model["consensus"], model["kind"])
    else:
        labeller = _sece(model["sece"])
    namings = [
        {"level": level, "codes": ranks, "names": [str(i + 1) for i in range(len(ranks))]}
        for level, ranks in enumerate(model["numbering"])
    ]
    kept = ("kind", "genes", "structure_found", "evidence")
    predictor = {key: model[key] for key in kept}
    predictor |= {"labeller": labeller, "corrects_batches": True, "namings": namings}
    predictor["profile"] = _profile(model)
    return {**old, "predictor": predictor}


def _profile(model: Record) -> Record:
    """The embedding's spread was not stored. Most of it lies between the domains."""
    if model["consensus"] is not None:
        mixtures = [level["own"] for level in model["consensus"]["levels"]]
        means = [np.hsplit(mixture["means"], 2)[0] for mixture in mixtures]
    else:
        mixtures = [level["mixture"] for level in model["sece"]["levels"]]
        means = [mixture["means"] for mixture in mixtures]
    spread = max(
        mixture["weights"] @ np.square(own - mixture["weights"] @ own).sum(axis=1)
        for mixture, own in zip(mixtures, means, strict=True)
    )
    signs = {"correlations": [0.6, 0.85], "spread_shares": [0.1, 0.4]}
    return {"gene_totals": model["gene_totals"], "spread": spread, **signs}


def _consensus(old: Record, kind: str) -> Record:
    loadings, hops = old["loadings"], old["hops"]
    axes, (usual, mild) = np.hsplit(loadings["axes"], 3), loadings["means"]
    ones, width = np.ones(len(usual)), axes[0].shape[1]
    views = [
        _view(1, usual, ones, axes[0]),
        _view(1, usual, loadings["scales"], axes[1]),
        _view(1 if kind == "scaled" else _PSEUDOCOUNT, mild, ones, axes[2]),
    ]
    projection = {key: loadings[key] for key in ("genes", "target_total", "caps")}
    projection |= {"depths": np.ones(1), "views": views, "batch_effect": None, "least_length": 0.2}
    leading = np.arange(min(width, 16))
    potts = _POTTS | {
        "columns": np.concatenate([leading, width + leading]),
        "strength": np.interp(hops, [0, 3], [2, 9]),
        "reach": round(np.interp(hops, [1, 3, 12, 24], [1, 3, 3, 8])),
    }
    levels = [
        {
            "classifier": {**level["ballot"], "scales": level["ballot"]["rungs"]},
            "sharpening": {
                "potts": potts,
                "domains": level["own"],
                "blocked": level["fixed"][:, None].repeat(len(level["fixed"]), axis=1),
            },
            "range": _range(level["extent"], width),
            "parents": None,
        }
        for level in old["levels"]
    ]
    return {
        "projection": projection,
        "n_neighbors": _N_NEIGHBORS,
        "hops": hops,
        "scales": old["rungs"],
        "range_scale": 2,
        "molecules_needed": 100 * (kind == "counts" and loadings["target_total"] > 1),
        "alignment": _alignment(old["atlas"], old["rungs"][0]),
        "levels": levels,
    }


def _view(pseudocount: float, means: Any, scales: Any, axes: Any) -> Record:
    arrays = {"means": means[None], "scales": scales, "axes": axes}
    narrowed = {key: array.astype(np.float32) for key, array in arrays.items()}
    return {"transform": "log", "parameter": pseudocount, **narrowed}


def _sece(old: Record) -> Record:
    correction = {"n_neighbors": _N_NEIGHBORS, "centre": None, "batch_effect": None}
    levels = [
        {"mixture": level["mixture"], "range": _range(level["extent"], None), "parents": None}
        for level in old["levels"]
    ]
    return {
        "network": {**old["network"], "leak": 0.2},
        "correction": {**correction, "alignment": _alignment(old["atlas"], 2)},
        "levels": levels,
    }


def _alignment(atlas: Record, hops: float) -> Record:
    reference = {"niches": atlas["niches"], "reach": atlas["reach"], "scales": atlas["weights"]}
    # Niches were seeded at random, which found the training slice's own again, and no shift.
    reference |= {**_MATCHING, "least_shift": 4}
    return {"hops": hops, "search": _SEARCH, "reference": reference, "harmony": None}


def _range(extent: Record, width: int | None) -> Record:
    """Cut to the first `width` features: a second view fitted to noise made new slices seem odd.

    The whitening is triangular, so its leading block is that of the leading features.
    """
    whitening = extent["whitening"][:width, :width]
    usual = extent["usual"] * np.float32(len(whitening) / len(extent["whitening"]))
    arrays = {"whitening": whitening, "centres": extent["centres"][:, :width], "usual": usual}
    return {**arrays, "most_slack": 6, "temperature": 10}
