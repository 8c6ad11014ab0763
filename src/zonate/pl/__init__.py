"""Plots. Each takes `ax`, returns matplotlib axes, and leaves showing and saving to the caller."""

from zonate.pl._charts import composition, evidence, gene_ranking
from zonate.pl._comparisons import abundance, differences
from zonate.pl._embeddings import embedding, trajectory
from zonate.pl._maps import cell_types, confidence, domains, gene, genes, patterns, values
from zonate.pl._markers import markers
from zonate.pl._som import som

__all__ = [
    "abundance",
    "cell_types",
    "composition",
    "confidence",
    "differences",
    "domains",
    "embedding",
    "evidence",
    "gene",
    "gene_ranking",
    "genes",
    "markers",
    "patterns",
    "som",
    "trajectory",
    "values",
]
