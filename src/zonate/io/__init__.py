"""Read vendors' outputs, AnnData files and tables; write results."""

from zonate.io.csv_writer import write_csv
from zonate.io.h5ad_writer import write_h5ad
from zonate.io.labels import read_labels
from zonate.io.platforms.recognition import PLATFORMS
from zonate.io.reading import read
from zonate.io.samples import read_samples

__all__ = ["PLATFORMS", "read", "read_labels", "read_samples", "write_csv", "write_h5ad"]
