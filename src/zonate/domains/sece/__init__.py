"""SECE: a count autoencoder, then graph attention with local and global losses."""

from zonate.domains.sece.recipe import Network, denoise, embed, fit, require_torch
from zonate.domains.sece.settings import SeceSettings

__all__ = ["Network", "SeceSettings", "denoise", "embed", "fit", "require_torch"]
