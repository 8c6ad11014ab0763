"""`DomainModel`, and its file."""

from zonate.model.domain_model import METHODS, DomainModel

__all__ = ["METHODS", "DomainModel"]
