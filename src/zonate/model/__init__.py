"""`DomainModel`, and its file."""

from zonate.model.domain_model import DomainModel

__all__ = ["DomainModel"]
