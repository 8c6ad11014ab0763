"""Each spot's counts as a mixture of a single-cell reference's cell types."""
