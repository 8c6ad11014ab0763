"""Tools that analyse an AnnData object and write their results into it."""

from zonate.tl._borders import borders as borders
from zonate.tl._cell_types import cell_types as cell_types
from zonate.tl._cell_types import composition as composition
from zonate.tl._compare import compare as compare
from zonate.tl._deconvolve import deconvolve as deconvolve
from zonate.tl._denoise import denoise as denoise
from zonate.tl._domains import domains as domains
from zonate.tl._edit import merge_domains as merge_domains
from zonate.tl._edit import rename_domains as rename_domains
from zonate.tl._edit import subdivide_domain as subdivide_domain
from zonate.tl._for_scanpy import for_scanpy as for_scanpy
from zonate.tl._gene_patterns import gene_patterns as gene_patterns
from zonate.tl._markers import markers as markers
from zonate.tl._name_domains import name_domains as name_domains
from zonate.tl._pseudobulk import pseudobulk as pseudobulk
from zonate.tl._qc import qc as qc
from zonate.tl._som_nodes import som_nodes as som_nodes
from zonate.tl._spatial_genes import spatial_genes as spatial_genes
from zonate.tl._trajectory import trajectory as trajectory
from zonate.tl._umap import umap as umap
