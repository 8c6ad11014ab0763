"""Which domains touch, and how deep inside its domain each spot lies."""

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate.inputs.tissue import in_place_or_copy
from zonate.results.labels import find_labels, find_layout, store_tables
from zonate.spatial.borders import find_borders


def borders(
    adata: AnnData,
    *,
    key: str = "domain",
    spatial_key: str | None = None,
    library_key: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find which domains border which, and each spot's distance to its domain's border.

    Two spots touch if they are near neighbours with no labelled spot between them. The border
    runs midway between touching spots of different domains. The tissue's edge is no border.

    Parameters
    ----------
    adata
        Positions, with labels in `obs[key]`.
    key
        The `obs` column of domains.
    spatial_key, library_key
        Where the positions and slices are. By default, where `tl.domains` found them.
    copy
        Return a changed copy.

    Returns
    -------
    `obs[f"{key}_border_distance"]`, in the unit of the positions; missing where a domain touches
    no other in that slice. `uns[key]["borders"]`: `domain`, `neighbor`, `contacts` (pairs of
    touching spots) and `share` (of the domain's contacts).
    """
    labels = find_labels(adata, key)
    positions, slices, *_ = find_layout(adata, key, spatial_key, library_key)
    contacts, distance = find_borders(positions, slices, labels.codes, len(labels.names))
    first, second = np.nonzero(contacts)
    table = pd.DataFrame(
        {
            "domain": labels.column(first),
            "neighbor": labels.column(second),
            "contacts": contacts[first, second],
            "share": contacts[first, second] / contacts.sum(axis=1)[first],
        }
    ).sort_values(["domain", "contacts"], ascending=[True, False], ignore_index=True)
    adata = in_place_or_copy(adata, copy)
    options = {"spatial_key": spatial_key, "library_key": library_key}
    columns = {f"{key}_border_distance": distance}
    store_tables(adata, labels, "borders", {"borders": table}, options, obs=columns)
    return adata if copy else None
