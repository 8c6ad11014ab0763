"""Visium: a Space Ranger output folder, of any version."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from numpy.typing import NDArray

from zonate.errors import InputError, listing, notify
from zonate.io.archives import PACKED
from zonate.io.assembly import match_ids, place
from zonate.io.faults import blaming
from zonate.io.finding import TABLE, Name, Source, contents
from zonate.io.naming import made_distinct, slice_name
from zonate.io.platforms.tenx import matrix_names, read_matrix
from zonate.io.tables.layout import find_layout
from zonate.io.tables.spots import SpotTable, as_annotations, read_spot_table
from zonate.io.tables.text import read_text

COUNTS = matrix_names("filtered_feature_bc_matrix", "raw_feature_bc_matrix")
POSITIONS = Name(
    "tissue_positions?(_list)?", TABLE, "spatial/tissue_positions.csv", "pxl_col_in_fullres"
)
_SCALES = Name("scalefactors(_json)?", rf"\.json{PACKED}", "scalefactors_json.json")
_AGGREGATION = Name("aggregation", TABLE, "aggregation.csv")
_PATH_COLUMNS = ("molecule_h5", "cloupe_file", "spatial_folder")


def read(source: Source) -> AnnData:
    table = read_spot_table(source.require(POSITIONS, "positions", "spatial"))
    counts = read_matrix(source.path)
    barcode = table.require("barcode", "barcodes", "", *table.columns)
    ids, on_tissue = table.text(barcode), table.in_tissue()
    if on_tissue is None and table.name_of("in_tissue"):
        raise InputError(f"In {table.path}, in_tissue must be 0 or 1 in every row; correct it.")
    if on_tissue is not None and "filtered_feature" not in source.path.name.lower():
        rows = match_ids(counts.spots, ids)
        if (off := (rows >= 0) & ~on_tissue[rows]).all():
            raise InputError(f"{table.path} marks no spot as in_tissue; correct that column.")
        if off.any():
            notify(f"Left out {off.sum():,} spots of {source.path} that are off the tissue.")
        counts = counts.keep_spots(~off)
    adata = place(counts, table, ids, id_columns=[barcode], platform="visium", unit="pixel")
    if not tell_capture_areas_apart(adata, source):
        add_images(adata, source)
    return adata


def is_visium(table: SpotTable, adata: AnnData) -> bool:
    return "pxl" in table.axes[0] or re.fullmatch(r"[ACGT]{16}-\d+", adata.obs_names[0]) is not None


def tell_capture_areas_apart(adata: AnnData, source: Source) -> bool:
    """Make a slice of each capture area of `spaceranger aggr`, whose number ends its barcodes."""
    endings = pc.extract_regex(pa.array(adata.obs_names.to_numpy(object)), r"-(?P<n>\d{1,4})$")
    if endings.null_count:
        return False
    numbers, codes = np.unique(endings.flatten()[0].cast(pa.int32()), return_inverse=True)
    if not 1 < len(numbers) <= adata.n_obs / 2:
        return False
    libraries = pd.DataFrame({"library_id": numbers.astype(str)})
    if path := source.beside(_AGGREGATION):
        layout = find_layout(path)
        listed = read_text(layout).rename_columns([layout.names[i] for i in layout.columns])
        if "library_id" not in listed.column_names or not 0 < numbers[0] < numbers[-1] <= len(
            listed
        ):
            raise InputError(
                f"{path} has no library_id for the barcodes that end in -{numbers[-1]}; "
                "use the file that spaceranger aggr wrote."
            )
        columns = {name: listed[name] for name in listed.column_names if name not in _PATH_COLUMNS}
        libraries = as_annotations(columns, numbers - 1)
        libraries["library_id"] = listed["library_id"].take(numbers - 1).to_pylist()
    ids = list(libraries.pop("library_id"))
    names = made_distinct(ids)
    if "sample" in libraries or "sample" in adata.obs:
        libraries = libraries.rename(columns={"sample": "original_sample"})
        adata.obs = adata.obs.rename(columns={"sample": "original_sample"})
    for column in libraries:
        adata.obs[column] = libraries[column].array[codes]
    adata.obs["sample"] = pd.Categorical.from_codes(codes, names)
    adata.uns["zonate"]["library_key"] = "sample"
    notify(f"The barcodes are from {len(names)} capture areas, each a slice: {listing(names)}.")
    folders = {
        p.name: p for top, _ in reversed([*source.folders("spatial")]) for p in contents(top)
    }
    for name, library in zip(names, ids, strict=True):
        if library in folders and (entry := _images(Source(folders[library] / "image"))):
            adata.uns.setdefault("spatial", {})[name] = entry
    return True


def add_images(adata: AnnData, *sources: Source) -> dict[str, Any]:
    """Store the tissue images where scanpy and squidpy look. Gives the stored scale factors."""
    if (entry := next(filter(None, map(_images, sources)), None)) is None:
        return {}
    adata.uns["spatial"] = {slice_name(sources[0].path): entry}
    scales, facts = entry["scalefactors"], adata.uns["zonate"]
    if "microns_per_pixel" in scales:
        facts["microns_per_unit"] = scales["microns_per_pixel"]
    if "bin_size_um" in scales:
        facts.update(platform="visium_hd", bin_size=scales["bin_size_um"])
    return scales


def _images(source: Source) -> dict[str, Any] | None:
    if (path := source.beside(_SCALES, "spatial")) is None:
        return None
    with blaming(path, TypeError), pa.input_stream(path) as stream:
        scales = dict(json.loads(stream.read()))
    images = {}
    for size in ("lowres", "hires"):
        name = Name(f"tissue_{size}_image", rf"\.(png|jpe?g){PACKED}", "")
        if f"tissue_{size}_scalef" in scales and (path := source.beside(name, "spatial")):
            try:
                images[size] = _read_image(path)
            except InputError as error:
                notify("Going on without the image: ", error.message)
    return {"images": images, "scalefactors": scales}


def _read_image(path: Path) -> NDArray[np.uint8]:
    from PIL import Image

    with blaming(path, SyntaxError, Image.DecompressionBombError), pa.input_stream(path) as stream:
        return np.array(Image.open(io.BytesIO(stream.read())).convert("RGB"))
