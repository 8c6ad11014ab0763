"""From strokes on the map to labelled spots."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import KDTree

from zonate.arrays import Bools, Floats, Ints
from zonate.drawing.panels import find_panels
from zonate.errors import InputError, listing, notify
from zonate.groups import crosstab
from zonate.reporting.findings import spot_results
from zonate.results.embedding import embedding_key
from zonate.results.labels import Labels

_MOST_STEPS = 20_000
_FEWEST_ANCHORS = 100
_MOST_ANCHORS = 2000
_DOUBTFUL = 0.2  # the share of a domain's spots that are too unsure to stand for it
_CROSSING = 0.2  # a name's strokes cross a domain that holds this share of them, as in edits.js


@dataclass(frozen=True)
class Stroke:
    name: str
    slice: str
    width: float
    points: Floats  # its path, in the positions' unit, as the map shows them

    def covers(self, places: Floats) -> Ints:
        """Which of these places lie under the stroke."""
        radius = self.width / 2
        low, high = self.points.min(axis=0) - radius, self.points.max(axis=0) + radius
        near = np.flatnonzero(((places >= low) & (places <= high)).all(axis=1))
        along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(self.points, axis=0), axis=1))]
        steps = np.linspace(0, along[-1], int(min(8 * along[-1] / radius, _MOST_STEPS)) + 2)
        path = np.column_stack([np.interp(steps, along, axis) for axis in self.points.T])
        gaps = KDTree(path).query(places[near], distance_upper_bound=radius)[0]
        return near[np.isfinite(gaps)]


def stroke_labels(
    adata: AnnData, key: str, strokes: list[Stroke], domains: Labels | None, replaced: list[str]
) -> pd.Series:
    """The strokes' names on the spots under them. A later stroke covers an earlier one.

    A refit from the strokes alone would lose every domain in which nothing was drawn. So each of
    `domains` that is not `replaced` labels its own surer spots too. A stroke is too local to stand
    for a large domain, so one that alone replaces a domain inherits those spots.
    """
    drawn = list(dict.fromkeys(stroke.name for stroke in strokes))
    kept = [name for name in (domains.names if domains else ()) if name not in replaced]
    names = list(dict.fromkeys([*kept, *drawn]))
    slices = list(dict.fromkeys(stroke.slice for stroke in strokes))
    panels = {panel.name: panel for panel in find_panels(adata, key, chosen=slices)}
    codes = np.full(adata.n_obs, -1)
    for stroke in strokes:
        panel = panels[stroke.slice]
        codes[panel.rows[stroke.covers(panel.points)]] = names.index(stroke.name)
    if (codes < 0).all():
        raise InputError("The strokes cover no spot; draw them on the tissue.")
    if lost := [name for name in drawn if names.index(name) not in codes]:
        notify(f"The strokes of {listing(lost)} cover no spot, or only those of later strokes.")
    if domains:
        heirs = {name: names.index(name) for name in kept}
        # Where most domains are drawn anew, the old ones are no guide.
        if 2 * len(kept) >= len(domains.names):
            heirs = _sole_strokes(codes, domains) | heirs
        _add_anchors(adata, key, codes, domains, heirs)
    column = pd.Categorical.from_codes(codes, names).remove_unused_categories()
    if len(column.categories) < 2:
        raise InputError(
            f"The strokes name only {listing(column.categories)}, and no domain is kept; "
            "draw in a second region, or tick a domain to keep under Edit in the report."
        )
    return pd.Series(column, adata.obs_names, name="strokes")


def _sole_strokes(codes: Ints, domains: Labels) -> dict[str, int]:
    """The code of the strokes that cross each domain, where they all have one name."""
    spots = crosstab(codes, domains.codes, (codes.max() + 1, len(domains.names)))
    crosses = spots >= np.maximum(_CROSSING * spots.sum(axis=1, keepdims=True), 1)
    named = zip(domains.names, crosses.T, strict=True)
    return {name: int(own.argmax()) for name, own in named if own.sum() == 1}


def _add_anchors(
    adata: AnnData, key: str, codes: Ints, domains: Labels, heirs: dict[str, int]
) -> None:
    """Give some of each domain's spots the code of its heir."""
    strokes = {code: np.flatnonzero(codes == code) for code in np.unique(codes[codes >= 0])}
    confidence = spot_results(adata, domains).get("confidence", np.ones(adata.n_obs))
    embedding, random = adata.obsm.get(embedding_key(adata, key)), np.random.default_rng(0)
    for name, code in heirs.items():
        rows = np.flatnonzero((domains.codes == domains.names.index(name)) & (codes < 0))
        rows = random.permutation(rows)[: 2 * _MOST_ANCHORS]
        # Where a domain has strokes of its own, they are a correction, and must not be drowned.
        n_anchors = max(len(strokes[code]), _FEWEST_ANCHORS) if code in strokes else _MOST_ANCHORS
        if embedding is not None and len(rows):
            rivals: list[Ints] = [own for other, own in strokes.items() if other != code]
            if (unlike := _unlike(np.asarray(embedding), rows, rivals)).any():
                rows = rows[unlike]
        if len(rows):
            sure = np.nan_to_num(confidence[rows])
            codes[rows[sure >= np.quantile(sure, _DOUBTFUL)][:n_anchors]] = code


def _unlike(embedding: Floats, rows: Ints, rivals: list[Ints]) -> Bools:
    """Which of a domain's spots are nearer to its centre than to that of any rival stroke."""
    values = embedding[rows]
    own = np.linalg.norm(values - np.median(values, axis=0), axis=1)
    unlike = np.ones(len(rows), bool)
    for rival in rivals:
        if len(drawn := embedding[rival][np.isfinite(embedding[rival, 0])]):
            unlike &= own < np.linalg.norm(values - drawn.mean(axis=0), axis=1)
    return unlike
