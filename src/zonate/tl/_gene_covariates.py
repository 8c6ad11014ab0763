"""Moved to `tl.inputs.gene_covariates`."""

from zonate.tl.inputs.gene_covariates import read_covariate, read_depth, read_groups

__all__ = ["read_covariate", "read_depth", "read_groups"]
